use std::io;

use meshnode_memory::Record;
use meshnode_operations::ops::{Dump, Which};
use meshnode_session::Session;

use super::{Done, reading};
use crate::cli::{Ui, text, ui::BOLD};

#[derive(clap::Args)]
pub struct Args {
    /// Write Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    which: Which,
}

/// One line as Markdown that shows it, and does nothing else.
fn escaped(line: &str) -> String {
    let line = text::inert(line.trim());
    let opening = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_marker = |at: usize, c: char| {
        at == line.len() - opening.len()
            && "#-+=.)".contains(c)
            && (at == 0 || opening[1..].starts_with(' '))
    };
    let escape = |(at, c): (usize, char)| {
        ("\\`*_[]<>&~|".contains(c) || is_marker(at, c)).then_some('\\').into_iter().chain([c])
    };
    line.char_indices().flat_map(escape).collect()
}

fn as_markdown(ui: &mut Ui, record: &Record) -> io::Result<()> {
    ui.line(format!("\n### {}\n", record.entry.id.short()))?;
    record
        .entry
        .memory
        .text()
        .trim()
        .lines()
        .try_for_each(|line| ui.line(format!("> {}  ", escaped(line))))?;
    ui.line("")?;
    reading::particulars(record).into_iter().skip(1).try_for_each(|(label, value)| {
        ui.line(if label.is_empty() {
            format!("  - {}", escaped(&value))
        } else {
            format!("- {label}: {}", escaped(&value))
        })
    })
}

pub(super) fn run(Args { markdown, which }: Args, session: &mut Session, ui: &mut Ui) -> Done {
    let mut last = None;
    let sink = &mut |record: Record| {
        let kind = record.entry.memory.kind;
        let before = last.replace(kind);
        if ui.json {
            let json = text::inert_json(serde_json::to_string(&record)?);
            return ui.line(format!("{}{json}", if before.is_none() { "[" } else { "," }));
        }
        let mut heading = kind.plural().to_owned();
        heading[..1].make_ascii_uppercase();
        match (before, markdown) {
            (None, true) => ui.line(format!("# Memory\n\n## {heading}"))?,
            (Some(before), true) if before != kind => ui.line(format!("\n## {heading}"))?,
            (_, true) => {}
            _ if before != Some(kind) => ui.line(format!("{BOLD}== {heading} =={BOLD:#}\n"))?,
            _ => {}
        }
        if markdown {
            as_markdown(ui, &record)
        } else {
            reading::print(ui, &record, None).and_then(|()| ui.line(""))
        }
    };
    session.call(Dump { which, sink })?;
    match (last, ui.json) {
        (None, true) => ui.line("[]")?,
        (_, true) => ui.line("]")?,
        (None, false) => ui.note("There are no memories to show."),
        _ => {}
    }
    Ok(())
}
