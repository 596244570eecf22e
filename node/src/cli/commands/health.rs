//! `anxiety` and `diagnostic run`: how much attention the memory needs.

use std::{cmp::Reverse, io};

use meshnode_operations::ops::{Anxiety, Diagnose, Measured};
use meshnode_proto::EntityId;
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, help, ui::BOLD};

pub(super) fn anxiety(input: Anxiety, session: &mut Session, ui: &mut Ui) -> Done {
    let measured = session.call(input)?;
    ui.result(&measured, print_anxiety)
}

fn print_anxiety(ui: &mut Ui, Measured { anxiety, checkpoint }: &Measured) -> io::Result<()> {
    let level = format!("{:?}", anxiety.level).to_lowercase();
    ui.line(format!("{BOLD}{} of 100: {level}{BOLD:#}\n", anxiety.score))?;
    let rows = anxiety.parts.iter().map(|part| {
        let weight = format!("{:.0}%", 100.0 * part.weight);
        [part.name.to_owned(), part.score.to_string(), weight, part.detail.clone()]
    });
    ui.table(["PART", "SCORE", "WEIGHT", "FROM"], rows)?;

    let mut worst_first: Vec<_> = anxiety.parts.iter().collect();
    worst_first.sort_by_key(|part| Reverse((f64::from(part.score) * part.weight) as i64));
    let mut remedies = Vec::new();
    for part in worst_first {
        if let Some(advice) = part.advice {
            remedies.push((part.name, advice.replacen("meshnode", help::program(), 1)));
        }
    }
    if !remedies.is_empty() {
        ui.line("\nTo lower it:")?;
    }
    ui.fields(&remedies)?;

    if let Some(id) = checkpoint {
        ui.line(format!("\nThe emergency checkpoint is {}.", id.short()))?;
    }
    Ok(())
}

pub(super) fn diagnose(input: Diagnose, session: &mut Session, ui: &mut Ui) -> Done {
    let report = session.call(input)?;
    ui.result(&report, |ui, report| {
        let rows = report.findings.iter().map(|finding| {
            let ids: Vec<_> = finding.ids.iter().map(EntityId::short).collect();
            [finding.count.to_string(), finding.problem.to_owned(), ids.join(" ")]
        });
        ui.table(["COUNT", "FINDING", "NEWEST"], rows)?;
        let nothing = if report.findings.is_empty() { "Nothing needs a look. " } else { "" };
        ui.say(format!("{nothing}The report is saved as {}.", report.saved.id.short()))
    })
}
