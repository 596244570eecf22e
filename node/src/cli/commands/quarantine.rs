//! `meshnode quarantine`: listing and adopting void events.

use meshnode_operations::ops::{Adopt, Quarantine, VoidEntry};
use meshnode_session::Session;
use serde_json::json;

use super::Done;
use crate::cli::{Ui, bounds::Honours, text};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List it; this is the default
    List,
    /// Write honest changes again, as this device's own
    #[command(
        after_help = "Examples:\n  meshnode quarantine adopt 3f9a 77c1\n  meshnode quarantine adopt --device old-laptop"
    )]
    Adopt(Adopt),
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours::NONE;

pub(super) fn run(args: Args, session: &mut Session, ui: &mut Ui) -> Done {
    if let Some(Command::Adopt(input)) = args.command {
        let adopted = session.call(input)?;
        return ui.result(&json!({ "adopted": adopted }), |ui, _| {
            ui.say(format!("Adopted {}.", text::count(adopted.len() as u64, "change")))
        });
    }
    ui.result(&session.call(Quarantine)?, |ui, entries| {
        ui.table(["EVENT", "TIME", "DEVICE", "ID", "CHANGE"], entries.iter().map(row))?;
        ui.note(if entries.is_empty() {
            "Nothing is in quarantine."
        } else {
            "None of these counts. `meshnode quarantine adopt EVENT` takes over an honest one."
        });
        Ok(())
    })
}

fn row(entry: &VoidEntry) -> [String; 5] {
    [
        entry.event.short(),
        text::local(entry.time),
        entry.device.clone(),
        entry.id.short(),
        entry.summary.clone(),
    ]
}
