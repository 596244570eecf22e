//! Which of an entity's events had seen which. It tells a later change from a concurrent one.

use std::collections::BTreeSet;

use meshnode_proto::EventId;

use crate::{Result, Row, Step, View};

/// An entity's events with their parents, in fold order, which puts parents first.
#[derive(Debug, Default)]
pub struct Ancestry(Vec<(EventId, Vec<EventId>)>);

impl Ancestry {
    /// Takes in the next step of [`View::history`].
    pub fn push<K>(&mut self, step: &Step<K>) {
        self.0.push((step.id, step.header.parents.clone()));
    }

    /// The events that any of `events` had seen.
    pub fn seen_by(&self, events: &BTreeSet<EventId>) -> BTreeSet<EventId> {
        let mut seen = BTreeSet::new();
        for (id, parents) in self.0.iter().rev() {
            if events.contains(id) || seen.contains(id) {
                seen.extend(parents);
            }
        }
        seen
    }

    /// The events that had seen `event`.
    pub fn after(&self, event: EventId) -> BTreeSet<EventId> {
        let mut later = BTreeSet::new();
        for (id, parents) in &self.0 {
            if parents.iter().any(|parent| *parent == event || later.contains(parent)) {
                later.insert(*id);
            }
        }
        later
    }

    /// Keeps the `writes` of one field that no other write had seen. Several are a conflict.
    pub fn unreplaced<T>(&self, mut writes: Vec<(EventId, T)>) -> Vec<(EventId, T)> {
        let replaced = self.seen_by(&writes.iter().map(|(event, _)| *event).collect());
        writes.retain(|(event, _)| !replaced.contains(event));
        writes
    }
}

impl View<'_> {
    /// Whether the entity at `row` has events of several chains. Otherwise none are concurrent.
    pub fn has_several_authors(&self, row: Row) -> Result<bool> {
        let sql = "SELECT 1 FROM events WHERE entity = ?1 AND entity != n
                   AND branch != (SELECT branch FROM events WHERE n = ?1)";
        Ok(self.log.prepare_cached(sql)?.exists([row])?)
    }
}
