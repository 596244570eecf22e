use std::path::PathBuf;

use meshnode_proto::Time;
use serde_json::json;

use super::{Done, sync};
use crate::{
    Node, When,
    cli::{Ui, text},
    ops::{self, Dependant, DeviceEntry, Devices, Reach, RemoveDevice, RenameDevice},
};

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
  meshnode device remove laptop --since \"2 days ago\" --phrase-file phrase.txt")]
    Remove(RemoveArgs),
}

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
    /// The recovery phrase, for a device that did not join through this one
    #[arg(long, value_name = "FILE")]
    phrase_file: Option<PathBuf>,
}

pub(super) fn run(command: Command, node: &mut Node, ui: &mut Ui) -> Done {
    match command {
        Command::List => {
            let now = node.ambient.now();
            let headings = ["NAME", "ID", "INVITED BY", "VERSION", "BEHIND", "STATE"];
            ui.result(&node.call(Devices)?, |ui, devices| {
                ui.table(headings, devices.iter().map(|device| row(device, now)))
            })
        }
        Command::Rename(input) => {
            let name = input.new_name.trim().to_owned();
            let id = node.call(input)?;
            ui.result(&json!({ "id": id, "name": name }), |ui, _| {
                ui.say(format!("Renamed {} to {name}.", id.short()))
            })
        }
        Command::Remove(args) => remove(args, node, ui),
    }
}

fn row(device: &DeviceEntry, now: Time) -> [String; 6] {
    let heard = device.last_heard.map_or("not heard from yet".to_owned(), |time| {
        format!("heard from {}", text::ago(time, now))
    });
    let state = match (&device.path, device.online) {
        _ if device.standing != "member" => device.standing.to_owned(),
        _ if device.this_device => "this device".to_owned(),
        (Some(path), _) => format!("online, {path}"),
        (None, Some(_)) => format!("offline, {heard}"),
        (None, None) => heard,
    };

    [
        device.name.clone(),
        device.id.short(),
        device.invited_by.clone().unwrap_or_else(|| "root".to_owned()),
        text::or_dash(device.version.clone()),
        text::or_dash(device.behind.map(text::number)),
        state,
    ]
}

fn remove(
    RemoveArgs { name, mut keep, since, phrase_file }: RemoveArgs,
    node: &mut Node,
    ui: &mut Ui,
) -> Done {
    let phrase = phrase_file.as_deref().map(ops::read_phrase).transpose()?;
    if ui.is_attended() && !ui.yes {
        for Dependant { id, name: other, is_member } in node.call(Reach(name.clone()))? {
            let question = match is_member {
                true => format!(
                    "{other} ({}) joined through {name}. Is it yours, and safe to keep?",
                    id.short()
                ),
                false => format!("{name} removed {other} ({}). Bring it back?", id.short()),
            };
            if !keep.iter().any(|kept| kept.eq_ignore_ascii_case(&other))
                && ui.confirm(&question, false)?
            {
                keep.push(id.to_string());
            }
        }
        ui.require(&format!("Remove {name}?"))?;
    }
    let removed = node.call(RemoveDevice { name: name.clone(), keep, since, phrase })?;
    ui.result(&removed, |ui, removed| {
        ui.say(match removed.removed.join(", ").as_str() {
            "" => format!("{name} was already removed."),
            all => format!("Removed {all}. What is written from now on is closed to it, once each device has heard."),
        })?;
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
        Ok(())
    })?;
    if removed.went_by_claims {
        ui.warn("this device is newer than --since, so the cut went by the times that the other claims; check `meshnode log`");
    }
    sync::warn(&removed.synced, ui);
    removed
        .synced
        .failures
        .iter()
        .for_each(|failure| ui.warn(&format!("not every device has been told yet: {failure}")));
    Ok(())
}
