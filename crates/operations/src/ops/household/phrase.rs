//! The recovery phrase: keeping it until the owner has it, and reading it back from a file.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use meshnode_error::{Class, Explain, Result};
use meshnode_platform::text;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use meshnode_store::{Phrase, View, Writer};

// The key space and the name of the local record that keeps the phrase until the owner has it.
const RECORD_SPACE: &str = "node";
const RECORD_NAME: &str = "recovery phrase";

/// No more than this is read from a file that should hold a phrase.
const MAX_FILE_BYTES: u64 = 64 << 10;

/// The recovery phrase that was given is another household's.
#[derive(Debug, thiserror::Error)]
#[error("that recovery phrase is not this household's")]
pub struct ForeignPhrase;

impl Explain for ForeignPhrase {
    fn class(&self) -> Class {
        Class::Refused
    }

    fn hint(&self) -> Option<String> {
        Some("check it against the 24 words that `meshnode init` showed".to_owned())
    }
}

/// The owner has taken the recovery phrase already, or this device never had it.
#[derive(Debug, thiserror::Error)]
#[error("the recovery phrase is not kept on this device")]
pub struct PhraseNotKept;

impl Explain for PhraseNotKept {
    fn class(&self) -> Class {
        Class::Refused
    }

    fn hint(&self) -> Option<String> {
        Some("it was shown once, on the device where `meshnode init` ran".to_owned())
    }
}

/// Stores the phrase on this device.
pub(super) fn keep(writer: &Writer, phrase: &str) -> Result<()> {
    Ok(writer.put_local(RECORD_SPACE, RECORD_NAME, &phrase)?)
}

/// The phrase, if this device still has it.
pub(super) fn kept(view: &View) -> Result<Option<String>> {
    Ok(view.local(RECORD_SPACE, RECORD_NAME)?)
}

/// Deletes the phrase, and its traces on the disk.
pub(super) fn discard(writer: &Writer) -> Result<()> {
    writer.delete_local(RECORD_SPACE, RECORD_NAME)?;
    Ok(writer.scrub_afterwards()?)
}

/// The recovery phrase, if the owner has not taken it yet.
pub struct KeptPhrase;

impl Operation for KeptPhrase {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Option<String>;

    fn run(self, session: &mut Checked<Self>) -> Result<Option<String>> {
        session.read(kept)
    }
}

/// Destroys this device's copy of the phrase, once the owner has been shown it.
pub struct DiscardPhrase;

impl Operation for DiscardPhrase {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = ();

    fn run(self, session: &mut Checked<Self>) -> Result<()> {
        session.write(|writer| discard(writer))
    }
}

/// Reads the recovery phrase from `file`, or from standard input for `-`.
pub fn read_phrase(file: &Path) -> Result<Phrase> {
    let words = read_text(file).map_err(meshnode_store::Error::at(file))?;
    Ok(words.parse()?)
}

fn read_text(file: &Path) -> io::Result<String> {
    let input: Box<dyn Read> =
        if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    text::read(input.take(MAX_FILE_BYTES))
}
