//! Events that arrived before one of their predecessors.

use std::collections::BTreeMap;

use crate::{Event, EventId};

const MAX_BYTES: usize = 16 << 20;

/// A bounded waiting room. What does not fit is dropped, and its sender offers it again.
#[derive(Debug, Default)]
pub struct Waiting {
    by_missing: BTreeMap<EventId, BTreeMap<EventId, Event>>,
    bytes: usize,
}

impl Waiting {
    /// Keeps `event` until `missing` arrives, if there is room.
    pub fn park(&mut self, missing: EventId, event: Event) {
        let size = event.raw().size();
        if self.bytes + size > MAX_BYTES {
            return;
        }
        let waiters = self.by_missing.entry(missing).or_default();
        // A copy that is already parked is replaced only if it lacks its body.
        if waiters.get(&event.id()).is_none_or(|parked| parked.body().is_none()) {
            self.bytes += size;
            if let Some(replaced) = waiters.insert(event.id(), event) {
                self.bytes -= replaced.raw().size();
            }
        }
    }

    /// Takes out the events that waited for `arrived`.
    pub fn release(&mut self, arrived: &EventId) -> Vec<Event> {
        let events: Vec<_> =
            self.by_missing.remove(arrived).unwrap_or_default().into_values().collect();
        self.bytes -= events.iter().map(|event| event.raw().size()).sum::<usize>();
        events
    }
}
