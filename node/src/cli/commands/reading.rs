//! The commands that find and show memories.

use std::io;

use meshnode_memory::{Field, Kind, Record, Shape, Value, search::Hit};
use meshnode_operations::ops::{List, Search, Show, Stacks, Which};
use meshnode_proto::Time;
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, help::as_called, text, ui::DIM};

/// A memory on one line: its kind unless it is a note, its text, and what its kind is read for.
pub(super) fn gist(record: &Record) -> String {
    let (memory, kind) = (&record.entry.memory, record.entry.memory.kind);
    let said = |field| memory.fields.get(&field).map(|value| spell(field, value));
    let aside = match kind {
        _ if memory.has(Field::Superseded) => Some("superseded".to_owned()),
        Kind::Belief => Some(format!("{:.2}", record.confidence)),
        Kind::Episode => said(Field::Result),
        Kind::Goal => said(Field::Status),
        Kind::Drive => said(Field::Intensity),
        Kind::Summary => said(Field::Scale),
        Kind::Narrative => memory.sort().map(str::to_owned),
        Kind::Raw => said(Field::Processed).map(|_| "processed".to_owned()),
        Kind::Epoch => said(Field::End).map(|end| format!("until {end}")),
        Kind::Trust => Some(
            Vec::from_iter(
                record.trust.iter().map(|(domain, score)| format!("{domain} {score:.2}")),
            )
            .join(", "),
        ),
        _ => None,
    };
    let label = match (kind, aside) {
        (Kind::Note, None) => String::new(),
        (_, None) => format!("[{kind}] "),
        (_, Some(aside)) => format!("[{kind}, {aside}] "),
    };
    let mark = if memory.rivals.is_empty() { "" } else { "[in conflict] " };
    let agent = record.agent.as_ref().map(|agent| format!("[{agent}'s] ")).unwrap_or_default();
    agent + mark + &label + &Vec::from_iter(memory.text().split_whitespace()).join(" ")
}

fn spell(field: Field, value: &Value) -> String {
    match (field.shape(), value) {
        (Shape::Time, Value::Number(time)) => text::local(Time(*time)),
        _ => field.spell(value),
    }
}

/// One of a trust assessment's scores, which ends with its time.
fn score(item: &str) -> String {
    let (score, time) = item.rsplit_once(' ').unwrap_or_default();
    meshnode_memory::timestamp::parse(time, &jiff::tz::TimeZone::UTC)
        .map_or(item.to_owned(), |time| format!("{score}, since {}", text::local(time)))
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
    ui.note(&format!(
        "{what}{}",
        if has_more {
            " There are other stacks: see `meshnode stack list`, or use --all-stacks."
        } else {
            ""
        }
    ));
    Ok(())
}

fn explain(ui: &mut Ui, hit: &Hit) -> io::Result<()> {
    let Some(why) = &hit.explanation else { return Ok(()) };
    let words = why.words.iter().map(|word| {
        format!("{:?}{} {:.2}", word.word, if word.own { "" } else { " nearby" }, word.score)
    });
    let parts = Vec::from_iter(
        words.chain(why.parts.iter().map(|(part, score)| format!("{part} {score:.2}"))),
    )
    .join(" + ");
    ui.say(row(&hit.record).map(|cell| text::cut(&cell, 200)).join("  "))?;
    ui.line(format!("  {DIM}{:.2} from {}{DIM:#}", hit.score, text::inert(&parts)))?;
    why.boosts
        .iter()
        .try_for_each(|(cause, factor)| ui.line(format!("  {DIM}× {factor}, since {cause}{DIM:#}")))
}

pub(super) fn search(input: Search, session: &mut Session, ui: &mut Ui) -> Done {
    let (explains, hits) = (input.explain, session.call(input)?);
    ui.result(&hits, |ui, hits| match explains {
        true => hits.iter().try_for_each(|hit| explain(ui, hit)),
        false => table(ui, hits.iter().map(|hit| &hit.record)),
    })?;
    if hits.is_empty() { found_none("No memory matches.", session, ui) } else { Ok(()) }
}

pub(super) fn list(input: List, session: &mut Session, ui: &mut Ui) -> Done {
    let (rest, kinds) =
        (Which { kinds: Vec::new(), ..input.which.clone() }, &input.which.kinds[..]);
    let if_none = match (&session.caller().context, kinds) {
        _ if input.forgotten => "No memory is forgotten.".to_owned(),
        _ if rest != Default::default() || input.at.is_some() => "No memory matches.".to_owned(),
        (Some(context), _) => {
            format!("There are none that are granted to the context {context:?}.")
        }
        (None, []) => "There are no memories yet.".to_owned(),
        (None, [kind]) => format!(
            "There are no {}. `meshnode {kind} --help` shows how to save one.",
            kind.plural()
        ),
        (None, _) => "No memory matches.".to_owned(),
    };
    let records = session.call(input)?;
    ui.result(&records, |ui, records| table(ui, records))?;
    if records.is_empty() { found_none(&if_none, session, ui) } else { Ok(()) }
}

/// Everything about a memory but its text, each under a label. A list of sentences takes a line
/// for each.
pub(super) fn particulars(record: &Record) -> Vec<(String, String)> {
    let (id, memory) = (record.entry.id, &record.entry.memory);
    let when = |applies: bool, value: String| if applies { value } else { String::new() };
    let mut all = vec![
        ("Id".to_owned(), id.to_string()),
        (
            "Kind".to_owned(),
            format!("{}, {}-term, in stack {}", memory.kind, record.tier.name(), record.stack),
        ),
        ("Agent".to_owned(), record.agent.clone().unwrap_or_default()),
        ("Time".to_owned(), text::local(memory.time)),
        (
            "Said before".to_owned(),
            Vec::from_iter(memory.restated.iter().rev().map(|time| text::local(*time))).join(", "),
        ),
    ];
    for (&field, value) in memory
        .fields
        .iter()
        .filter(|(field, _)| ![Field::Text, Field::Confidence, Field::Position].contains(field))
    {
        let mut label = field.name().replace('_', " ");
        label[..1].make_ascii_uppercase();
        let lines = match field.shape() {
            _ if field == Field::Scores => {
                Vec::from_iter(value.texts().iter().map(|item| score(item)))
            }
            Shape::Steps | Shape::Sentences => value.texts().to_vec(),
            _ if field == Field::Forgotten => {
                vec![as_called(&format!("yes; `meshnode recover {}` brings it back", id.short()))]
            }
            _ => vec![spell(field, value)],
        };
        all.extend(lines.into_iter().map(|line| (std::mem::take(&mut label), line)));
    }
    let stated = memory.fraction(Field::Confidence);
    let fallen = when(stated - record.confidence >= 0.005, format!(", down from {stated:.2}"));
    all.extend([
        (
            "Confidence".to_owned(),
            when(
                memory.kind == Kind::Belief || memory.has(Field::Confidence),
                format!("{:.2}{fallen}", record.confidence),
            ),
        ),
        ("Strength".to_owned(), when(record.strength < 0.995, format!("{:.2}", record.strength))),
        (
            "Conflict".to_owned(),
            when(
                !memory.rivals.is_empty(),
                as_called("two devices changed it at once; see `meshnode conflicts`"),
            ),
        ),
    ]);
    all.retain(|(_, value)| !value.is_empty());
    all
}

pub(super) fn print(ui: &mut Ui, record: &Record, read_only: Option<&str>) -> io::Result<()> {
    ui.block(record.entry.memory.text())?;
    ui.line("")?;
    let particulars = particulars(record);
    let labelled = particulars.iter().map(|(label, value)| (label.as_str(), value.clone()));
    ui.fields(&Vec::from_iter(labelled.chain(read_only.map(|why| ("Read-only", why.to_owned())))))
}

pub(super) fn show(input: Show, session: &mut Session, ui: &mut Ui) -> Done {
    ui.result(&session.call(input)?, |ui, shown| print(ui, &shown.record, shown.read_only))
}
