use meshnode_memory::{Kind, ORIGINAL_DAYS};
use meshnode_operations::ops::{Export, Import};
use meshnode_session::{Session, When};

use super::Done;
use crate::cli::{
    Failure, Ui,
    text::{self, count, number},
};

/// More skipped lines than this are listed only in JSON.
const SHOWN_SKIPS: usize = 20;

pub(super) fn import(input: Import, session: &mut Session, ui: &mut Ui) -> Done {
    let verb = if input.dry_run { "Would import" } else { "Imported" };
    let report = session.call(input)?;
    ui.result(&report, |ui, report| {
        let new = Vec::from_iter(report.also.iter().map(|(what, &n)| count(n, what))).join(", ");
        if report.also.contains_key("job") {
            let (unchanged, skipped) = (number(report.unchanged), number(report.skipped.len() as u64));
            ui.say(format!("{verb} {new}: {unchanged} already here, {skipped} skipped."))?;
            if report.also["job"] == 0 {
                return Ok(());
            }
            return ui.advise("Imported jobs are paused. Turn each off where it came from, and then run `meshnode job approve NAME` and `meshnode job resume NAME`.");
        }
        let (imported, unchanged) = (count(report.imported, "memory"), number(report.unchanged));
        let updated = if report.updated > 0 {
            format!("{} updated, ", number(report.updated))
        } else {
            String::new()
        };
        ui.say(format!(
            "{verb} {imported}: {updated}{unchanged} already here, {} skipped.",
            number(report.skipped.len() as u64)
        ))?;
        let kinds = report.kinds.iter().map(|(kind, &n)| {
            format!("{} {}", number(n), if n == 1 { kind.name() } else { kind.plural() })
        });
        let is_mixed = report.kinds.keys().any(|&kind| kind != Kind::Note);
        ui.fields(&[
            ("Kinds", Vec::from_iter(kinds.filter(|_| is_mixed)).join(", ")),
            ("Stacks", Vec::from_iter(report.stacks.iter().map(String::as_str)).join(", ")),
            ("Agents", Vec::from_iter(report.agents.iter().map(String::as_str)).join(", ")),
            ("Also new", new),
        ])
    })?;
    if report.masked > 0 {
        ui.warn(&format!(
            "what looked like a credential was masked in {}; --unmasked would keep it",
            count(report.masked, "record")
        ));
    }
    if !report.originals_kept.is_empty() {
        let shown = report.originals_kept.iter().take(SHOWN_SKIPS).map(|id| id.short());
        let mut ids = Vec::from_iter(shown).join(", ");
        if report.originals_kept.len() > SHOWN_SKIPS {
            let more = report.originals_kept.len() - SHOWN_SKIPS;
            ids += &format!(" and {more} more, which --json lists");
        }
        ui.warn(&format!(
            "some of that may be no secret; for {ORIGINAL_DAYS} days, `meshnode unmask ID` on this device gives the original of {ids}"
        ));
    }
    report.not_carried.iter().for_each(|what| ui.warn(&format!("not carried over: {what}")));
    if report == Default::default() {
        ui.warn("the file holds no records");
    }
    if !report.ignored_fields.is_empty() {
        let names = Vec::from_iter(report.ignored_fields.iter().map(String::as_str)).join(", ");
        ui.warn(&format!("these fields are not part of the format, and are left out: {names}"));
    }
    for skipped in report.skipped.iter().take(SHOWN_SKIPS) {
        ui.warn(&format!("{} was skipped: {}", skipped.place, skipped.reason));
    }
    if report.skipped.len() > SHOWN_SKIPS {
        ui.warn(&format!("{} more were skipped", report.skipped.len() - SHOWN_SKIPS));
    }
    match report.skipped.len() {
        0 => Ok(()),
        skipped => Err(Failure::new(
            format!("{} could not be imported", count(skipped as u64, "record")),
            "correct the file and import it again; nothing is doubled, and --json lists every skipped line",
        )),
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
