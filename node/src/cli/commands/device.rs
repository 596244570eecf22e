//! `meshnode device`: listing, renaming and removing devices.

use std::{
    io,
    path::{Path, PathBuf},
};

use meshnode_operations::ops::{
    self, Dependant, DeviceEntry, DeviceStanding, Devices, Reach, RemoveDevice, Removed,
    RenameDevice, UndoOffer,
};
use meshnode_proto::{IdPrefix, Time};
use meshnode_session::{Session, When};
use serde_json::json;

use super::{Done, sync};
use crate::cli::{Ui, bounds::Honours, text};

/// The most of a removed device's changes that are listed.
const MAX_LISTED: usize = 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the devices: who is online, by which path, at what version, and how far behind
    #[command(after_help = "Example:\n  meshnode device list")]
    List,
    /// Give a device a new name
    #[command(after_help = "Example:\n  meshnode device rename laptop-2 desktop")]
    Rename(RenameDevice),
    /// Put a lost, stolen or retired device out, with those that joined through it
    #[command(after_help = "\
Examples:
  meshnode device remove old-laptop --keep desktop
  meshnode device remove laptop --since \"2 days ago\" --phrase-file phrase.txt
  meshnode device remove laptop --undo 3f9a1c07be42 --phrase-file phrase.txt")]
    Remove(RemoveArgs),
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours =
    Honours { reveals_nothing: &["device list", "device rename"], ..Honours::NONE };

#[derive(clap::Args)]
pub struct RemoveArgs {
    /// Its name, or its id
    name: String,
    /// A device that stays though it joined through it, or was removed by it; may be repeated
    #[arg(long, value_name = "NAME")]
    keep: Vec<String>,
    /// When it was stolen: what this device received from it after that is void
    #[arg(long, value_name = "TIME")]
    since: Option<When>,
    /// Undo this change of it and all later ones; it may be removed already
    #[arg(long, value_name = "EVENT")]
    undo: Option<IdPrefix>,
    /// The recovery phrase, to bring back what it erased, or if it did not join through this device
    #[arg(long, value_name = "FILE")]
    phrase_file: Option<PathBuf>,
}

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::List => {
            let now = session.ambient.now();
            let headings = ["NAME", "ID", "INVITED BY", "VERSION", "BEHIND", "STATE"];
            ui.result(&session.call(Devices)?, |ui, devices| {
                ui.table(headings, devices.iter().map(|device| row(device, now)))
            })
        }
        Command::Rename(input) => {
            let name = input.new_name.trim().to_owned();
            let id = session.call(input)?;
            ui.result(&json!({ "id": id, "name": name }), |ui, _| {
                ui.say(format!("Renamed {} to {name}.", id.short()))
            })
        }
        Command::Remove(args) => remove(args, session, ui),
    }
}

/// Whether `device` is in the household, and how it is reached or when it last was.
fn state(device: &DeviceEntry, now: Time) -> String {
    match device.standing {
        DeviceStanding::Removed => return "removed".to_owned(),
        DeviceStanding::Void => return "void".to_owned(),
        DeviceStanding::Member if device.this_device => return "this device".to_owned(),
        DeviceStanding::Member => {}
    }
    if let Some(path) = &device.path {
        return format!("online, {path}");
    }
    let heard = match device.last_heard {
        Some(time) => format!("heard from {}", text::ago(time, now)),
        None => "not heard from yet".to_owned(),
    };
    // Only a running daemon can tell that a device is offline.
    if device.online.is_some() { format!("offline, {heard}") } else { heard }
}

fn row(device: &DeviceEntry, now: Time) -> [String; 6] {
    [
        device.name.clone(),
        device.id.short(),
        device.invited_by.clone().unwrap_or_else(|| "root".to_owned()),
        text::or_dash(device.version.clone()),
        text::or_dash(device.behind.map(text::number)),
        state(device, now),
    ]
}

fn remove(args: RemoveArgs, session: &mut Session, ui: &mut Ui) -> Done {
    let RemoveArgs { name, mut keep, since, undo, phrase_file } = args;
    let phrase = phrase_file.as_deref().map(ops::read_phrase).transpose()?;
    let may_ask = ui.is_attended() && !ui.yes;
    if may_ask {
        ask_which_to_keep(&name, &mut keep, session, ui)?;
        ui.require(&format!("Remove {name}?"))?;
    }
    let is_undoing = undo.is_some();
    let removal = RemoveDevice { name: name.clone(), keep, since, phrase };
    let removed = match undo {
        Some(first) => session.call(removal.undoing_from(first))?,
        None => session.call(removal)?,
    };
    report(&name, &removed, ui)?;
    if ui.json || is_undoing {
        return Ok(());
    }
    show_recent_changes(&name, &removed, ui)?;
    let Some(undo) = &removed.recent.undo else { return Ok(()) };

    // Standard input has been read to its end, so a phrase that came from it cannot be read again.
    let phrase_file = phrase_file.filter(|file| file != Path::new("-"));
    let scope = format!("from {} on ({})", undo.from.short(), text::count(undo.records, "record"));
    if may_ask && ui.confirm(&format!("Was {name} stolen? Undo its changes {scope}?"), false)? {
        return undo_now(&name, undo, phrase_file, session, ui);
    }
    let command = undo_command(undo, phrase_file.as_deref());
    Ok(ui.advise(format!("If that was not you, this undoes its changes {scope}: `{command}`"))?)
}

/// Undoes the changes of the removed device `name`, asking for the phrase's file if that is needed.
fn undo_now(
    name: &str,
    undo: &UndoOffer,
    mut phrase_file: Option<PathBuf>,
    session: &mut Session,
    ui: &mut Ui,
) -> Done {
    if undo.needs_phrase && phrase_file.is_none() {
        let answer = ui.ask("Which file has the recovery phrase? (Enter if none is at hand)")?;
        if !answer.is_empty() {
            phrase_file = Some(PathBuf::from(answer));
        }
    }
    let phrase = phrase_file.as_deref().map(ops::read_phrase).transpose()?;
    let removal = RemoveDevice { name: name.to_owned(), keep: Vec::new(), since: None, phrase };
    let undone = session.call(removal.undoing_from(undo.from.into()))?;
    report(name, &undone, ui)
}

/// The command of `undo`, with the phrase's file filled in if it is known.
fn undo_command(undo: &UndoOffer, phrase_file: Option<&Path>) -> String {
    match phrase_file {
        Some(file) if undo.needs_phrase => {
            let quoted = format!("'{}'", file.display().to_string().replace('\'', "'\\''"));
            undo.command.replace("--phrase-file FILE", &format!("--phrase-file {quoted}"))
        }
        _ => undo.command.clone(),
    }
}

/// Asks about each device whose standing depends on `name`, and adds those that stay to `keep`.
fn ask_which_to_keep(
    name: &str,
    keep: &mut Vec<String>,
    session: &mut Session,
    ui: &mut Ui,
) -> Done {
    for Dependant { id, name: other, is_member } in session.call(Reach(name.to_owned()))? {
        if keep.iter().any(|kept| kept.eq_ignore_ascii_case(&other)) {
            continue;
        }
        let short_id = id.short();
        let question = if is_member {
            format!("{other} ({short_id}) joined through {name}. Is it yours, and safe to keep?")
        } else {
            format!("{name} removed {other} ({short_id}). Bring it back?")
        };
        if ui.confirm(&question, false)? {
            keep.push(id.to_string());
        }
    }
    Ok(())
}

fn report(name: &str, removed: &Removed, ui: &mut Ui) -> Done {
    ui.result(removed, |ui, removed| show_removal(name, removed, ui))?;
    if removed.went_by_claims {
        ui.warn("this device is newer than --since, so the cut went by the times that the other claims; check `meshnode log`");
    }
    sync::warn(&removed.synced, ui);
    for failure in &removed.synced.failures {
        ui.warn(&format!("not every device has been told yet: {failure}"));
    }
    Ok(())
}

fn show_removal(name: &str, removed: &Removed, ui: &mut Ui) -> io::Result<()> {
    if removed.removed.is_empty() {
        ui.say(format!("{name} was already removed."))?;
    } else {
        ui.say(format!(
            "Removed {}. What is written from now on is closed to it, once each device has heard.",
            removed.removed.join(", ")
        ))?;
    }
    if !removed.rotated.is_empty() {
        ui.say(format!(
            "Replaced the keys of {}. Send any contacts a new card.",
            removed.rotated.join(", ")
        ))?;
    }
    if removed.voided > 0 {
        ui.advise(format!(
            "This made {} void. `meshnode quarantine` lists them.",
            text::count(removed.voided, "event")
        ))?;
    }
    if removed.restored > 0 {
        ui.say(format!("Brought back {}.", text::count(removed.restored, "erased record")))?;
    }
    if removed.awaiting_phrase > 0 {
        ui.advise(format!(
            "To bring back {}, run `meshnode device remove NAME --phrase-file FILE`.",
            text::count(removed.awaiting_phrase, "erased record")
        ))?;
    }
    Ok(())
}

fn show_recent_changes(name: &str, removed: &Removed, ui: &mut Ui) -> io::Result<()> {
    let recent = &removed.recent;
    if !recent.removed_devices.is_empty() {
        ui.say(format!(
            "{name} had removed {}. To bring one of yours back, run this again with --keep NAME.",
            recent.removed_devices.join(", ")
        ))?;
    }
    let counts = [
        ("erased", recent.erased, "record"),
        ("forgot", recent.forgotten, "memory"),
        ("edited", recent.edited, "memory"),
        ("added", recent.added, "memory"),
        ("changed", recent.other, "other record"),
    ];
    let mut phrases = Vec::new();
    for (verb, count, noun) in counts {
        if count > 0 {
            phrases.push(format!("{verb} {}", text::count(count, noun)));
        }
    }
    if phrases.is_empty() {
        return Ok(());
    }
    ui.say(format!("In its last week, {name} {}. These changes stand.", phrases.join(", ")))?;

    // Edits and forgets come first, since their words tell the owner the most.
    let mut listed: Vec<_> = recent.changes.iter().collect();
    listed.sort_by_key(|change| (!change.action.is_destructive(), change.text.is_none()));
    let rows = listed.iter().take(MAX_LISTED).map(|change| {
        let what = change.text.clone().unwrap_or_else(|| change.id.short());
        [change.event.short(), text::local(change.received), change.action.name().to_owned(), what]
    });
    ui.table(["EVENT", "RECEIVED", "CHANGE", "WHAT"], rows)?;
    if listed.len() > MAX_LISTED {
        ui.say(format!("{} more are listed with --json.", listed.len() - MAX_LISTED))?;
    }
    if let Some(until) = recent.restorable_until {
        ui.say(format!("What it erased can be brought back until {}.", text::local(until)))?;
    }
    Ok(())
}
