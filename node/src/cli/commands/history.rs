//! `history`: every change to one memory.

use meshnode_operations::ops::{History, HistoryEntry};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, text};

pub(super) fn run(input: History, session: &mut Session, ui: &mut Ui) -> Done {
    let entries = session.call(input)?;
    ui.result(&entries, |ui, entries| {
        ui.table(["EVENT", "TIME", "DEVICE", "CHANGE"], entries.iter().map(row))
    })
}

fn row(entry: &HistoryEntry) -> [String; 4] {
    let device = match &entry.written_by {
        // A front with a client, such as `mcp:codex`, is worth naming. A plain `cli` is not.
        Some(client) if client.contains(':') => format!("{} by {client}", entry.device),
        _ => entry.device.clone(),
    };
    let void = if entry.void { "(void) " } else { "" };
    [entry.event.short(), text::local(entry.time), device, format!("{void}{}", entry.summary)]
}
