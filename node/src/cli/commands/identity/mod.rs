//! `identity`, and the commands beside it.

pub mod agent;
pub mod audit;
pub mod bond;
pub mod did;
mod pgp;
pub mod soul;
pub mod task;
pub mod vector;

use std::{
    io,
    path::{Path, PathBuf},
};

use meshnode_identity::pgp::{MAX_DATA_BYTES, MAX_KEY_BYTES};
use meshnode_operations::ops::{
    self, AttachOwner, ExportPgp, Identity, ReadyKey, RotateKey, ShowIdentity,
};
use meshnode_session::Session;

use super::Done;
use crate::cli::{
    Failure, Ui,
    files::{read_decoded, read_up_to},
    text,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Say who the agent is: its DID, fingerprint, soul, bond and vector
    Show,
    /// Print the agent's public OpenPGP key
    #[command(after_help = "Example:\n  meshnode identity export-pgp | gpg --import")]
    ExportPgp(ExportPgp),
    /// Replace the agent's key; the old one vouches for the new
    #[command(after_help = "Example:\n  meshnode identity rotate --phrase-file phrase.txt")]
    Rotate {
        /// The recovery phrase, whose word outranks a stolen key's
        #[arg(long, value_name = "FILE")]
        phrase_file: Option<PathBuf>,
    },
    /// Attach your own public OpenPGP key
    #[command(
        after_help = "Example:\n  gpg --armor --export you@example.org | meshnode identity owner -"
    )]
    Owner {
        /// The key's file; `-` reads standard input
        #[arg(required_unless_present = "detach")]
        file: Option<PathBuf>,
        /// Have none attached
        #[arg(long, conflicts_with = "file")]
        detach: bool,
    },
    #[command(flatten)]
    Pgp(pgp::Command),
    #[command(flatten)]
    Vector(vector::Command),
}

/// What is to be signed, checked, encrypted or decrypted.
fn read_data(file: &Path) -> Result<Vec<u8>, Failure> {
    read_up_to(file, MAX_DATA_BYTES)
}

/// A key, a signature or a card.
fn read_small(file: &Path) -> Result<Vec<u8>, Failure> {
    read_decoded(file, MAX_KEY_BYTES)
}

fn show(ui: &mut Ui, it: &Identity) -> io::Result<()> {
    let word = if it.key.root_word { ", with the root's word" } else { "" };
    let compromised = it.former.iter().filter(|key| key.compromised).count();
    let former = match (it.former.len(), compromised) {
        (0, _) => String::new(),
        (all, 0) => all.to_string(),
        (all, some) => format!("{all}, of which a removed device has {some}"),
    };
    ui.fields(&[
        ("Agent", it.agent.clone()),
        ("Role", it.profile.role.clone().unwrap_or_default()),
        ("Model", agent::model(&it.profile)),
        ("Household", it.household.to_string()),
        ("DID", it.key.did.clone()),
        ("Policy", it.policy.to_string()),
        ("Fingerprint", it.key.fingerprint.clone()),
        ("Key made", format!("{}{word}", text::local(it.key.made))),
        ("Former keys", former),
        (
            "Owner",
            it.owner
                .as_ref()
                .map(|key| format!("{}, {}", key.user, key.fingerprint))
                .unwrap_or_default(),
        ),
        ("Soul", it.soul.clone().unwrap_or_default()),
        ("Bond", it.bond.map(|state| state.name().to_owned()).unwrap_or_default()),
        ("Vector", vector::spelt(&it.vector.vector)),
        ("Mode", vector::mode(&it.vector)),
    ])
}

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Show => {
            session.call(ReadyKey { secret: false })?;
            ui.result(&session.call(ShowIdentity)?, show)
        }
        Command::ExportPgp(input) => {
            session.call(ReadyKey { secret: input.former })?;
            ui.result(&session.call(input)?, |ui, exported| ui.block(&exported.key))
        }
        Command::Rotate { phrase_file } => {
            let phrase = phrase_file.as_deref().map(ops::read_phrase).transpose()?;
            ui.result(&session.call(RotateKey { phrase })?, |ui, it| {
                ui.say(format!("The key of {} is now {}.", it.agent, it.key.fingerprint))?;
                ui.line("Send its contacts a new card, and publish its DID again if you host it.")
            })
        }
        Command::Owner { file, .. } => {
            let attached =
                session.call(AttachOwner(file.as_deref().map(read_small).transpose()?))?;
            ui.result(&attached, |ui, attached| match attached {
                Some(key) => {
                    ui.say(format!("The owner's key is {}, of {}.", key.fingerprint, key.user))
                }
                None => ui.line("No key of the owner's is attached."),
            })
        }
        Command::Pgp(command) => pgp::run(command, session, ui),
        Command::Vector(command) => vector::run(command, session, ui),
    }
}
