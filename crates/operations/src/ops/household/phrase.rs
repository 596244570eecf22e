//! The recovery phrase: handing it to the owner, and reading it back from a file.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use meshnode_error::{Class, Explain, Result};
use meshnode_platform::text;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, kept_phrase};
use meshnode_store::Phrase;

/// No more than this is read from a file that should hold a phrase.
const MAX_FILE_BYTES: u64 = 64 << 10;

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

/// The recovery phrase, if the owner has not taken it yet.
pub struct KeptPhrase;

impl Operation for KeptPhrase {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Option<String>;

    fn run(self, session: &mut Checked<Self>) -> Result<Option<String>> {
        session.read(kept_phrase::read)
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
        session.write(|writer| kept_phrase::discard(writer))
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
