//! Looking over the structure of the memory. A report names ids, and copies no text.

use std::collections::BTreeMap;

use meshnode_proto::EntityId;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Author, Changed, Field, Filter, Kind, Reader, Result, Value, Values,
    index::{
        Card, Mark,
        card::{days, last_used},
    },
};

/// The most ids that a finding names.
const MAX_IDS: usize = 10;
/// An active goal is reported once it has not been opened for this many days.
const IDLE_GOAL_DAYS: f64 = 90.0;

/// Some memories that need a look.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Finding {
    /// What is the matter with them.
    pub problem: &'static str,
    /// How many there are.
    pub count: usize,
    /// The newest few.
    pub ids: Vec<EntityId>,
}

/// Finds the conclusions and conflicts in view that need a look, grouped by problem.
pub fn examine(reader: &Reader) -> Result<Vec<Finding>> {
    let worth_reading = |card: Card| {
        card.is_current() && (Kind::CONCLUSIONS.contains(&card.kind()) || card.is(Mark::InConflict))
    };
    let mut findings = Vec::<Finding>::new();
    // Remembers the answers of `is_shaken`, since many memories rest on the same ones.
    let mut shaken = BTreeMap::new();
    for entry in reader.newest_where(&Filter::default(), usize::MAX, worth_reading)? {
        let memory = &entry.memory;
        let is_conclusion = Kind::CONCLUSIONS.contains(&memory.kind);
        let is_active_goal = memory.kind == Kind::Goal
            && memory.word(Field::Status).is_none_or(|status| status == "active");
        let last_use = last_used(memory.last_said(), memory.moment(Field::Opened), reader.now);
        let idle_days = days(last_use, reader.now);
        let problems = [
            (reader.is_shaken(&entry, &mut shaken)?, "resting on something forgotten or gone"),
            (is_conclusion && reader.is_orphan(&entry)?, "with no source or evidence"),
            (memory.has(Field::Contradictions), "contradicted, and not revised"),
            (
                memory.kind == Kind::Belief && memory.confidence(reader.now) < 0.5,
                "beliefs under 0.5",
            ),
            (is_active_goal && idle_days > IDLE_GOAL_DAYS, "active goals not opened for 90 days"),
            (!memory.rivals.is_empty(), "changed on two devices at once"),
        ];
        for (_, problem) in problems.into_iter().filter(|(applies, _)| *applies) {
            match findings.iter_mut().find(|finding| finding.problem == problem) {
                Some(finding) => {
                    finding.count += 1;
                    if finding.count <= MAX_IDS {
                        finding.ids.push(entry.id);
                    }
                }
                None => findings.push(Finding { problem, count: 1, ids: vec![entry.id] }),
            }
        }
    }
    Ok(findings)
}

impl Author<'_, '_> {
    /// Examines the memory, and saves the report with these further `values`.
    pub fn diagnose(&mut self, mut values: Values) -> Result<(Changed, Vec<Finding>)> {
        let findings = examine(&self.reader())?;
        let lines = findings.iter().map(|Finding { problem, count, ids }| {
            let ids: Vec<_> = ids.iter().map(EntityId::short).collect();
            format!("{count} {problem}: {}", ids.join(", "))
        });
        values.insert(Field::Findings, Field::Findings.list(lines));
        values.insert(
            Field::Text,
            Value::Text(format!("Structural check. Findings: {}", findings.len())),
        );
        values.insert(Field::SourceType, "observation".into());
        Ok((self.add(Kind::Diagnostic, values)?, findings))
    }
}
