//! Checking each entity's state hashes and stored state against a fresh fold of its events.

use std::collections::BTreeMap;

use meshnode_proto::{EventError, EventId};
use rusqlite::Connection;

use super::{Problem, Stop, Verification};
use crate::{
    Entity, Position, Result, Row, StateCheck, View,
    refold::{self, Loaded},
};

/// Checks entities one by one, and projects each afresh into a scratch database.
pub(super) struct StateChecker<'a> {
    view: &'a View<'a>,
    fresh: View<'a>,
    result: &'a mut Verification,
    entities: u64,
    /// How many events were found under their entities. A damaged index gives too few.
    folded: u64,
    /// Whether every stored state and checkpoint so far equals the fresh one.
    stored_states_match: bool,
    first_mismatch: Option<Mismatch>,
}

/// An event whose state hashes are wrong.
struct Mismatch {
    position: Position,
    id: EventId,
    why: &'static str,
}

impl<'a> StateChecker<'a> {
    pub fn new(view: &'a View<'a>, scratch: &'a Connection, result: &'a mut Verification) -> Self {
        Self {
            view,
            fresh: view.over(scratch, None),
            result,
            entities: 0,
            folded: 0,
            stored_states_match: true,
            first_mismatch: None,
        }
    }

    /// Checks one entity, given all of its `events` in order of arrival.
    pub fn check(&mut self, events: &[Loaded]) -> Result<()> {
        let first = &events[0];
        let row = first.position as Row;
        let mut checkpoints = if events.len() > 1 {
            refold::checkpoints(self.view.states, row)?
        } else {
            BTreeMap::new()
        };
        let (fold, heads) = self.view.check_states(events, |event, check, fold| {
            if let Some(stored) = checkpoints.remove(&event.position) {
                self.stored_states_match &= stored == (event.id, fold.root_entry());
            }
            self.record(event, check);
        })?;
        // A checkpoint that is left over belongs to none of the entity's events.
        self.stored_states_match &= checkpoints.is_empty();
        let entity = Entity { fold, heads, ..Entity::empty(row, first.header.entity) };
        self.entities += 1;
        self.stored_states_match &= entity.is_stored(self.view.states, events.len())?;
        self.fresh.project(entity.row, entity.id, None, entity.fold.state)
    }

    fn record(&mut self, event: &Loaded, check: StateCheck) {
        self.folded += 1;
        match check {
            StateCheck::Matches => self.result.states_checked += 1,
            StateCheck::NotCheckable(_) => self.result.states_not_checkable += 1,
            StateCheck::Mismatch(why) => {
                let Loaded { position, id, .. } = *event;
                if self.first_mismatch.as_ref().is_none_or(|first| position < first.position) {
                    self.first_mismatch = Some(Mismatch { position, id, why });
                }
            }
        }
    }

    /// Completes the fresh projections, and reports the first problem that was found.
    pub fn finish(self) -> Result<(), Stop> {
        self.fresh.projections()?;
        let rows: u64 =
            self.view.states.query_row("SELECT count(*) FROM states", [], |row| row.get(0))?;
        if self.folded != self.view.event_count() {
            return Err(Stop::Found(Problem::Projection("lists of each entity's events")));
        }
        if let Some(Mismatch { id, why, .. }) = self.first_mismatch {
            return Err(Stop::bad_event(id, EventError::Invalid(why)));
        }
        if !self.stored_states_match || rows != self.entities {
            return Err(Stop::Found(Problem::Projection("entity states")));
        }
        Ok(())
    }
}
