use meshnode_operations::ops::{Anxiety, Diagnose, Measured};
use meshnode_proto::EntityId;
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, help, ui::BOLD};

pub(super) fn anxiety(input: Anxiety, session: &mut Session, ui: &mut Ui) -> Done {
    ui.result(&session.call(input)?, |ui, Measured { anxiety, checkpoint }| {
        ui.line(format!(
            "{BOLD}{} of 100: {}{BOLD:#}\n",
            anxiety.score,
            format!("{:?}", anxiety.level).to_lowercase()
        ))?;
        let rows = anxiety.parts.iter().map(|part| {
            [
                part.name.to_owned(),
                part.score.to_string(),
                format!("{:.0}%", 100.0 * part.weight),
                part.detail.clone(),
            ]
        });
        ui.table(["PART", "SCORE", "WEIGHT", "FROM"], rows)?;
        let mut worst = Vec::from_iter(anxiety.parts.iter().filter(|part| part.advice.is_some()));
        worst.sort_by_key(|part| -(f64::from(part.score) * part.weight) as i64);
        if !worst.is_empty() {
            ui.line("\nTo lower it:")?;
        }
        ui.fields(&Vec::from_iter(worst.iter().map(|part| {
            (part.name, part.advice.unwrap_or_default().replacen("meshnode", help::program(), 1))
        })))?;
        checkpoint
            .iter()
            .try_for_each(|id| ui.line(format!("\nThe emergency checkpoint is {}.", id.short())))
    })
}

pub(super) fn diagnose(input: Diagnose, session: &mut Session, ui: &mut Ui) -> Done {
    ui.result(&session.call(input)?, |ui, report| {
        let rows = report.findings.iter().map(|finding| {
            [
                finding.count.to_string(),
                finding.problem.to_owned(),
                Vec::from_iter(finding.ids.iter().map(EntityId::short)).join(" "),
            ]
        });
        ui.table(["COUNT", "FINDING", "NEWEST"], rows)?;
        let nothing = if report.findings.is_empty() { "Nothing needs a look. " } else { "" };
        ui.say(format!("{nothing}The report is saved as {}.", report.saved.id.short()))
    })
}
