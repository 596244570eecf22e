//! `meshnode sync vault` and `meshnode restore`.

use std::{
    io,
    path::{Path, PathBuf},
};

use meshnode_error::Error;
use meshnode_mesh::Trouble;
use meshnode_operations::ops::{
    self, AddVaultBackend, ExportBackup, PullVault, PushVault, RemoveBackend, RemoveVaultBackend,
    Restore, Restored, VaultState, VaultStatus,
};
use meshnode_proto::Time;
use meshnode_session::Session;
use meshnode_store::Phrase;

use super::{Done, daemon, init, sync};
use crate::cli::{
    Failure, Ui,
    bounds::Honours,
    text::{self, count},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a vault to every place; the daemon also does this daily
    Push,
    /// Take in what the vaults hold and this device lacks; nothing is rolled back
    Pull {
        /// A vault or a folder, in place of this device's places
        from: Option<PathBuf>,
        /// The recovery phrase, for a vault that is older than this device
        #[arg(long, value_name = "FILE")]
        phrase_file: Option<PathBuf>,
    },
    /// Say when each place last got a vault
    Status,
    /// Add a place for vaults
    #[command(after_help = "\
Examples:
  meshnode sync vault add-backend folder /media/backup/meshnode
  meshnode sync vault add-backend device server")]
    AddBackend(AddVaultBackend),
    /// Stop using a place; its vaults stay
    RemoveBackend(RemoveBackend),
    /// Print a vault's memories as JSON Lines; needs only the recovery phrase
    #[command(
        after_help = "Example:\n  meshnode sync vault export FILE.vault --phrase-file phrase.txt"
    )]
    Export {
        /// A vault, or a folder of vaults or seeds
        from: PathBuf,
        /// A file that holds the recovery phrase; `-` reads standard input
        #[arg(long, value_name = "FILE")]
        phrase_file: Option<PathBuf>,
    },
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours {
    reveals_nothing: &[
        "sync vault push",
        "sync vault pull",
        "sync vault status",
        "sync vault add-backend",
        "sync vault remove-backend",
    ],
    ..Honours::NONE
};

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// The folder that the devices synced through, a vault, or a folder of vaults
    #[arg(value_name = "FOLDER|VAULT")]
    from: String,
    /// It is a git remote
    #[arg(long)]
    git: bool,
    /// A file that holds the recovery phrase; `-` reads standard input
    #[arg(long, value_name = "FILE")]
    phrase_file: Option<PathBuf>,
    /// This device's name [default: the host name]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
}

/// Reads the recovery phrase from `file`, or else asks for it.
fn require_phrase(file: Option<PathBuf>, ui: &Ui) -> Result<Phrase, Failure> {
    match file {
        Some(file) => Ok(ops::read_phrase(&file)?),
        None if ui.is_attended() => {
            let words = rpassword::prompt_password("The 24 words of the recovery phrase: ")?;
            Ok(words.parse().map_err(Error::from)?)
        }
        None => Err(Failure::misuse("this needs the recovery phrase", "give --phrase-file FILE")),
    }
}

fn warn_all_skipped(skipped: &[Trouble], ui: &mut Ui) {
    for trouble in skipped {
        sync::warn_skipped(trouble, ui);
    }
}

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Push => push(session, ui),
        Command::Pull { from, phrase_file } => {
            let phrase = phrase_file.as_deref().map(ops::read_phrase).transpose()?;
            pull(PullVault { from, phrase }, session, ui)
        }
        Command::Status => {
            let now = session.ambient.now();
            ui.result(&session.call(VaultStatus)?, |ui, places| show_places(ui, places, now))
        }
        Command::AddBackend(input) => {
            let place = session.call(input)?;
            init::remind(session, ui)?;
            sync::report_place(
                ui,
                &place,
                "The daemon, and `meshnode sync vault push`, now put vaults in",
            )
        }
        Command::RemoveBackend(input) => {
            let place = session.call(RemoveVaultBackend(input))?;
            sync::report_place(ui, &place, "Vaults no longer go to")
        }
        Command::Export { from, phrase_file } => export(&from, phrase_file, ui),
    }
}

fn push(session: &mut Session, ui: &mut Ui) -> Done {
    let result = session.call(PushVault { only_if_due: false })?;
    init::remind(session, ui)?;
    ui.result(&result, |ui, result| {
        for place in &result.pushed {
            ui.say(format!("Pushed a vault to {place}."))?;
        }
        Ok(())
    })?;
    sync::fail_on(&result.failures, ui)
}

fn pull(input: PullVault, session: &mut Session, ui: &mut Ui) -> Done {
    let pulled = session.call(input)?;
    ui.result(&pulled, |ui, pulled| {
        ui.say(format!(
            "Received {}, and the missing content of {}.",
            count(pulled.received, "event"),
            text::number(pulled.regained)
        ))
    })?;
    warn_all_skipped(&pulled.skipped, ui);
    if pulled.ignored > 0 {
        ui.warn("a removed device's vault gave only missing content; `meshnode sync vault export` reads the rest");
    }
    sync::fail_on(&pulled.failures, ui)?;
    if pulled.skipped.is_empty() { Ok(()) } else { Err(Failure::Reported) }
}

fn show_places(ui: &mut Ui, places: &[VaultState], now: Time) -> io::Result<()> {
    if places.is_empty() {
        ui.advise("There is no place for vaults. `meshnode sync vault add-backend` adds one.")?;
    }
    for place in places {
        ui.say(match (&place.problem, place.last_pushed) {
            (Some(problem), _) => format!("Cannot push: {problem}."),
            (None, None) => format!("{} has had no vault from this device yet.", place.location),
            (None, Some(time)) => format!(
                "{} got a vault {}, and there have been {} since.",
                place.location,
                text::ago(time, now),
                count(place.events_since, "event")
            ),
        })?;
        for file in &place.files {
            ui.say(format!("  {}", file.display()))?;
        }
    }
    Ok(())
}

fn export(from: &Path, phrase_file: Option<PathBuf>, ui: &mut Ui) -> Done {
    let phrase = require_phrase(phrase_file, ui)?;
    let mut print = |line| ui.line(text::inert_json(line));
    let skipped = ExportBackup { from, phrase, sink: &mut print }.run()?;
    warn_all_skipped(&skipped, ui);
    Ok(())
}

pub(super) fn restore(args: RestoreArgs, session: &mut Session, ui: &mut Ui) -> Done {
    let RestoreArgs { from, git, phrase_file, device } = args;
    let phrase = require_phrase(phrase_file, ui)?;
    let restored = session.call(Restore { from, git, phrase, device })?;
    ui.result(&restored, show_restored)?;
    warn_all_skipped(&restored.skipped, ui);
    if restored.waiting > 0 {
        ui.warn("some seeds are missing or cut short; once they are there, run `meshnode sync vault pull FOLDER --phrase-file FILE`");
    }
    daemon::offer(session, ui)
}

fn show_restored(ui: &mut Ui, restored: &Restored) -> io::Result<()> {
    let memories = count(restored.memories, "memory");
    let events = count(restored.events, "event");
    ui.say(format!("Restored {memories} from {events}. This device is {}.", restored.device))?;
    ui.fields(&[
        ("Household", restored.household.to_string()),
        ("Other members", restored.members.join(", ")),
        ("Newest event", restored.newest_event.map(text::local).unwrap_or_default()),
    ])?;
    ui.line("Check that this is as recent as you expect. Remove each device that is gone with")?;
    ui.line("  meshnode device remove NAME --phrase-file FILE")
}
