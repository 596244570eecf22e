//! Concurrent changes to an entity that each change replaces whole, such as a script.

use meshnode_proto::{DeviceId, EntityId, EventId, Kind, Time};

use crate::{Result, Step, View};

/// One device's version of an entity.
#[derive(Debug)]
pub struct Rival<K> {
    /// The event that wrote it. [`Writer::repeat`](crate::Writer::repeat) puts it into effect.
    pub event: EventId,
    /// That event's author.
    pub author: DeviceId,
    /// That event's claimed time.
    pub time: Time,
    /// The state that it gave.
    pub state: K,
}

impl View<'_> {
    /// The concurrent changes of entity `id` that no later change had seen, starting with the one
    /// that is in effect. The list is empty if there is no such conflict.
    pub fn rivals<K: Kind>(&self, id: EntityId) -> Result<Vec<Rival<K>>> {
        let mut rivals = Vec::new();
        if let Some(entity) = self.entity(id)?
            && entity.heads.len() > 1
        {
            self.history(&entity, |Step { id: event, header, state, .. }| {
                if let Some(state) = state
                    && entity.heads.contains(&event)
                {
                    rivals.push(Rival { event, author: header.author, time: header.time, state });
                }
            })?;
        }
        rivals.reverse();
        Ok(rivals)
    }
}
