//! Checking that every event in the log is genuine, and linked to the events before it.

use std::{collections::BTreeSet, thread};

use meshnode_proto::{
    Chains, Event, EventError, EventId, Header, Place, Tip, sync::BATCH_BYTES, verify_signatures,
};
use rand::rngs::StdRng;

use super::{Stop, states::StateChecker};
use crate::{
    Logged, Position, Progress, Result, Row, View, log,
    refold::{self, Loaded},
};

/// A batch of events whose links were checked, up to the first fault.
#[derive(Default)]
struct LinkedBatch {
    /// The events before the fault.
    events: Vec<Event>,
    /// Those that are the only event of their entity.
    singles: Vec<Loaded>,
    fault: Option<(EventId, EventError)>,
}

impl View<'_> {
    /// Checks every event, and gives `states` every entity.
    pub(super) fn verify_events(
        &self,
        states: &mut StateChecker,
        rng: &mut StdRng,
        progress: Progress,
    ) -> Result<(), Stop> {
        // The chains are built again from the events, to be compared with the stored ones.
        let mut chains = Chains::default();
        let mut position = 0;
        let with_several_events = refold::with_several_events(self, (0, Row::MAX))?;
        loop {
            let batch = self.events_after(position, i64::MAX as Position, BATCH_BYTES)?;
            let Some(last) = batch.last() else { break };
            position = last.position;
            self.link_batch(batch, &mut chains, &with_several_events)?.verify(states, rng)?;
            progress(position, self.event_count());
        }
        self.verify_chains(&chains)?;
        // An entity of several events is folded only once all of them are known to be sound.
        for row in with_several_events {
            states.check(&refold::load(self, row, 0)?)?;
        }
        Ok(())
    }

    fn link_batch(
        &self,
        batch: Vec<Logged>,
        chains: &mut Chains,
        with_several_events: &BTreeSet<Row>,
    ) -> Result<LinkedBatch> {
        let mut linked = LinkedBatch::default();
        for logged in batch {
            let Logged { position, place, entity, .. } = logged;
            match self.verify_links(logged, chains)? {
                Ok(event) => {
                    if !with_several_events.contains(&entity) {
                        linked.singles.push(Loaded::of(self, position, place, &event));
                    }
                    linked.events.push(event);
                }
                Err(why) => {
                    linked.fault = Some((self.event_at(position)?.raw.id(), why));
                    break;
                }
            }
        }
        Ok(linked)
    }

    /// Checks all but the signature and states of the next event, and adds it to `chains`.
    /// The outer error is a failure to read, and the inner one is a fault of the event.
    fn verify_links(
        &self,
        logged: Logged,
        chains: &mut Chains,
    ) -> Result<Result<Event, EventError>> {
        let is_first_of_entity = logged.is_first_of_entity();
        let event = match Event::parse(logged.raw) {
            Ok(event) => event,
            Err(why) => return Ok(Err(why)),
        };
        let header = event.header();
        let Header { author, seq, .. } = *header;
        let previous = self.previous_place(header, logged.position, chains)?;
        let follows_previous = match previous {
            Some(place) => place.seq + 1 == seq && chains.author(place) == author,
            None => header.previous.is_none(),
        };
        let mut has_parents = true;
        for &parent in &header.parents {
            let found = self.find_before(parent, logged.position)?;
            has_parents &= found.is_some_and(|found| found.entity == logged.entity);
        }
        let is_under_its_entity = is_first_of_entity
            || log::at(self.log, logged.entity as Position)?.header()?.entity == header.entity;

        if header.household != self.membership.household() {
            return Ok(Err(EventError::Foreign));
        }
        if self.membership.device(author).is_none() {
            return Ok(Err(EventError::UnknownAuthor));
        }
        let invalid = |why| Ok(Err(EventError::Invalid(why)));
        if !follows_previous {
            return invalid("the event before it in its author's chain is missing");
        }
        if !has_parents {
            return invalid("one of its parents is missing");
        }
        let place = chains.append(previous, Tip { author, seq, id: event.id() });
        if place != logged.place || !is_under_its_entity {
            return invalid("it is filed in the wrong place");
        }
        Ok(Ok(event))
    }

    /// The place of the event that `header` names as previous, if that arrived before `position`.
    fn previous_place(
        &self,
        header: &Header,
        position: Position,
        chains: &Chains,
    ) -> Result<Option<Place>> {
        let Some(id) = header.previous else { return Ok(None) };
        // It is nearly always the end of a branch, which needs no look-up.
        if let Some((place, _)) = chains.ends(header.author).find(|(_, end)| *end == id) {
            return Ok(Some(place));
        }
        Ok(self.find_before(id, position)?.map(|found| found.place))
    }

    fn find_before(&self, id: EventId, position: Position) -> Result<Option<log::Found>> {
        Ok(log::find(self.log, id)?.filter(|found| found.position < position))
    }

    /// Compares the stored chains with those that were `rebuilt` from the events.
    fn verify_chains(&self, rebuilt: &Chains) -> Result<(), Stop> {
        for branch in &self.chains.branches {
            if !rebuilt.branches.contains(branch) {
                let why = EventError::Invalid("it is missing from the log");
                return Err(Stop::bad_event(branch.tip.id, why));
            }
        }
        if *rebuilt != self.chains {
            return Err(Stop::damaged("a chain is not on record"));
        }
        Ok(())
    }
}

impl LinkedBatch {
    /// Checks the signatures on a second thread, while this one checks the states of the singles.
    fn verify(self, states: &mut StateChecker, rng: &mut StdRng) -> Result<(), Stop> {
        let (forged, checked) = thread::scope(|scope| {
            let signatures = scope.spawn(|| verify_signatures(&self.events, rng));
            let checked = self.singles.chunks(1).try_for_each(|only| states.check(only));
            (signatures.join().expect("checking does not panic"), checked)
        });
        // Any forged event lies before the fault, so it is reported first.
        if let Some(&index) = forged.first() {
            return Err(Stop::bad_event(self.events[index].id(), EventError::BadSignature));
        }
        if let Some((id, why)) = self.fault {
            return Err(Stop::bad_event(id, why));
        }
        Ok(checked?)
    }
}
