//! The conflicts that only a memory's history shows, since its state has no room for them.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::{DeviceId, EventId, Time, cbor};
use meshnode_store::{Ancestry, Entity, Result, Rule, Step, View};

use super::authorship::edit_in;
use crate::{
    Field, Memory, Written,
    model::{
        MAX_RIVALS,
        rules::{Declare, Forget, Recover, Restate},
    },
};

/// An event, with its author and claimed time.
pub(super) type Signed = (EventId, DeviceId, Time);

/// Whether `step` shows that its author still wanted the memory.
fn keeps_it(step: &Step<Memory>) -> bool {
    // These two are set along with a change to some other memory.
    let is_incidental = |field: &Field| matches!(field, Field::Processed | Field::LocalOnly);
    match edit_in(step) {
        Some(edit) => {
            !edit.set.keys().chain(edit.add.keys()).chain(edit.remove.keys()).all(is_incidental)
        }
        None => [Declare::NAME, Recover::NAME, Restate::NAME].contains(&step.header.rule.as_str()),
    }
}

/// If one device forgot the memory while another changed it: the forgetting, and that change.
pub(super) fn disputed_forgetting(view: &View, entity: &Entity) -> Result<Option<[Signed; 2]>> {
    let mut ancestry = Ancestry::default();
    let mut forgettings = Vec::new();
    let mut changes = Vec::new();
    view.history(entity, |step: Step<Memory>| {
        ancestry.push(&step);
        let signed = (step.id, step.header.author, step.header.time);
        if !step.void && step.header.rule == Forget::NAME {
            forgettings.push(signed);
        } else if !step.void && keeps_it(&step) {
            changes.push(signed);
        }
    })?;
    let Some(&last) = forgettings.last() else { return Ok(None) };
    let seen = ancestry.seen_by(&forgettings.iter().map(|(event, ..)| *event).collect());
    let later = ancestry.after(last.0);
    let unseen =
        changes.into_iter().rfind(|(event, ..)| !seen.contains(event) && !later.contains(event));
    Ok(unseen.map(|change| [last, change]))
}

/// The values that lost to a concurrent write, and then fell out of the state's short list of rivals.
pub(super) fn overflowed_rivals(
    view: &View,
    entity: &Entity,
    memory: &Memory,
) -> Result<Vec<Written>> {
    let mut ancestry = Ancestry::default();
    let mut writes: BTreeMap<Field, Vec<(EventId, Written)>> = BTreeMap::new();
    let mut was_full = false;
    view.history(entity, |step: Step<Memory>| {
        ancestry.push(&step);
        was_full |= step.state.as_ref().is_some_and(|state| state.rivals.len() >= MAX_RIVALS);
        let declared =
            step.body.as_ref().filter(|_| !step.void && step.header.rule == Declare::NAME);
        let declared = declared.and_then(|body| cbor::decode::<Declare>(&body.payload).ok());
        let Some(edit) = edit_in(&step).or(declared.map(|declared| declared.as_edit(memory.kind)))
        else {
            return;
        };
        for (field, value) in edit.set {
            writes.entry(field).or_default().push((step.id, Written(field, value, edit.stamp)));
        }
    })?;
    let mut overflowed = Vec::new();
    for (field, writes) in writes.into_iter().filter(|(field, _)| was_full && !field.is_tally()) {
        let concurrent = ancestry.unreplaced(writes);
        if concurrent.len() < 2 {
            continue;
        }
        let rivals = memory.rivals.iter().filter(|rival| rival.0 == field).cloned();
        let mut known = BTreeSet::from_iter(
            rivals.chain([memory.present(field)]).map(|held| cbor::encode(&held.1)),
        );
        for (_, written) in concurrent {
            if known.insert(cbor::encode(&written.1)) {
                overflowed.push(written);
            }
        }
    }
    Ok(overflowed)
}
