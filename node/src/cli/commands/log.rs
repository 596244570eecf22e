//! `meshnode log`.

use meshnode_operations::ops::{Log, LogEntry};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, text};

const HEADINGS: [&str; 5] = ["HASH", "TIME", "DEVICE", "RULE", "ABOUT"];
/// The default limit on a terminal.
const SCREENFUL: usize = 30;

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
pub(super) fn run(args: Args, session: &mut Session, ui: &mut Ui) -> Done {
    if ui.json {
        stream_json(args, session, ui)
    } else if ui.width.is_some() {
        print_aligned(args, session, ui)
    } else {
        let sink = &mut |entry| ui.table(HEADINGS, [row(entry)]);
        Ok(session.call(Log { skip: args.skip, limit: args.limit, sink })?)
    }
}

/// Prints one JSON array, with an entry on each line.
fn stream_json(Args { limit, skip }: Args, session: &mut Session, ui: &mut Ui) -> Done {
    let mut is_first = true;
    let sink = &mut |entry| {
        let prefix = if is_first { '[' } else { ',' };
        is_first = false;
        ui.line(text::inert_json(format!("{prefix}{}", serde_json::to_string(&entry)?)))
    };
    session.call(Log { skip, limit, sink })?;
    Ok(ui.line(if is_first { "[]" } else { "]" })?)
}

fn print_aligned(Args { limit, skip }: Args, session: &mut Session, ui: &mut Ui) -> Done {
    let mut rows = Vec::new();
    let sink = &mut |entry| {
        rows.push(row(entry));
        Ok(())
    };
    session.call(Log { skip, limit: limit.or(Some(SCREENFUL)), sink })?;
    Ok(ui.table(HEADINGS, rows)?)
}
