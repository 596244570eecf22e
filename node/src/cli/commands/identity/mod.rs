//! `identity`, and the commands beside it.

pub mod agent;
pub mod audit;
pub mod bond;
pub mod did;
pub mod pgp;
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
    bounds::Honours,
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

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours {
    context: &["identity show"],
    reveals_nothing: &["identity export-pgp", "identity rotate"],
    ..Honours::NONE
};

/// Reads what is to be signed, checked, encrypted or decrypted.
fn read_data(file: &Path) -> Result<Vec<u8>, Failure> {
    read_up_to(file, MAX_DATA_BYTES)
}

/// Reads a key, a signature or a card.
fn read_small(file: &Path) -> Result<Vec<u8>, Failure> {
    read_decoded(file, MAX_KEY_BYTES)
}

/// Makes the command fail if a check, whose verdict has been printed, found a `problem`.
fn fail_on(problem: Option<String>) -> Done {
    match problem {
        Some(problem) => Err(Failure::Failed(problem, None)),
        None => Ok(()),
    }
}

fn print_identity(ui: &mut Ui, identity: &Identity) -> io::Result<()> {
    let word = if identity.key.root_word { ", with the root's word" } else { "" };
    let compromised = identity.former.iter().filter(|key| key.compromised).count();
    let former = match (identity.former.len(), compromised) {
        (0, _) => String::new(),
        (all, 0) => all.to_string(),
        (all, some) => format!("{all}, of which a removed device has {some}"),
    };
    let owner = identity.owner.as_ref().map(|key| format!("{}, {}", key.user, key.fingerprint));
    ui.fields(&[
        ("Agent", identity.agent.clone()),
        ("Role", identity.profile.role.clone().unwrap_or_default()),
        ("Model", agent::describe_model(&identity.profile)),
        ("Household", identity.household.to_string()),
        ("DID", identity.key.did.clone()),
        ("Policy", identity.policy.to_string()),
        ("Fingerprint", identity.key.fingerprint.clone()),
        ("Key made", format!("{}{word}", text::local(identity.key.made))),
        ("Former keys", former),
        ("Owner", owner.unwrap_or_default()),
        ("Soul", identity.soul.clone().unwrap_or_default()),
        ("Bond", identity.bond.map(|state| state.name().to_owned()).unwrap_or_default()),
        ("Vector", vector::spelt(&identity.vector.vector)),
        ("Mode", vector::describe_mode(&identity.vector)),
    ])
}

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Show => {
            session.call(ReadyKey { secret: false })?;
            ui.result(&session.call(ShowIdentity)?, print_identity)
        }
        Command::ExportPgp(input) => {
            session.call(ReadyKey { secret: input.former })?;
            ui.result(&session.call(input)?, |ui, exported| ui.block(&exported.key))
        }
        Command::Rotate { phrase_file } => {
            let phrase = phrase_file.as_deref().map(ops::read_phrase).transpose()?;
            ui.result(&session.call(RotateKey { phrase })?, |ui, identity| {
                ui.say(format!(
                    "The key of {} is now {}.",
                    identity.agent, identity.key.fingerprint
                ))?;
                ui.line("Send its contacts a new card, and publish its DID again if you host it.")
            })
        }
        Command::Owner { file, .. } => {
            // The flags allow no file only with --detach.
            let key = file.as_deref().map(read_small).transpose()?;
            let attached = session.call(AttachOwner(key))?;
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
