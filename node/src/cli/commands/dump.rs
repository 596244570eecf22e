//! `dump`: every memory in full, as text, Markdown or JSON.

use std::io;

use meshnode_memory::{Kind, Record};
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

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text,
    Markdown,
    Json,
}

pub(super) fn run(Args { markdown, which }: Args, session: &mut Session, ui: &mut Ui) -> Done {
    let format = if ui.json {
        Format::Json
    } else if markdown {
        Format::Markdown
    } else {
        Format::Text
    };
    // Each memory is printed as it comes, so that a large home need not fit in memory.
    let mut last_kind = None;
    let sink = &mut |record: Record| {
        let previous = last_kind.replace(record.entry.memory.kind);
        match format {
            Format::Text => print_text(ui, &record, previous),
            Format::Markdown => print_markdown(ui, &record, previous),
            Format::Json => print_json(ui, &record, previous),
        }
    };
    session.call(Dump { which, sink })?;

    let is_empty = last_kind.is_none();
    if format == Format::Json {
        ui.line(if is_empty { "[]" } else { "]" })?;
    } else if is_empty {
        ui.note("There are no memories to show.");
    }
    Ok(())
}

/// Prints `record`, under a heading unless the `previous` one was of its kind.
fn print_text(ui: &mut Ui, record: &Record, previous: Option<Kind>) -> io::Result<()> {
    let kind = record.entry.memory.kind;
    if previous != Some(kind) {
        ui.line(format!("{BOLD}== {} =={BOLD:#}\n", heading(kind)))?;
    }
    reading::print(ui, record, None)?;
    ui.line("")
}

/// Prints `record` as the next item of a list.
fn print_json(ui: &mut Ui, record: &Record, previous: Option<Kind>) -> io::Result<()> {
    let separator = if previous.is_none() { "[" } else { "," };
    let json = text::inert_json(serde_json::to_string(record)?);
    ui.line(format!("{separator}{json}"))
}

fn print_markdown(ui: &mut Ui, record: &Record, previous: Option<Kind>) -> io::Result<()> {
    let kind = record.entry.memory.kind;
    if previous.is_none() {
        ui.line(format!("# Memory\n\n## {}", heading(kind)))?;
    } else if previous != Some(kind) {
        ui.line(format!("\n## {}", heading(kind)))?;
    }
    ui.line(format!("\n### {}\n", record.entry.id.short()))?;
    for line in record.entry.memory.text().trim().lines() {
        // Two spaces at its end keep a line from running into the next.
        ui.line(format!("> {}  ", escaped(line)))?;
    }
    ui.line("")?;
    // The first is the id, which the heading has.
    for (label, value) in reading::particulars(record).into_iter().skip(1) {
        if label.is_empty() {
            ui.line(format!("  - {}", escaped(&value)))?;
        } else {
            ui.line(format!("- {label}: {}", escaped(&value)))?;
        }
    }
    Ok(())
}

fn heading(kind: Kind) -> String {
    let mut heading = kind.plural().to_owned();
    heading[..1].make_ascii_uppercase();
    heading
}

/// One line as Markdown that shows it, and does nothing else.
fn escaped(line: &str) -> String {
    /// These mean something anywhere in a line.
    const INLINE: &str = "\\`*_[]<>&~|";
    /// These start a heading or a list: at the start of a line, or between its number and a space.
    const MARKERS: &str = "#-+=.)";

    let line = text::inert(line.trim());
    let after_digits = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = line.len() - after_digits.len();
    let mut escaped = String::new();
    for (at, c) in line.char_indices() {
        let is_marker =
            at == digits && MARKERS.contains(c) && (at == 0 || after_digits[1..].starts_with(' '));
        if is_marker || INLINE.contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
