//! The conflicts that only a memory's history shows, since its state has no room for them.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::{DeviceId, EventId, Rule, Time, cbor};
use meshnode_store::{Ancestry, Entity, Result, Step, View};

use super::authorship::edit_in;
use crate::{
    Field, Kind, Memory, Written,
    model::{
        MAX_RIVALS,
        rules::{Change, Declare, Forget, Recover, Restate},
    },
};

/// An event, with its author and claimed time.
pub(super) type Signed = (EventId, DeviceId, Time);

/// A forgetting, and a change that another device made without having seen it.
pub(super) struct Dispute {
    pub forgetting: Signed,
    pub change: Signed,
}

/// Whether `step` shows that its author still wanted the memory.
fn keeps_it(step: &Step<Memory>) -> bool {
    // These two are set along with a change to some other memory.
    let is_incidental = |field: &Field| matches!(field, Field::Processed | Field::LocalOnly);
    match edit_in(step) {
        Some(edit) => {
            let mut fields = edit.set.keys().chain(edit.add.keys()).chain(edit.remove.keys());
            !fields.all(is_incidental)
        }
        None => [Declare::NAME, Recover::NAME, Restate::NAME].contains(&step.header.rule.as_str()),
    }
}

/// The dispute, if one device forgot the memory while another changed it.
pub(super) fn disputed_forgetting(view: &View, entity: &Entity) -> Result<Option<Dispute>> {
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
    let Some(&forgetting) = forgettings.last() else { return Ok(None) };
    let (last_event, ..) = forgetting;
    let seen = ancestry.seen_by(&forgettings.iter().map(|(event, ..)| *event).collect());
    let later = ancestry.after(last_event);
    let unseen =
        changes.into_iter().rfind(|(event, ..)| !seen.contains(event) && !later.contains(event));
    Ok(unseen.map(|change| Dispute { forgetting, change }))
}

/// The edit that `step` amounts to on a memory of `kind`, if it is a valid declaration.
fn declaration_in(step: &Step<Memory>, kind: Kind) -> Option<Change> {
    if step.void || step.header.rule != Declare::NAME {
        return None;
    }
    let declare: Declare = cbor::decode(&step.body.as_ref()?.payload).ok()?;
    Some(declare.as_edit(kind))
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
        let Some(edit) = edit_in(&step).or_else(|| declaration_in(&step, memory.kind)) else {
            return;
        };
        for (field, value) in edit.set {
            writes.entry(field).or_default().push((step.id, Written(field, value, edit.stamp)));
        }
    })?;
    if !was_full {
        return Ok(Vec::new());
    }
    let mut overflowed = Vec::new();
    for (field, writes) in writes.into_iter().filter(|(field, _)| !field.is_tally()) {
        let concurrent = ancestry.unreplaced(writes);
        if concurrent.len() < 2 {
            continue;
        }
        // Values have no order, so their encodings stand for them in the set.
        let encoded = |write: &Written| cbor::encode(&write.value());
        let rivals = memory.rivals.iter().filter(|rival| rival.field() == field);
        let mut known: BTreeSet<_> = rivals.map(encoded).collect();
        known.insert(encoded(&memory.present(field)));
        for (_, written) in concurrent {
            if known.insert(encoded(&written)) {
                overflowed.push(written);
            }
        }
    }
    Ok(overflowed)
}
