//! `meshnode sync`, and the report of a sync that other commands print too.

use std::io;

use meshnode_error::Error;
use meshnode_mesh::Trouble;
use meshnode_operations::ops::{
    AddBackend, BackendState, PeerState, RemoveBackend, Sync, SyncState, SyncStatus, Synced,
};
use meshnode_proto::{Time, sync::Direction};
use meshnode_session::Session;
use serde_json::json;

use super::{Done, vault};
use crate::cli::{
    Failure, Ui,
    bounds::Honours,
    text::{self, count},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Only send this device's events
    Push,
    /// Only take in the other devices' events
    Pull,
    /// Say what each device has, what is waiting, and when each was last heard from
    Status,
    /// Add a place to sync through
    #[command(
        after_help = "Examples:\n  meshnode sync add-backend folder ~/Sync/meshnode\n  meshnode sync add-backend git git@example.org:me/memory.git"
    )]
    AddBackend(AddBackend),
    /// Stop syncing through a place; its files stay
    #[command(after_help = "Example:\n  meshnode sync remove-backend /media/stick/meshnode")]
    RemoveBackend(RemoveBackend),
    /// Back up everything in one file, and merge such files back
    #[command(
        subcommand,
        after_help = "Examples:\n  meshnode sync vault add-backend folder /media/backup\n  meshnode sync vault push"
    )]
    Vault(vault::Command),
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours {
    reveals_nothing: &[
        "sync push",
        "sync pull",
        "sync status",
        "sync add-backend",
        "sync remove-backend",
    ],
    ..Honours::NONE
};

pub(super) fn run(args: Args, session: &mut Session, ui: &mut Ui) -> Done {
    match args.command {
        Some(Command::Vault(command)) => vault::run(command, session, ui),
        None => report(session.call(Sync(Direction::Both))?, ui),
        Some(Command::Push) => report(session.call(Sync(Direction::Push))?, ui),
        Some(Command::Pull) => report(session.call(Sync(Direction::Pull))?, ui),
        Some(Command::Status) => ui.result(&session.call(SyncStatus)?, |ui, state| {
            status(ui, state, session.ambient.now())
        }),
        Some(Command::AddBackend(input)) => {
            report_place(ui, &session.call(input)?, "`meshnode sync` now goes through")
        }
        Some(Command::RemoveBackend(input)) => {
            report_place(ui, &session.call(input)?, "`meshnode sync` no longer goes through")
        }
    }
}

/// Says that a place was added or removed, in a sentence that starts with `done`.
pub(super) fn report_place(ui: &mut Ui, place: &str, done: &str) -> Done {
    ui.result(&json!({ "location": place }), |ui, _| ui.advise(format!("{done} {place}.")))
}

fn report(synced: Synced, ui: &mut Ui) -> Done {
    ui.result(&synced, summary)?;
    conclude(synced, ui)
}

/// Says what a sync did.
pub(super) fn summary(ui: &mut Ui, synced: &Synced) -> io::Result<()> {
    if !synced.joined && synced.failures.is_empty() {
        return ui
            .advise("Asked to join. Run `meshnode sync` on the inviting device, and then here.");
    }
    if let Some(name) = &synced.joined_as {
        ui.say(format!("Joined the household as {name}."))?;
    }
    for name in &synced.admitted {
        ui.say(format!("Admitted {name}."))?;
    }
    if synced.carried > 0 {
        ui.say(format!("Brought along {} from before.", count(synced.carried, "change")))?;
    }
    if !synced.reached.is_empty() && synced.joined_as.is_none() {
        ui.say(format!("Reached {}.", synced.reached.join(", ")))?;
    }
    if synced.waiting > 0 {
        ui.say(format!(
            "Waiting for more files to arrive before {} can be used.",
            count(synced.waiting as u64, "seed")
        ))?;
    }
    match (synced.received, synced.sent) {
        (0, 0) if !synced.failures.is_empty() || !synced.admitted.is_empty() => Ok(()),
        (0, 0) => ui.line("Nothing new."),
        (received, 0) => ui.say(format!("Received {}.", count(received, "event"))),
        (0, sent) => ui.say(format!("Sent {}.", count(sent, "event"))),
        (received, sent) => ui.say(format!(
            "Received {}, and sent {}.",
            count(received, "event"),
            text::number(sent)
        )),
    }
}

/// Warns that a file could not be used.
pub(super) fn warn_skipped(skipped: &Trouble, ui: &mut Ui) {
    ui.warn(&format!("skipped {}: {}", skipped.file.display(), skipped.problem));
}

/// Prints the warnings of a sync, but not its failures.
pub(super) fn warn(synced: &Synced, ui: &mut Ui) {
    for notice in &synced.notices {
        ui.warn(notice);
    }
    for skipped in &synced.skipped {
        let is_repaired = synced.repaired.iter().any(|repaired| repaired.file == skipped.file);
        if !is_repaired {
            warn_skipped(skipped, ui);
        }
    }
    for repaired in &synced.repaired {
        ui.warn(&format!(
            "replaced this device's seed {}: {}",
            repaired.file.display(),
            repaired.problem
        ));
    }
}

/// Reports what went wrong, if anything did.
pub(super) fn conclude(synced: Synced, ui: &mut Ui) -> Done {
    warn(&synced, ui);
    fail_on(&synced.failures, ui)
}

/// Prints each of `failures`, and fails if there is any.
pub(super) fn fail_on(failures: &[Error], ui: &mut Ui) -> Done {
    for failure in failures {
        ui.error(&failure.to_string(), failure.hint().as_deref());
    }
    if failures.is_empty() { Ok(()) } else { Err(Failure::Reported) }
}

fn describe_peer(peer: &PeerState, now: Time) -> String {
    let Some(heard) = peer.last_heard else {
        return format!("{} has not been heard from yet.", peer.name);
    };
    let has = match peer.behind {
        0 => "has everything that this device has".to_owned(),
        behind => format!("lacked {} that this device has", count(behind, "event")),
    };
    let ahead = match peer.ahead {
        0 => String::new(),
        ahead => format!(", and has {} still to arrive here", count(ahead, "event")),
    };
    format!("{} {has}{ahead}. Last heard from {}.", peer.name, text::ago(heard, now))
}

fn status(ui: &mut Ui, state: &SyncState, now: Time) -> io::Result<()> {
    ui.say(format!("This device, {}, has {}.", state.device, count(state.events, "event")))?;
    for device in &state.devices {
        ui.say(describe_peer(device, now))?;
    }
    if state.devices.is_empty() {
        ui.advise("It is the only device. `meshnode invite` adds another.")?;
    }
    if state.open_invitations > 0 {
        ui.say(format!("Not used yet: {}.", count(state.open_invitations as u64, "ticket")))?;
    }
    for backend in &state.backends {
        ui.line("")?;
        show_backend(ui, backend)?;
    }
    Ok(())
}

fn show_backend(ui: &mut Ui, backend: &BackendState) -> io::Result<()> {
    ui.advise(match (&backend.problem, backend.unpushed) {
        (Some(problem), _) => format!("Cannot sync: {problem}."),
        (None, 0) => format!("{} has everything that this device has.", backend.location),
        (None, events) => format!(
            "{} is waiting for {}. Run `meshnode sync`.",
            backend.location,
            count(events, "event")
        ),
    })?;
    if backend.waiting_seeds > 0 {
        ui.say(format!(
            "  Waiting for earlier seeds to arrive: {}.",
            count(backend.waiting_seeds as u64, "seed")
        ))?;
    }
    for name in &backend.closed {
        ui.say(format!("  The seeds of {name} stay closed to this device until {name} syncs."))?;
        ui.advise(
            "  If it is gone, `meshnode sync vault pull FOLDER --phrase-file FILE` opens them.",
        )?;
    }
    for skipped in &backend.skipped {
        ui.say(format!("  Skipped {}: {}.", skipped.file.display(), skipped.problem))?;
    }
    Ok(())
}
