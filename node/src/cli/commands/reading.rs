//! The commands that find and show memories.

use std::{io, mem};

use jiff::tz::TimeZone;
use meshnode_memory::{Field, Kind, Record, Shape, Value, search::Hit, timestamp};
use meshnode_operations::ops::{List, Search, Show, Stacks, Which};
use meshnode_proto::Time;
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, help::as_called, text, ui::DIM};

/// A smaller change than this does not show in a number with two decimals.
const LEAST_SHOWN_CHANGE: f64 = 0.005;
/// A strength from this up shows as 1.00, and goes without saying.
const FULL_STRENGTH: f64 = 0.995;

/// A memory on one line: its kind unless it is a note, its text, and what its kind is read for.
pub(super) fn gist(record: &Record) -> String {
    let memory = &record.entry.memory;
    let agent = record.agent.as_ref().map(|agent| format!("[{agent}'s] ")).unwrap_or_default();
    let conflict = if memory.rivals.is_empty() { "" } else { "[in conflict] " };
    let label = match (memory.kind, key_detail(record)) {
        (Kind::Note, None) => String::new(),
        (kind, None) => format!("[{kind}] "),
        (kind, Some(detail)) => format!("[{kind}, {detail}] "),
    };
    let words: Vec<_> = memory.text().split_whitespace().collect();
    format!("{agent}{conflict}{label}{}", words.join(" "))
}

/// The one thing to know about a memory of its kind besides its text, such as a goal's status.
fn key_detail(record: &Record) -> Option<String> {
    let memory = &record.entry.memory;
    let value_of = |field| memory.fields.get(&field).map(|value| spell(field, value));
    match memory.kind {
        _ if memory.has(Field::Superseded) => Some("superseded".to_owned()),
        Kind::Belief => Some(format!("{:.2}", record.confidence)),
        Kind::Episode => value_of(Field::Result),
        Kind::Goal => value_of(Field::Status),
        Kind::Drive => value_of(Field::Intensity),
        Kind::Summary => value_of(Field::Scale),
        Kind::Narrative => memory.sort().map(str::to_owned),
        Kind::Raw => value_of(Field::Processed).map(|_| "processed".to_owned()),
        Kind::Epoch => value_of(Field::End).map(|end| format!("until {end}")),
        Kind::Trust => {
            let scores: Vec<_> =
                record.trust.iter().map(|(domain, score)| format!("{domain} {score:.2}")).collect();
            Some(scores.join(", "))
        }
        _ => None,
    }
}

/// A value for a person to read, with times in their own zone.
fn spell(field: Field, value: &Value) -> String {
    match (field.shape(), value) {
        (Shape::Time, Value::Number(time)) => text::local(Time(*time)),
        _ => field.spell(value),
    }
}

/// One of a trust assessment's scores, which ends with its time.
fn score(item: &str) -> String {
    let (score, time) = item.rsplit_once(' ').unwrap_or_default();
    match timestamp::parse(time, &TimeZone::UTC) {
        Ok(time) => format!("{score}, since {}", text::local(time)),
        Err(_) => item.to_owned(),
    }
}

fn row(record: &Record) -> [String; 3] {
    [record.entry.id.short(), text::local(record.entry.memory.time), gist(record)]
}

pub(super) fn table<'a>(
    ui: &mut Ui,
    records: impl IntoIterator<Item = &'a Record>,
) -> io::Result<()> {
    ui.table(["ID", "TIME", "TEXT"], records.into_iter().map(row))
}

/// Says that nothing was found, and where else there is to look.
fn found_none(what: &str, session: &mut Session, ui: &mut Ui) -> Done {
    // With a limit of 0, there may be some after all.
    let left_out = session.take_left_out();
    if left_out > 0 {
        ui.left_out(left_out);
        return Ok(());
    }
    let has_more =
        !ui.json && session.call(Stacks)?.iter().any(|stack| !stack.loaded && stack.memories > 0);
    let mut note = what.to_owned();
    if has_more {
        note += " There are other stacks: see `meshnode stack list`, or use --all-stacks.";
    }
    ui.note(&note);
    Ok(())
}

/// Prints a result of a search, with how its score came about.
fn explain(ui: &mut Ui, hit: &Hit) -> io::Result<()> {
    let Some(why) = &hit.explanation else { return Ok(()) };
    let mut terms = Vec::new();
    for word in &why.words {
        let nearby = if word.own { "" } else { " nearby" };
        terms.push(format!("{:?}{nearby} {:.2}", word.word, word.score));
    }
    for (part, score) in &why.parts {
        terms.push(format!("{part} {score:.2}"));
    }
    ui.say(row(&hit.record).map(|cell| text::cut(&cell, 200)).join("  "))?;
    ui.line(format!("  {DIM}{:.2} from {}{DIM:#}", hit.score, text::inert(&terms.join(" + "))))?;
    for (cause, factor) in &why.boosts {
        ui.line(format!("  {DIM}× {factor}, since {cause}{DIM:#}"))?;
    }
    Ok(())
}

pub(super) fn search(input: Search, session: &mut Session, ui: &mut Ui) -> Done {
    let explains = input.explain;
    let hits = session.call(input)?;
    ui.result(&hits, |ui, hits| {
        if explains {
            hits.iter().try_for_each(|hit| explain(ui, hit))
        } else {
            table(ui, hits.iter().map(|hit| &hit.record))
        }
    })?;
    if hits.is_empty() { found_none("No memory matches.", session, ui) } else { Ok(()) }
}

pub(super) fn list(input: List, session: &mut Session, ui: &mut Ui) -> Done {
    let if_none = why_list_is_empty(&input, session.caller().context.as_deref());
    let records = session.call(input)?;
    ui.result(&records, |ui, records| table(ui, records))?;
    if records.is_empty() { found_none(&if_none, session, ui) } else { Ok(()) }
}

/// What to say if `list` gives nothing in the privacy `context`.
fn why_list_is_empty(list: &List, context: Option<&str>) -> String {
    if list.forgotten {
        return "No memory is forgotten.".to_owned();
    }
    let besides_kinds = Which { kinds: Vec::new(), ..list.which.clone() };
    if besides_kinds != Which::default() || list.at.is_some() {
        return "No memory matches.".to_owned();
    }
    if let Some(context) = context {
        return format!("There are none that are granted to the context {context:?}.");
    }
    match list.which.kinds.as_slice() {
        [] => "There are no memories yet.".to_owned(),
        [kind] => format!(
            "There are no {}. `meshnode {kind} --help` shows how to save one.",
            kind.plural()
        ),
        _ => "No memory matches.".to_owned(),
    }
}

/// Everything about a memory but its text, each under a label. A list of sentences takes a line
/// for each, and only the first has the label.
pub(super) fn particulars(record: &Record) -> Vec<(String, String)> {
    let memory = &record.entry.memory;
    let mut all = Vec::new();
    let mut add = |label: &str, value: String| {
        if !value.is_empty() {
            all.push((label.to_owned(), value));
        }
    };
    add("Id", record.entry.id.to_string());
    add("Kind", format!("{}, {}-term, in stack {}", memory.kind, record.tier.name(), record.stack));
    add("Agent", record.agent.clone().unwrap_or_default());
    add("Time", text::local(memory.time));
    let earlier: Vec<_> = memory.restated.iter().rev().map(|time| text::local(*time)).collect();
    add("Said before", earlier.join(", "));

    for (&field, value) in &memory.fields {
        if matches!(field, Field::Text | Field::Confidence | Field::Position) {
            continue;
        }
        let mut label = field.name().replace('_', " ");
        label[..1].make_ascii_uppercase();
        for line in lines_of(record, field, value) {
            add(&mem::take(&mut label), line);
        }
    }

    if memory.kind == Kind::Belief || memory.has(Field::Confidence) {
        add("Confidence", confidence(record));
    }
    if record.strength < FULL_STRENGTH {
        add("Strength", format!("{:.2}", record.strength));
    }
    if !memory.rivals.is_empty() {
        add("Conflict", as_called("two devices changed it at once; see `meshnode conflicts`"));
    }
    all
}

/// The lines that show the `value` of one `field` of `record`.
fn lines_of(record: &Record, field: Field, value: &Value) -> Vec<String> {
    match field {
        Field::Scores => value.texts().iter().map(|item| score(item)).collect(),
        Field::Forgotten => {
            let id = record.entry.id.short();
            vec![as_called(&format!("yes; `meshnode recover {id}` brings it back"))]
        }
        _ if matches!(field.shape(), Shape::Steps | Shape::Sentences) => value.texts().to_vec(),
        _ => vec![spell(field, value)],
    }
}

/// A memory's confidence now, and what it was said to be if it has decayed since.
fn confidence(record: &Record) -> String {
    let stated = record.entry.memory.fraction(Field::Confidence);
    if stated - record.confidence >= LEAST_SHOWN_CHANGE {
        format!("{:.2}, down from {stated:.2}", record.confidence)
    } else {
        format!("{:.2}", record.confidence)
    }
}

/// Prints a memory in full. `read_only` is why it cannot be changed, if it cannot.
pub(super) fn print(ui: &mut Ui, record: &Record, read_only: Option<&str>) -> io::Result<()> {
    ui.block(record.entry.memory.text())?;
    ui.line("")?;
    let particulars = particulars(record);
    let mut fields: Vec<_> =
        particulars.iter().map(|(label, value)| (label.as_str(), value.clone())).collect();
    if let Some(why) = read_only {
        fields.push(("Read-only", why.to_owned()));
    }
    ui.fields(&fields)
}

pub(super) fn show(input: Show, session: &mut Session, ui: &mut Ui) -> Done {
    ui.result(&session.call(input)?, |ui, shown| print(ui, &shown.record, shown.read_only))
}
