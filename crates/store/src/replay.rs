//! Folding the whole log afresh: into the home's projections, or into scratch ones.

use std::{cell::RefCell, collections::BTreeSet};

use meshnode_proto::{Digest, EntityId, Time, fold::Condition};
use rusqlite::Connection;

use crate::{
    Entity, Error, Logged, Progress, Result, Row, Store, View, Writer, annex, database, projection,
    refold::{self, Loaded},
    store::HomeIdentity,
};

/// A point in the past.
#[derive(Debug, Clone)]
pub enum Moment {
    /// The events that claim this time or an earlier one.
    Time(Time),
    /// This event, those before it in its author's chain, and other authors' events that claim
    /// no later time.
    Event(Logged),
}

impl Writer<'_> {
    /// Deletes every projection, and builds it again from the log.
    pub fn rebuild(&mut self, progress: Progress) -> Result<()> {
        self.backlog.take();
        annex::clear_unless_whole(self.states)?;
        let folded = self.view.fold_all(self.states, None, progress, |_| Ok(()))?;
        if folded != self.event_count() {
            // Some events were not found under their entities, so that index is damaged.
            self.log.execute_batch("REINDEX events_by_entity")?;
            self.view.fold_all(self.states, None, progress, |_| Ok(()))?;
        }
        self.reconcile_erasures()?;
        HomeIdentity { projections: self.registry.fingerprint(), ..HomeIdentity::load(self.log)? }
            .save(self.log)
    }
}

impl View<'_> {
    /// A view of the same log, with the projections in `states`. For a view of the past, `past` is
    /// how many events it takes in.
    pub(crate) fn over<'a>(&'a self, states: &'a Connection, past: Option<u64>) -> View<'a> {
        View {
            states,
            backlog: RefCell::default(),
            filter: None,
            past,
            standing: self.standing.clone(),
            membership: self.membership.clone(),
            chains: self.chains.clone(),
            ..*self
        }
    }

    /// Resets the projections in `into`, and folds every entity there, or `only` one. `prepare`
    /// sees each entity's events first and may drop some. Returns how many events were folded.
    fn fold_all(
        &self,
        into: &Connection,
        only: Option<Row>,
        progress: Progress,
        mut prepare: impl FnMut(&mut Vec<Loaded>) -> Result<()>,
    ) -> Result<u64> {
        projection::reset(into, self.registry)?;
        let view = self.over(into, None);
        let mut folded = 0;
        refold::load_each(&view, only, progress, |row, mut events| {
            let is_single = events.len() == 1;
            prepare(&mut events)?;
            folded += events.len() as u64;
            let Some(first) = events.first() else { return Ok(()) };
            let mut entity = Entity::empty(row, first.header.entity);
            refold::fold_onto(&view, &mut entity, &events)?;
            view.insert(entity, is_single)
        })?;
        view.projections()?;
        Ok(folded)
    }
}

impl Store {
    /// A database for projections that must not outlive this process.
    pub(crate) fn scratch(&mut self) -> Result<Connection> {
        database::scratch(self.home.path(), &Digest::random(&mut self.ambient.rng))
    }

    /// Runs `read` on the state at `moment`, of all entities or `only` one. The present does
    /// not change. What is void or erased now is so in the past too.
    pub fn read_past<T, E: From<Error>>(
        &mut self,
        moment: &Moment,
        only: Option<EntityId>,
        progress: Progress,
        read: impl FnOnce(&View) -> Result<T, E>,
    ) -> Result<T, E> {
        let scratch = self.scratch()?;
        self.read(|view| {
            let (time, chain) = match moment {
                Moment::Time(time) => (*time, None),
                Moment::Event(last) => {
                    let header = last.header()?;
                    (header.time, Some((header.author, view.chains.cover([last.place]))))
                }
            };
            let is_early = |event: &Loaded| match &chain {
                Some((author, cover)) if *author == event.header.author => {
                    cover.contains(event.place)
                }
                _ => event.header.time <= time,
            };
            let only = match only {
                // No entity has row 0, so an unknown id gives an empty past.
                Some(id) => Some(view.entity(id)?.map_or(0, |entity| entity.row)),
                None => None,
            };
            let events = view.fold_all(&scratch, only, progress, |events| {
                let present = view.entity_at(events[0].position as Row)?;
                let erased = present.fold.condition == Condition::Erased;
                keep_with_ancestors(events, is_early, erased);
                Ok(())
            })?;
            read(&view.over(&scratch, Some(events)))
        })
    }
}

/// Keeps the early events and their ancestors, which came first whatever time they claim. An
/// erased entity keeps all or none, so that it never shows what it held.
fn keep_with_ancestors(events: &mut Vec<Loaded>, is_early: impl Fn(&Loaded) -> bool, erased: bool) {
    let mut kept = BTreeSet::new();
    for event in events.iter().rev() {
        if is_early(event) || kept.contains(&event.id) {
            kept.insert(event.id);
            kept.extend(&event.header.parents);
        }
    }
    let keeps_all = erased && !kept.is_empty();
    if !keeps_all {
        events.retain(|event| kept.contains(&event.id));
    }
}
