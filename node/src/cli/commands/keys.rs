//! `meshnode keys`: showing and changing how a home's keys are protected.

use std::{
    io,
    path::{Path, PathBuf},
};

use meshnode_error::Error;
use meshnode_operations::ops::{Keys, Protect};
use meshnode_platform::text;
use meshnode_session::Session;
use meshnode_store::{ExposeSecret, Passphrase, Protection};

use super::Done;
use crate::cli::{Failure, Ui, bounds::Honours};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Change how the keys are protected
    #[command(after_help = "Example:\n  meshnode keys protect passphrase")]
    Protect {
        /// The protection to use
        #[arg(ignore_case = true)]
        with: ProtectionChoice,
        /// Read the new passphrase from this file, and do not ask for it
        #[arg(long, value_name = "FILE")]
        passphrase_file: Option<PathBuf>,
    },
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours { reveals_nothing: &["keys protect"], ..Honours::NONE };

#[derive(Clone, Copy, clap::ValueEnum)]
enum ProtectionChoice {
    /// A file that only you can read; opens unattended, over SSH and after a reboot
    File,
    /// The system's keyring; opens only in an unlocked desktop session
    Keyring,
    /// A passphrase, which every command asks for
    Passphrase,
}

/// The first line of `file`.
pub fn read_passphrase(file: &Path) -> io::Result<Passphrase> {
    let content = text::read_file(file)?;
    Ok(content.trim_start_matches('\u{feff}').lines().next().unwrap_or_default().into())
}

/// Reads a new passphrase from `file`, or else asks for it twice.
fn new_passphrase(file: Option<PathBuf>, ui: &Ui) -> Result<Passphrase, Failure> {
    let passphrase = match file {
        Some(file) => read_passphrase(&file)
            .map_err(|error| Error::from(meshnode_store::Error::at(&file)(error)))?,
        None if ui.is_attended() => {
            let first = rpassword::prompt_password("New passphrase: ")?;
            if rpassword::prompt_password("The same again: ")? != first {
                return Err(Failure::new(
                    "the two passphrases differ",
                    "nothing was changed; try again",
                ));
            }
            first.into()
        }
        None => {
            return Err(Failure::misuse(
                "there is no terminal to ask for the passphrase on",
                "give --passphrase-file FILE",
            ));
        }
    };
    if passphrase.expose_secret().is_empty() {
        Err(Failure::new("the passphrase is empty", "nothing was changed; try again"))
    } else {
        Ok(passphrase)
    }
}

pub(super) fn run(args: Args, session: &mut Session, ui: &mut Ui) -> Done {
    let state = match args.command {
        None => session.call(Keys)?,
        Some(Command::Protect { with, passphrase_file }) => {
            // A home that cannot be opened is reported before a new passphrase is asked for.
            session.store()?;
            session.call(match with {
                ProtectionChoice::File => Protect(Protection::File, None),
                ProtectionChoice::Keyring => Protect(Protection::Keyring, None),
                ProtectionChoice::Passphrase => {
                    Protect(Protection::Passphrase, Some(new_passphrase(passphrase_file, ui)?))
                }
            })?
        }
    };
    ui.result(&state, |ui, state| {
        ui.say(format!("The keys are protected by a {}: {}.", state.protection, state.meaning))
    })
}
