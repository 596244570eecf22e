//! `why`, `orphans` and `link`: where memories came from.

use std::io;

use meshnode_memory::{Field, Link};
use meshnode_operations::ops::{Edit, Lineage, LineageStep, Orphans, Why};
use meshnode_proto::IdPrefix;
use meshnode_session::Session;

use super::{Done, memories, reading::gist};
use crate::cli::{
    Ui, text,
    ui::{BOLD, DIM, ID},
};

/// The columns that a short id takes, with the space after it.
const ID_COLUMNS: usize = 13;
/// The fewest characters of a memory that are shown, however narrow the terminal is.
const MIN_GIST: usize = 20;
/// How many characters of a memory are shown where there is no terminal.
const PIPED_GIST: usize = 200;

/// Draws `step` after `branch`, and what is beyond it after `indent`.
fn draw(ui: &mut Ui, step: &LineageStep, branch: &str, indent: &str) -> io::Result<()> {
    let link = match step.link {
        Some(Link::Evidence) => "as evidence: ",
        Some(Link::Contradiction) => "against it: ",
        _ => "",
    };
    let warnings = warnings(step);
    let taken = branch.chars().count() + link.len() + ID_COLUMNS + warnings.len();
    let room = ui.width.map_or(PIPED_GIST, |width| width.saturating_sub(taken).max(MIN_GIST));
    let gist = step.memory.as_ref().map_or("is erased, or has not arrived".to_owned(), gist);
    let gist = text::cut(&text::inert(&gist), room);
    let id = step.id.short();
    ui.line(format!("{branch}{link}{ID}{id}{ID:#} {BOLD}{warnings}{BOLD:#}{gist}"))?;

    let stem = if step.beyond.is_empty() { " " } else { "│" };
    ui.line(format!("{indent}{stem} {DIM}{}{DIM:#}", text::inert(&provenance(step))))?;
    draw_all(ui, &step.beyond, indent)
}

fn draw_all(ui: &mut Ui, steps: &[LineageStep], indent: &str) -> io::Result<()> {
    for (index, step) in steps.iter().enumerate() {
        let is_last = index + 1 == steps.len();
        let branch = if is_last { "└─ " } else { "├─ " };
        let stem = if is_last { "   " } else { "│  " };
        draw(ui, step, &format!("{indent}{branch}"), &format!("{indent}{stem}"))?;
    }
    Ok(())
}

/// The reasons not to rely on the memory of `step`, each with a space after it.
fn warnings(step: &LineageStep) -> String {
    let mut warnings = String::new();
    if step.memory.as_ref().is_some_and(|record| record.entry.memory.has(Field::Forgotten)) {
        warnings += "(FORGOTTEN) ";
    }
    if step.rests_on_forgotten {
        warnings += "(RESTS ON SOMETHING FORGOTTEN OR GONE) ";
    }
    warnings
}

/// Where, when and how the memory of `step` was written.
fn provenance(step: &LineageStep) -> String {
    let mut parts = Vec::new();
    match (&step.device, &step.written_by) {
        (Some(device), Some(front)) => parts.push(format!("on {device} by {front}")),
        (Some(device), None) => parts.push(format!("on {device}")),
        (None, _) => {}
    }
    if let Some(time) = step.written {
        parts.push(text::local(time));
    }
    if let Some(record) = &step.memory {
        if let Some(how) = record.entry.memory.word(Field::SourceType) {
            parts.push(how.replace('_', " "));
        }
        if let Some(source) = record.entry.memory.word(Field::Source) {
            parts.push(format!("from {}", text::cut(source, 60)));
        }
    }
    if step.cut {
        parts.push(format!("{} more not drawn here", step.left_out));
    }
    parts.join(", ")
}

pub(super) fn why(input: Why, session: &mut Session, ui: &mut Ui) -> Done {
    let lineage = session.call(input)?;
    ui.result(&lineage, |ui, lineage| {
        draw(ui, &lineage.root, "", "")?;
        if !lineage.dependants.is_empty() {
            ui.line(format!("\n{BOLD}What rests on it{BOLD:#}"))?;
            draw_all(ui, &lineage.dependants, "")?;
        }
        print_confidence(ui, lineage)
    })
}

/// Prints how the memory's confidence has changed, if it has.
fn print_confidence(ui: &mut Ui, lineage: &Lineage) -> io::Result<()> {
    let before_import = match &lineage.root.memory {
        Some(record) => record.entry.memory.items(Field::EarlierConfidence),
        None => &[],
    };
    if before_import.len() + lineage.confidence_history.len() <= 1 {
        return Ok(());
    }
    ui.line(format!("\n{BOLD}Its confidence{BOLD:#}"))?;
    for change in before_import {
        ui.say(change)?;
    }
    for change in &lineage.confidence_history {
        let confidence = change.confidence.unwrap_or_default();
        let time = text::local(change.time);
        let summary = text::cut(&change.summary, 80);
        ui.say(format!("{confidence:.3}  {time}  {}  {summary}", change.device))?;
    }
    Ok(())
}

pub(super) fn orphans(input: Orphans, session: &mut Session, ui: &mut Ui) -> Done {
    ui.result(&session.call(input)?, |ui, orphans| {
        let rows = orphans.iter().map(|orphan| {
            let likely = orphan.likely_source.as_ref().map(|source| source.entry.id.short());
            [orphan.record.entry.id.short(), text::or_dash(likely), gist(&orphan.record)]
        });
        ui.table(["ID", "LIKELY SOURCE", "TEXT"], rows)?;
        ui.note(if orphans.is_empty() {
            "There are no orphans."
        } else {
            "`meshnode link ID --from SOURCE` gives one a source."
        });
        Ok(())
    })
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("links").required(true).multiple(true))]
pub struct LinkArgs {
    /// The memory's id, or its first digits
    id: IdPrefix,
    /// A memory that it was made from; may be repeated
    #[arg(long, value_name = "ID", group = "links")]
    from: Vec<IdPrefix>,
    /// A memory that supports it; may be repeated
    #[arg(long, value_name = "ID", group = "links")]
    evidence: Vec<IdPrefix>,
}

pub(super) fn link(
    LinkArgs { id, from, evidence }: LinkArgs,
    session: &mut Session,
    ui: &mut Ui,
) -> Done {
    let links = [
        (Field::DerivedFrom, Field::DerivedFrom.links(&from)),
        (Field::Evidence, Field::Evidence.links(&evidence)),
    ];
    let linked = session.call(Edit::setting(id, links))?;
    memories::changed(ui, &linked, "Linked ID.", "ID was already linked so.")
}
