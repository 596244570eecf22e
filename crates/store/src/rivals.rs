//! Concurrent changes to an entity that each change replaces whole, such as a script.

use meshnode_proto::{DeviceId, EntityId, EventId, Time};

use crate::{Kind, Result, Step, View};

/// What one device made of an entity.
#[derive(Debug)]
pub struct Rival<K> {
    /// Its event. [`Writer::repeat`](crate::Writer::repeat) makes that the one that holds.
    pub event: EventId,
    /// That event's author.
    pub author: DeviceId,
    /// That event's claimed time.
    pub time: Time,
    /// The state that it gave.
    pub state: K,
}

impl View<'_> {
    /// The changes of entity `id` that no later one had seen, from the one that holds. There are
    /// none unless there are several.
    pub fn rivals<K: Kind>(&self, id: EntityId) -> Result<Vec<Rival<K>>> {
        let mut rivals = Vec::new();
        if let Some(entity) = self.entity(id)?.filter(|entity| entity.heads.len() > 1) {
            self.history(&entity, |Step { id: event, header, state, .. }| {
                let state = state.filter(|_| entity.heads.contains(&event));
                let (author, time) = (header.author, header.time);
                rivals.extend(state.map(|state| Rival { event, author, time, state }));
            })?;
        }
        rivals.reverse();
        Ok(rivals)
    }
}
