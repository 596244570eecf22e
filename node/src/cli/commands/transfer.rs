//! `import` and `export`.

use std::io;

use meshnode_memory::{Kind, ORIGINAL_DAYS, import::Report};
use meshnode_operations::ops::{Export, Import};
use meshnode_session::{Session, When};

use super::Done;
use crate::cli::{
    Failure, Ui,
    text::{self, count, number},
};

/// More skipped lines or masked memories than this are listed only in JSON.
const MAX_LISTED: usize = 20;

pub(super) fn import(input: Import, session: &mut Session, ui: &mut Ui) -> Done {
    let verb = if input.dry_run { "Would import" } else { "Imported" };
    let report = session.call(input)?;
    ui.result(&report, |ui, report| match report.also.get("job") {
        Some(&jobs) => print_jobs(ui, report, verb, jobs),
        None => print_memories(ui, report, verb),
    })?;
    warn_of_masking(ui, &report);
    warn_of_losses(ui, &report);
    if report.skipped.is_empty() {
        return Ok(());
    }
    Err(Failure::new(
        format!("{} could not be imported", count(report.skipped.len() as u64, "record")),
        "correct the file and import it again; nothing is doubled, and --json lists every skipped line",
    ))
}

/// Reports on a file of jobs, of which so many were `new`.
fn print_jobs(ui: &mut Ui, report: &Report, verb: &str, new: u64) -> io::Result<()> {
    ui.say(format!("{verb} {}: {}.", besides_memories(report), not_imported(report)))?;
    if new == 0 {
        return Ok(());
    }
    ui.advise(
        "Imported jobs are paused. Turn each off where it came from, and then run \
         `meshnode job approve NAME` and `meshnode job resume NAME`.",
    )
}

fn print_memories(ui: &mut Ui, report: &Report, verb: &str) -> io::Result<()> {
    let imported = count(report.imported, "memory");
    let updated = match report.updated {
        0 => String::new(),
        updated => format!("{} updated, ", number(updated)),
    };
    ui.say(format!("{verb} {imported}: {updated}{}.", not_imported(report)))?;
    ui.fields(&[
        ("Kinds", kinds(report)),
        ("Stacks", listed(&report.stacks)),
        ("Agents", listed(&report.agents)),
        ("Also new", besides_memories(report)),
    ])
}

fn not_imported(report: &Report) -> String {
    let skipped = number(report.skipped.len() as u64);
    format!("{} already here, {skipped} skipped", number(report.unchanged))
}

/// How many memories of each kind were imported, unless all are notes.
fn kinds(report: &Report) -> String {
    if report.kinds.keys().all(|&kind| kind == Kind::Note) {
        return String::new();
    }
    listed(report.kinds.iter().map(|(kind, &imported)| {
        let noun = if imported == 1 { kind.name() } else { kind.plural() };
        format!("{} {noun}", number(imported))
    }))
}

/// How many other things were imported, such as jobs.
fn besides_memories(report: &Report) -> String {
    listed(report.also.iter().map(|(noun, &imported)| count(imported, noun)))
}

/// `items` with commas between.
fn listed(items: impl IntoIterator<Item = impl Into<String>>) -> String {
    let items: Vec<String> = items.into_iter().map(Into::into).collect();
    items.join(", ")
}

fn warn_of_masking(ui: &mut Ui, report: &Report) {
    if report.masked > 0 {
        let records = count(report.masked, "record");
        ui.warn(&format!(
            "what looked like a credential was masked in {records}; --unmasked would keep it"
        ));
    }
    if !report.originals_kept.is_empty() {
        let mut ids = listed(report.originals_kept.iter().take(MAX_LISTED).map(|id| id.short()));
        if report.originals_kept.len() > MAX_LISTED {
            let more = report.originals_kept.len() - MAX_LISTED;
            ids += &format!(" and {more} more, which --json lists");
        }
        ui.warn(&format!(
            "some of that may be no secret; for {ORIGINAL_DAYS} days, \
             `meshnode unmask ID` on this device gives the original of {ids}"
        ));
    }
}

/// Warns of whatever the file had that was not imported.
fn warn_of_losses(ui: &mut Ui, report: &Report) {
    for what in &report.not_carried {
        ui.warn(&format!("not carried over: {what}"));
    }
    if *report == Report::default() {
        ui.warn("the file holds no records");
    }
    if !report.ignored_fields.is_empty() {
        let names = listed(&report.ignored_fields);
        ui.warn(&format!("these fields are not part of the format, and are left out: {names}"));
    }
    for skipped in report.skipped.iter().take(MAX_LISTED) {
        ui.warn(&format!("{} was skipped: {}", skipped.place, skipped.reason));
    }
    if report.skipped.len() > MAX_LISTED {
        ui.warn(&format!("{} more were skipped", report.skipped.len() - MAX_LISTED));
    }
}

#[derive(clap::Args)]
pub struct ExportArgs {
    /// Export the memory as it was then
    #[arg(long, value_name = "TIME|HASH")]
    at: Option<When>,
}

pub(super) fn export(args: ExportArgs, session: &mut Session, ui: &mut Ui) -> Done {
    Ok(session.call(Export { at: args.at, sink: &mut |line| ui.line(text::inert_json(line)) })?)
}
