//! Writing an earlier event's change again, as this device's own.

use meshnode_proto::{EntityId, EventError, EventId};

use crate::{Logged, Result, View, Writer};

/// Starts the trigger of an event that repeats a void one. The void event's id follows.
pub(crate) const ADOPT: &str = "adopt ";
/// Starts the trigger of an event that repeats a valid one. The valid event's id follows.
const REPEAT: &str = "repeat ";

impl View<'_> {
    /// Whether one of the last changes of entity `id` was written again, so that its content may
    /// not be its author's.
    pub fn is_second_hand(&self, id: EntityId) -> Result<bool> {
        let Some(entity) = self.entity(id)? else { return Ok(false) };
        for head in entity.heads {
            let Some(body) = self.event(head)?.and_then(|logged| logged.body()) else { continue };
            if body.trigger.starts_with(ADOPT) || body.trigger.starts_with(REPEAT) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Writer<'_> {
    /// Writes the change of the void event `logged` again.
    pub fn adopt(&mut self, logged: &Logged) -> Result<EventId> {
        self.sign_again(logged, ADOPT)
    }

    /// Writes the change of `event` again, after all that its entity has.
    pub fn repeat(&mut self, event: EventId) -> Result<EventId> {
        let logged = self.event(event)?.ok_or(EventError::Invalid("the event is not here"))?;
        self.sign_again(&logged, REPEAT)
    }

    fn sign_again(&mut self, logged: &Logged, trigger_prefix: &str) -> Result<EventId> {
        let header = logged.header()?;
        let trigger = format!("{trigger_prefix}{}", logged.raw.id());
        let body = logged.body().ok_or(EventError::Invalid("the event has no content here"))?;
        self.sign(header.entity, &header.rule, body.payload.into_vec(), trigger, None)
    }
}
