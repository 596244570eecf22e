//! `meshnode status` and `meshnode replay`.

use std::io;

use meshnode_operations::ops::{Overview, Pillar, Replay, Status};
use meshnode_session::Session;

use super::Done;
use crate::cli::{
    Ui,
    help::as_called,
    text::{count, number},
    ui::BOLD,
};

pub(super) fn status(session: &mut Session, ui: &mut Ui) -> Done {
    ui.result(&session.call(Status)?, |ui, status| {
        show_facts(ui, status)?;
        let stage = format!("{:?}", status.stage).to_uppercase();
        ui.line(format!("\n{BOLD}{stage}{BOLD:#}"))?;
        let pillars: Vec<_> =
            status.pillars.iter().map(|pillar| (pillar.name, describe(pillar))).collect();
        ui.fields(&pillars)?;
        for warning in &status.warnings {
            ui.line("")?;
            ui.advise(warning)?;
        }
        Ok(())
    })
}

fn show_facts(ui: &mut Ui, status: &Overview) -> io::Result<()> {
    let agent = match (&status.agent, &status.stack) {
        (Some(agent), Some(stack)) => format!("{agent}, stack {stack}"),
        _ => String::new(),
    };
    let search = if status.by_meaning {
        "by words and meaning".to_owned()
    } else {
        as_called("by words; `meshnode model pull` adds meaning")
    };
    let daemon = if status.daemon { "running" } else { "not running" };
    ui.fields(&[
        ("Household", status.household.to_string()),
        ("Device", format!("{} ({})", status.device, status.device_id.short())),
        ("Agent", agent),
        ("Context", status.context.clone().unwrap_or_default()),
        ("Devices", status.devices.to_string()),
        ("Memories", number(status.memories)),
        ("Search", search),
        ("Events", number(status.events)),
        ("State root", status.state_root.to_string()),
        ("Home", status.home.clone()),
        ("Keys", format!("{}: {}", status.keys.protection, status.keys.meaning)),
        ("Daemon", daemon.to_owned()),
    ])
}

/// How well `pillar` stands, why, and the command that would help.
fn describe(pillar: &Pillar) -> String {
    let state = format!("{:?}", pillar.state).to_lowercase();
    let next = match pillar.next {
        Some(command) => as_called(&format!("; next: `{command}`")),
        None => String::new(),
    };
    format!("{state:8}  {}{next}", pillar.detail)
}

pub(super) fn replay(input: Replay, session: &mut Session, ui: &mut Ui) -> Done {
    ui.result(&session.call(input)?, |ui, replayed| {
        let events = count(replayed.events, "event");
        let memories = count(replayed.memories, "memory");
        if replayed.rebuilt {
            ui.say(format!("Rebuilt {memories} from {events}."))?;
        } else {
            ui.say(format!("By then, {events} had made {memories}. Nothing was changed."))?;
        }
        ui.fields(&[("State root", replayed.state_root.to_string())])
    })
}
