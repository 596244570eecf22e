//! Fields that devices set to different values while apart.

use meshnode_proto::{DeviceId, EntityId, EventId, Time, cbor};
use meshnode_store::Rule;

use crate::{
    Entry, Field, Filter, Reader, Result, Value, Written,
    index::Mark,
    model::rules::{Change, Create, Declare},
};

/// One field of one memory.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Conflict {
    /// The memory.
    pub id: EntityId,
    /// The field.
    pub field: Field,
    /// The value that won for now, and then the others.
    pub versions: Vec<Version>,
}

/// One side of a [`Conflict`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Version {
    /// From 1, across all of the memory's conflicts.
    pub number: usize,
    /// The value.
    pub value: Written,
    /// The last event that wrote it, with its author and claimed time.
    pub written: Option<(EventId, DeviceId, Time)>,
}

impl Reader<'_> {
    /// The conflicts of one memory.
    pub(crate) fn conflicts_of(&self, entry: &Entry) -> Result<Vec<Conflict>> {
        let (mut conflicts, mut number) = (Vec::<Conflict>::new(), 0);
        let mut rivals = entry.memory.rivals.clone();
        if !rivals.is_empty() {
            rivals.extend(self.overflowed_rivals(entry)?);
        }
        rivals.sort_by_key(|rival| rival.0);
        for rivals in rivals.chunk_by(|a, b| a.0 == b.0) {
            let field = rivals[0].0;
            let versions =
                [entry.memory.present(field)].into_iter().chain(rivals.to_vec()).map(|value| {
                    number += 1;
                    Version { number, value, written: None }
                });
            conflicts.push(Conflict { id: entry.id, field, versions: versions.collect() });
        }
        self.steps(entry.id, |step| {
            let Some(body) = step.body.filter(|_| !step.void) else { return };
            let set = match step.header.rule.as_str() {
                Change::NAME => cbor::decode::<Change>(&body.payload).unwrap_or_default().set,
                Create::NAME | Declare::NAME => {
                    let fields = cbor::decode::<Create>(&body.payload)
                        .into_iter()
                        .flat_map(|made| made.0.fields);
                    fields.map(|(field, value)| (field, Some(value))).collect()
                }
                _ => return,
            };
            for version in conflicts.iter_mut().flat_map(|conflict| &mut conflict.versions) {
                if set.get(&version.value.0) == Some(&version.value.1) {
                    version.written = Some((step.id, step.header.author, step.header.time));
                }
            }
        })?;
        if entry.memory.has(Field::Forgotten)
            && let Some([forgetting, change]) = self.disputed_forgetting(entry.row)?
        {
            let sides = [(Some(Value::SET), forgetting), (None, change)];
            let versions = sides.into_iter().map(|(value, event)| {
                number += 1;
                Version { number, value: Written(Field::Forgotten, value, 0), written: Some(event) }
            });
            conflicts.push(Conflict {
                id: entry.id,
                field: Field::Forgotten,
                versions: versions.collect(),
            });
        }
        Ok(conflicts)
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
