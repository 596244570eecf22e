//! Looking over the structure of the memory. A report names ids, and copies no text.

use std::collections::BTreeMap;

use meshnode_proto::EntityId;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Author, Changed, Field, Filter, Kind, Reader, Result, Value, Values,
    index::{
        Mark,
        card::{days, last_used},
    },
};

/// The most ids that a finding names.
const NAMED: usize = 10;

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

/// What there is to find in the memory in view.
pub fn examine(reader: &Reader) -> Result<Vec<Finding>> {
    let worth_reading = |card: crate::index::Card| {
        card.is_current() && (Kind::CONCLUSIONS.contains(&card.kind()) || card.is(Mark::InConflict))
    };
    let (mut findings, mut shaken) = (Vec::<Finding>::new(), BTreeMap::new());
    for entry in reader.newest_where(&Filter::default(), usize::MAX, worth_reading)? {
        let (memory, is_conclusion) =
            (&entry.memory, Kind::CONCLUSIONS.contains(&entry.memory.kind));
        let is_active_goal = memory.kind == Kind::Goal
            && memory.word(Field::Status).is_none_or(|status| status == "active");
        let idle = days(
            last_used(memory.last_said(), memory.moment(Field::Opened), reader.now),
            reader.now,
        );
        let problems = [
            (reader.is_shaken(&entry, &mut shaken)?, "resting on something forgotten or gone"),
            (is_conclusion && reader.is_orphan(&entry)?, "with no source or evidence"),
            (memory.has(Field::Contradictions), "contradicted, and not revised"),
            (
                memory.kind == Kind::Belief && memory.confidence(reader.now) < 0.5,
                "beliefs under 0.5",
            ),
            (is_active_goal && idle > 90.0, "active goals not opened for 90 days"),
            (!memory.rivals.is_empty(), "changed on two devices at once"),
        ];
        for (_, problem) in problems.into_iter().filter(|(is_so, _)| *is_so) {
            match findings.iter_mut().find(|finding| finding.problem == problem) {
                Some(finding) => {
                    finding.count += 1;
                    finding.ids.extend((finding.count <= NAMED).then_some(entry.id));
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
            format!(
                "{count} {problem}: {}",
                Vec::from_iter(ids.iter().map(EntityId::short)).join(", ")
            )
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
