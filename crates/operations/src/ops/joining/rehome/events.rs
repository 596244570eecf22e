//! Writing one entity's events again, each with its time, its trigger and its place in the history.
//!
//! This is part of *rehoming*: moving a device's data into the household that the device joins.

use std::collections::{BTreeMap, BTreeSet};

use ciborium::Value;
use meshnode_error::Result;
use meshnode_identity::{Agent, bond::Bond, task::Task};
use meshnode_jobs::{Job, Script};
use meshnode_memory::Stack;
use meshnode_proto::{
    Body, EntityId, EventId, Header, Kind, Time, cbor, erasure,
    fold::{Condition, Fold, State},
};
use meshnode_store::{Entity, Error as StoreError, Step, View, Writer};

use super::{
    plan::{MADE_ANEW, Plan, STAY_BEHIND},
    translation::{Options, parse},
};
use crate::registry;

/// These events vouch for something in terms that hold only in the former household. A job's
/// approval is given again afterwards.
const NOT_REPEATED: [&str; 3] = ["bond.entangle", "bond.sign", "job.ready"];
/// The kinds whose states rightly differ afterwards: by [`NOT_REPEATED`], by the time at which a
/// stack was made, or since two devices' claims to a task become one device's.
const STATE_MAY_DIFFER: [&str; 4] = [Bond::NAME, Job::NAME, Stack::NAME, Task::NAME];

/// One event of the former household.
struct Event {
    id: EventId,
    header: Header,
    /// The body is missing if the event is void, or if the body was never received.
    body: Option<Body>,
}

/// An entity as the former home had it.
struct History {
    /// In fold order.
    events: Vec<Event>,
    fold: Fold,
}

impl History {
    fn of(former: &View, entity: &Entity) -> Result<Self> {
        let registry = registry();
        let mut history = Self { events: Vec::new(), fold: Fold::default() };
        former.history(entity, |step: Step<Agent>| {
            // A removed device's own later writes are void, but they are its memories all the same.
            let counts = !step.void || step.header.author == former.device;
            let body = step.body.filter(|_| counts);
            if counts {
                let payload = body.as_ref().map(|body| body.payload.as_slice());
                history.fold.apply(registry.rules(), step.header, payload);
            }
            history.events.push(Event { id: step.id, header: step.header.clone(), body });
        })?;
        Ok(history)
    }
}

/// Writes `entity` in the new household, and returns whether its state came out the same.
pub fn carry(former: &View, entity: &Entity, plan: &mut Plan, writer: &mut Writer) -> Result<bool> {
    let history = History::of(former, entity)?;
    let id = plan.translation.entity(entity.id);
    let held = writer.entity(id)?;
    if held.as_ref().is_some_and(|held| held.fold.condition == Condition::Erased) {
        return Ok(true);
    }
    if history.fold.condition == Condition::Erased {
        let erase = history.events.iter().find(|event| event.header.rule == erasure::RULE);
        let time = erase.map_or(writer.now(), |event| event.header.time);
        writer.backdated(time, |writer| writer.erase(entity.id))?;
        return Ok(true);
    }
    let Some(state) = &history.fold.state else { return Ok(true) };
    let kind = state.kind.as_str();
    if plan.omitted.contains(&entity.id) || STAY_BEHIND.contains(&kind) || MADE_ANEW.contains(&kind)
    {
        return Ok(true);
    }
    if held.as_ref().is_some_and(|held| held.fold.condition != Condition::Whole) {
        return Ok(false);
    }

    let name = plan.renamed.get(&entity.id).cloned();
    // A job that was placed on another device must not start to run on this one.
    let options = Options { name: name.as_deref(), merges_devices: kind != Job::NAME };
    let mut copy = Copier {
        id,
        options,
        present: events_by_time(writer, held.as_ref())?,
        stand_ins: BTreeMap::new(),
    };
    for event in &history.events {
        copy.write(event, plan, writer)?;
    }
    writer.merge_branches()?;

    let Some(result) = writer.entity(id)?.and_then(|entity| entity.fold.state) else {
        return Ok(false);
    };
    let is_comparable = held.is_none() && !STATE_MAY_DIFFER.contains(&kind);
    Ok(!is_comparable || is_translation_of(&result, state, plan, options)?)
}

/// The events that `held` has already. Another device of the former household may have joined
/// first, and no change may count twice.
fn events_by_time(
    view: &View,
    held: Option<&Entity>,
) -> Result<BTreeMap<(Time, String), Vec<EventId>>> {
    let mut events: BTreeMap<_, Vec<_>> = BTreeMap::new();
    if let Some(held) = held {
        view.history(held, |step: Step<Agent>| {
            if !step.void {
                let key = (step.header.time, step.header.rule.clone());
                events.entry(key).or_default().insert(0, step.id);
            }
        })?;
    }
    Ok(events)
}

/// One entity, while it is being written.
struct Copier<'a> {
    id: EntityId,
    options: Options<'a>,
    /// The entity's events in the new household that are not yet matched to a former event, the
    /// last first.
    present: BTreeMap<(Time, String), Vec<EventId>>,
    /// For each former event, its copy, or else the copies of its parents.
    stand_ins: BTreeMap<EventId, BTreeSet<EventId>>,
}

impl Copier<'_> {
    fn write(&mut self, event: &Event, plan: &mut Plan, writer: &mut Writer) -> Result<()> {
        let parents = event.header.parents.iter().filter_map(|parent| self.stand_ins.get(parent));
        let parents: BTreeSet<EventId> = parents.flatten().copied().collect();
        let key = (event.header.time, event.header.rule.clone());
        let copy = match (&event.body, self.present.get_mut(&key).and_then(Vec::pop)) {
            (_, Some(present)) => Some(present),
            (Some(body), None) => self.sign(event, body, &parents, plan, writer)?,
            (None, None) => None,
        };
        plan.translation.events.extend(copy.map(|copy| (event.id, copy)));
        self.stand_ins.insert(event.id, copy.map_or(parents, |copy| [copy].into()));
        Ok(())
    }

    fn sign(
        &self,
        event: &Event,
        body: &Body,
        parents: &BTreeSet<EventId>,
        plan: &Plan,
        writer: &mut Writer,
    ) -> Result<Option<EventId>> {
        let rule = event.header.rule.as_str();
        let kind = rule.split('.').next().unwrap_or_default();
        let registry = registry();
        // A payload that its rule cannot read has changed nothing.
        let is_readable = registry.canonical(rule, &body.payload).as_ref() == Some(&body.payload);
        if NOT_REPEATED.contains(&rule) || !is_readable {
            return Ok(None);
        }
        let mut payload = parse(&body.payload)?;
        plan.translation.apply(&mut payload, self.options);
        let mut model = Header {
            entity: self.id,
            parents: parents.iter().copied().collect(),
            ..event.header.clone()
        };
        let mut trigger = body.trigger.clone();

        if rule == "bond.record" {
            // The signed statement names the former household.
            for (field, value) in payload.as_map_mut().into_iter().flatten() {
                if field.as_text() == Some("signature") {
                    *value = Value::Null;
                }
            }
        } else if kind == Stack::NAME {
            // An agent writes to its oldest stack, so the household's must stay the older.
            let held = writer.entity(self.id)?;
            match (rule, &held) {
                ("stack.create", Some(_)) => return Ok(None),
                ("stack.create", None) => model.time = writer.now(),
                _ => {}
            }
            model.parents = held.map(|held| held.heads).unwrap_or_default();
        } else if kind == Script::NAME && event.header.author != plan.translation.former_device {
            // A script of this device's own is run without being shown first.
            trigger = Writer::second_hand_trigger(event.id);
        }

        // Sets of ids are sorted, and the new ids sort differently.
        let Some(payload) = registry.canonical(rule, &cbor::encode(&payload)) else {
            return Ok(None);
        };
        match writer.commit_like(&model, payload, trigger) {
            Ok(copy) => Ok(Some(copy)),
            // It changes an entity that, without the void events, was not there yet.
            Err(StoreError::Invalid(_)) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

fn is_translation_of(new: &State, former: &State, plan: &Plan, options: Options) -> Result<bool> {
    let mut expected = parse(&former.bytes)?;
    plan.translation.apply(&mut expected, options);
    let mut found = parse(&new.bytes)?;
    if found != expected {
        sort_everything(&mut expected);
        sort_everything(&mut found);
    }
    Ok(found == expected)
}

/// Takes out the order of lists and maps, which differs where it goes by ids.
fn sort_everything(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.iter_mut().for_each(sort_everything);
            items.sort_by_cached_key(cbor::encode);
        }
        Value::Map(fields) => {
            fields.iter_mut().for_each(|(_, value)| sort_everything(value));
            fields.sort_by_cached_key(|(key, _)| cbor::encode(key));
        }
        _ => {}
    }
}
