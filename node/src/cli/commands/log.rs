use meshnode_operations::ops::{Log, LogEntry};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, text};

const HEADINGS: [&str; 5] = ["HASH", "TIME", "DEVICE", "RULE", "ABOUT"];

#[derive(clap::Args)]
pub struct Args {
    /// The most entries to give [default: 30 on a terminal, and otherwise all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// How many of the latest to leave out
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: usize,
}

fn row(entry: LogEntry) -> [String; 5] {
    let about = entry.entity.map(|entity| entity.short()).or(entry.subject).unwrap_or_default();
    let about = if entry.void { format!("{about} (void)") } else { about };
    [entry.id.short(), text::local(entry.time), entry.device, entry.rule, about]
}

/// A whole log may be long, so it is streamed wherever it need not be aligned.
pub(super) fn run(Args { limit, skip }: Args, session: &mut Session, ui: &mut Ui) -> Done {
    if ui.json {
        let mut before = '[';
        let sink = &mut |entry| {
            let separator = std::mem::replace(&mut before, ',');
            ui.line(text::inert_json(format!("{separator}{}", serde_json::to_string(&entry)?)))
        };
        session.call(Log { skip, limit, sink })?;
        Ok(ui.line(if before == '[' { "[]" } else { "]" })?)
    } else if ui.width.is_some() {
        let mut rows = Vec::new();
        let sink = &mut |entry| {
            rows.push(row(entry));
            Ok(())
        };
        session.call(Log { skip, limit: limit.or(Some(30)), sink })?;
        Ok(ui.table(HEADINGS, rows)?)
    } else {
        Ok(session.call(Log {
            skip,
            limit,
            sink: &mut |entry| ui.table(HEADINGS, [row(entry)]),
        })?)
    }
}
