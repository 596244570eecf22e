//! Fields that devices set to different values while apart.

use std::collections::BTreeMap;

use meshnode_proto::{DeviceId, EntityId, EventId, Rule, Time, cbor};

use crate::{
    Entry, Field, Filter, Reader, Result, Value, Written,
    index::Mark,
    model::rules::{Change, Create, Declare},
};

/// A field of a memory that has several concurrent values.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Conflict {
    /// The memory.
    pub id: EntityId,
    /// The field.
    pub field: Field,
    /// The value that won for now, and then the values that lost.
    pub versions: Vec<Version>,
}

/// One side of a [`Conflict`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Version {
    /// Its number, counted from 1 across all of the memory's conflicts.
    pub number: usize,
    /// The value.
    pub value: Written,
    /// The last event that wrote it, with its author and claimed time.
    pub written: Option<(EventId, DeviceId, Time)>,
}

/// The fields that an event sets or clears, if it is of a rule that does so.
fn values_set_by(rule: &str, payload: &[u8]) -> Option<BTreeMap<Field, Option<Value>>> {
    match rule {
        Change::NAME => Some(cbor::decode::<Change>(payload).ok()?.set),
        Create::NAME | Declare::NAME => {
            let Create(memory) = cbor::decode(payload).ok()?;
            Some(memory.fields.into_iter().map(|(field, value)| (field, Some(value))).collect())
        }
        _ => None,
    }
}

impl Reader<'_> {
    /// The conflicts of one memory.
    pub(crate) fn conflicts_of(&self, entry: &Entry) -> Result<Vec<Conflict>> {
        let mut rivals = entry.memory.rivals.clone();
        if !rivals.is_empty() {
            rivals.extend(self.overflowed_rivals(entry)?);
        }
        rivals.sort_by_key(Written::field);

        let mut number = 0;
        let mut next_version = |value, written| {
            number += 1;
            Version { number, value, written }
        };
        let mut conflicts = Vec::new();
        for rivals in rivals.chunk_by(|a, b| a.field() == b.field()) {
            let field = rivals[0].field();
            let mut versions = vec![next_version(entry.memory.present(field), None)];
            for rival in rivals {
                versions.push(next_version(rival.clone(), None));
            }
            conflicts.push(Conflict { id: entry.id, field, versions });
        }
        self.find_writers(entry.id, &mut conflicts)?;

        if entry.memory.has(Field::Forgotten)
            && let Some(dispute) = self.disputed_forgetting(entry.row)?
        {
            let field = Field::Forgotten;
            let forgotten =
                next_version(Written(field, Some(Value::SET), 0), Some(dispute.forgetting));
            let kept = next_version(Written(field, None, 0), Some(dispute.change));
            conflicts.push(Conflict { id: entry.id, field, versions: vec![forgotten, kept] });
        }
        Ok(conflicts)
    }

    /// Gives each version in `conflicts` the last event of the memory `id` that wrote its value.
    fn find_writers(&self, id: EntityId, conflicts: &mut [Conflict]) -> Result<()> {
        self.steps(id, |step| {
            let Some(body) = step.body.filter(|_| !step.void) else { return };
            let Some(set) = values_set_by(&step.header.rule, &body.payload) else { return };
            for version in conflicts.iter_mut().flat_map(|conflict| &mut conflict.versions) {
                let Written(field, value, _) = &version.value;
                if set.get(field) == Some(value) {
                    version.written = Some((step.id, step.header.author, step.header.time));
                }
            }
        })
    }

    /// The memories that are in conflict, oldest first. A forgotten one is only if another device
    /// changed it meanwhile.
    pub fn in_conflict(&self) -> Result<Vec<Entry>> {
        let mut candidates = Vec::new();
        self.select(&Filter::default(), |card| {
            if card.is(Mark::InConflict) || card.is(Mark::Forgotten) {
                candidates.push((card.age(), card.is(Mark::Forgotten)));
            }
        })?;
        candidates.sort();
        let mut entries = Vec::new();
        for ((.., row), is_forgotten) in candidates {
            if !is_forgotten || self.disputed_forgetting(row)?.is_some() {
                entries.extend(self.at(row)?);
            }
        }
        Ok(entries)
    }

    /// The unsettled conflicts, oldest first.
    pub fn conflicts(&self) -> Result<Vec<Conflict>> {
        let mut conflicts = Vec::new();
        for entry in self.in_conflict()? {
            conflicts.extend(self.conflicts_of(&entry)?);
        }
        Ok(conflicts)
    }
}
