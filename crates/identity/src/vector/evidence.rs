//! Finding a transition in the log, and checking it against what its event signs.

use meshnode_error::{Class, Explain};
use meshnode_proto::{Body, EntityId, Event, IdPrefix, cbor};
use meshnode_store::View;

use super::{Transition, Vector};
use crate::{Result, Subject};

/// The agent's vector has no transition, or not the one that was named.
#[derive(Debug, thiserror::Error)]
#[error("the agent's vector has no such transition to prove")]
pub struct NoTransition;

impl Explain for NoTransition {
    fn class(&self) -> Class {
        Class::NotFound
    }

    fn hint(&self) -> Option<String> {
        Some("`meshnode identity history` lists them, and --agent chooses another agent".to_owned())
    }
}

impl Transition {
    /// The transition that `event` is, if it is one and its vectors are the states that it signs.
    pub fn of_event(event: &Event, body: &Body) -> Result<Option<Self>> {
        let Some(transition) = Self::read(&event.header().rule, &body.payload) else {
            return Ok(None);
        };
        // The first transition signs no earlier state, and starts from the default vector.
        let signed_before = body.before.or(Vector::default().salted_hash(&body.salt));
        if transition.before.salted_hash(&body.salt) == signed_before
            && transition.after.salted_hash(&body.salt) == body.after
        {
            return Ok(Some(transition));
        }
        if event.header().commitment.is_some() {
            return Err(Subject::Transition.invalid("its vectors are not the states that it signs"));
        }
        // An adopted event has no commitment, and keeps the vectors of the device that first wrote it.
        Ok(None)
    }
}

/// The transition of `agent`'s vector whose hash starts with `prefix`, or else its latest.
pub fn find_transition(
    view: &View,
    agent: EntityId,
    prefix: Option<&IdPrefix>,
) -> meshnode_error::Result<(Event, Transition)> {
    let vector = view.entity(Vector::id(view, agent))?.ok_or(NoTransition)?;
    let found = match prefix {
        Some(prefix) => view.find_event(prefix)?,
        None => {
            let heads = vector.heads.iter().filter_map(|&id| view.event(id).ok()?);
            heads.max_by_key(|logged| logged.position)
        }
    };
    let logged = found.ok_or(NoTransition)?;
    if logged.entity != vector.row || view.is_void(&logged) {
        return Err(NoTransition.into());
    }
    let event = logged.event()?;
    let body = event.body().and_then(|body| cbor::decode::<Body>(body).ok()).ok_or(NoTransition)?;
    let transition = Transition::of_event(&event, &body)?.ok_or(NoTransition)?;
    Ok((event, transition))
}
