use meshnode_operations::ops::{History, HistoryEntry};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, text};

pub(super) fn run(input: History, session: &mut Session, ui: &mut Ui) -> Done {
    ui.result(&session.call(input)?, |ui, entries| {
        let row = |entry: &HistoryEntry| {
            let change = format!("{}{}", if entry.void { "(void) " } else { "" }, entry.summary);
            let device = match entry.written_by.as_deref().filter(|by| by.contains(':')) {
                Some(client) => format!("{} by {client}", entry.device),
                None => entry.device.clone(),
            };
            [entry.event.short(), text::local(entry.time), device, change]
        };
        ui.table(["EVENT", "TIME", "DEVICE", "CHANGE"], entries.iter().map(row))
    })
}
