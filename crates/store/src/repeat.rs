//! Writing an earlier event's change again, as this device's own.

use meshnode_proto::{EntityId, EventError, EventId};

use crate::{Logged, Result, View, Writer};

/// How the trigger of such an event starts, before the earlier one's id, if that is void.
pub(crate) const ADOPT: &str = "adopt ";
/// And if it is not.
const REPEAT: &str = "repeat ";

impl View<'_> {
    /// Whether one of the last changes of entity `id` was written again, so that its content may
    /// not be its author's.
    pub fn is_second_hand(&self, id: EntityId) -> Result<bool> {
        for head in self.entity(id)?.into_iter().flat_map(|entity| entity.heads) {
            let body = self.event(head)?.and_then(|logged| logged.body());
            if body.is_some_and(|it| [ADOPT, REPEAT].iter().any(|how| it.trigger.starts_with(how)))
            {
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

    fn sign_again(&mut self, logged: &Logged, how: &str) -> Result<EventId> {
        let (header, trigger) = (logged.header()?, format!("{how}{}", logged.raw.id()));
        let body = logged.body().ok_or(EventError::Invalid("the event has no content here"))?;
        self.sign(header.entity, &header.rule, body.payload.into_vec(), trigger, None)
    }
}
