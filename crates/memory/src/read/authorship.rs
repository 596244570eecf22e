//! Whether the owner or an agent made a change. What the owner has decided binds agents.

use meshnode_proto::{EventId, Rule, cbor};
use meshnode_store::{Entity, Result, Step, View};

use crate::{
    Field, Memory,
    model::rules::{Change, Forget},
};

/// The prefix of an agent's trigger, on a front that also serves the owner.
pub(crate) const BY_AGENT: &str = "agent ";

/// Whether an event with this trigger was an agent's. Any that does not say so counts as the owner's.
pub(crate) fn is_by_agent(trigger: &str) -> bool {
    let front = trigger.split(':').next().unwrap_or_default();
    trigger.starts_with(BY_AGENT) || ["mcp", "model"].contains(&front)
}

/// The front and client in `trigger`.
pub(crate) fn writer_of(trigger: &str) -> &str {
    trigger.strip_prefix(BY_AGENT).unwrap_or(trigger)
}

fn is_by_owner(step: &Step<Memory>) -> bool {
    !step.void && step.body.as_ref().is_none_or(|body| !is_by_agent(&body.trigger))
}

/// The edit that `step` is, if it is a valid one.
pub(crate) fn edit_in(step: &Step<Memory>) -> Option<Change> {
    if step.void || step.header.rule != Change::NAME {
        return None;
    }
    let body = step.body.as_ref()?;
    cbor::decode(&body.payload).ok()
}

/// Whether the memory has `flag`, which is forgotten or protected, on the owner's word.
pub(super) fn is_set_by_owner(view: &View, entity: &Entity, flag: Field) -> Result<bool> {
    let mut was_set = false;
    let mut by_owner = false;
    view.history(entity, |step: Step<Memory>| {
        let is_set = step.state.as_ref().is_some_and(|memory| memory.has(flag));
        // An event may also set a flag that is set already, as when the owner confirms an agent's.
        let sets_it = !was_set
            || (flag == Field::Forgotten && step.header.rule == Forget::NAME)
            || edit_in(&step).is_some_and(|edit| edit.set.contains_key(&flag));
        if !is_set {
            by_owner = false;
        } else if sets_it && is_by_owner(&step) {
            by_owner = true;
        }
        was_set = is_set;
    })?;
    Ok(by_owner)
}

/// Every text that `memory` holds in words or labels, those of its conflicts included.
pub(crate) fn texts_of(memory: &Memory) -> Vec<&String> {
    let worded =
        memory.values_with_rivals().filter(|(field, _)| field.is_prose() || field.is_label());
    worded.flat_map(|(_, value)| value.texts()).collect()
}

/// The texts of `before` that `after` no longer has.
pub(crate) fn texts_lost<'a>(before: &'a Memory, after: &Memory) -> Vec<&'a String> {
    let kept = texts_of(after);
    let mut lost = texts_of(before);
    lost.retain(|text| !kept.contains(text) && !after.text().contains(text.as_str()));
    lost
}

/// The last event by which the owner took words out of the memory.
pub(super) fn last_withdrawal(view: &View, entity: &Entity) -> Result<Option<EventId>> {
    let mut before: Option<Memory> = None;
    let mut last = None;
    view.history(entity, |step: Step<Memory>| {
        if let (Some(before), Some(after)) = (&before, &step.state)
            && is_by_owner(&step)
            && !texts_lost(before, after).is_empty()
        {
            last = Some(step.id);
        }
        before = step.state;
    })?;
    Ok(last)
}
