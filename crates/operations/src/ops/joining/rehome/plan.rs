//! Deciding where each entity of a former household goes.
//!
//! By default an entity keeps its id, or gets the new household's id for the same name. If the
//! household has an entity of that id, the two merge as if two devices had been apart. This file
//! has the exceptions, in which a merge would override the household or lose something.
//!
//! This is part of *rehoming*: moving a device's data into the household that the device joins.

use std::collections::{BTreeMap, BTreeSet};

use ciborium::Value;
use meshnode_consciousness::message::Roster;
use meshnode_error::Result;
use meshnode_identity::{
    Agent, Alarm, Connection, Contact, Device, Owner, blueprint::Blueprint, did::Policy, key::Key,
};
use meshnode_jobs::{Job, Script};
use meshnode_memory::{Memory, Stack, Values};
use meshnode_proto::{EntityId, Kind, fold::Condition};
use meshnode_store::{Entity, Step, View, Writer};
use meshnode_world::project::Project;

use super::{
    names::{self, CONVERSATION, Name},
    translation::{Named, Options, Translation, untyped},
};

/// These kinds describe the former household's devices, and none of those devices is a member here.
pub(super) const STAY_BEHIND: [&str; 3] = [Device::NAME, Alarm::NAME, Roster::NAME];
/// The entities of these kinds are made anew, since their events would take the place of the
/// household's default agent and current keys.
pub(super) const MADE_ANEW: [&str; 2] = [Agent::NAME, Key::NAME];

/// Where each entity of the former household goes.
pub(super) struct Plan {
    pub translation: Translation,
    /// The entities whose events are not written again.
    pub omitted: BTreeSet<EntityId>,
    /// New names for the entities whose own names are taken.
    pub renamed: BTreeMap<EntityId, String>,
    /// For each agent, stack and project here, its former id.
    pub owners: BTreeMap<EntityId, EntityId>,
}

struct Planner<'a> {
    former: &'a View<'a>,
    names: BTreeMap<EntityId, Name>,
    plan: Plan,
}

impl Plan {
    /// Makes the plan, and with it the agents that the household lacks.
    pub fn new(former: &View, writer: &mut Writer) -> Result<Self> {
        let translation = Translation {
            former_device: former.device,
            other_devices: former.membership.devices().map(|device| device.id).collect(),
            device: writer.device,
            entities: BTreeMap::new(),
            events: BTreeMap::new(),
            names: BTreeMap::new(),
        };
        let plan = Self {
            translation,
            omitted: BTreeSet::new(),
            renamed: BTreeMap::new(),
            owners: BTreeMap::new(),
        };
        let mut planner = Planner { former, names: names::find(former)?, plan };
        // Other names have these ids in them, so they come first.
        planner.place_agents(writer)?;
        planner.place_stacks(writer)?;
        planner.place_projects(writer)?;
        planner.plan.owners =
            planner.plan.translation.entities.iter().map(|(former, id)| (*id, *former)).collect();
        former.each_entity(|entity| planner.place(&entity, writer))?;
        Ok(planner.plan)
    }
}

impl Planner<'_> {
    /// The former default agent becomes the household's. Other agents are matched by name.
    fn place_agents(&mut self, writer: &mut Writer) -> Result<()> {
        let household = Agent::all(writer)?;
        for (rank, (former_id, agent)) in Agent::all(self.former)?.into_iter().enumerate() {
            let name = match household.first() {
                Some((_, default)) if rank == 0 => default.name.clone(),
                _ => agent.name.clone(),
            };
            let id = Agent::ensure(writer, &name)?;
            self.plan.translation.entities.insert(former_id, id);
            self.plan.translation.names.insert((Named::Agent, agent.name.to_lowercase()), name);
            // A join must not publish the DID of an agent that the household keeps private.
            if household.iter().any(|(other, _)| *other == id) {
                self.plan.omitted.insert(self.former.keyed_id::<Policy>(&former_id));
            }
        }
        Ok(())
    }

    fn place_stacks(&mut self, view: &View) -> Result<()> {
        for (former_id, stack) in self.former.all::<Stack>()? {
            let agent = self.plan.translation.entity(stack.agent);
            self.plan.translation.entities.insert(former_id, Stack::id(view, agent, &stack.name));
        }
        Ok(())
    }

    fn place_projects(&mut self, view: &View) -> Result<()> {
        let household = view.all::<Project>()?;
        let origin =
            |project: &Project| project.marks.iter().find(|mark| mark.starts_with("git:")).cloned();
        for (former_id, project) in self.former.all::<Project>()? {
            // Two repositories that were made from one template share their first commit.
            let is_same = |other: &Project| match (origin(&project), origin(other)) {
                (Some(own), Some(_)) => other.marks.contains(&own),
                _ => !project.marks.is_disjoint(&other.marks),
            };
            let mut id = former_id;
            if let Some((same, _)) = household.iter().find(|(_, other)| is_same(other)) {
                id = *same;
            } else if let Some(name) = self.translated_name(former_id) {
                let named = name.id_in(view)?;
                if view.entity(named)?.is_none() {
                    id = named;
                }
            }
            self.plan.translation.entities.insert(former_id, id);
        }
        Ok(())
    }

    fn translated_name(&self, id: EntityId) -> Option<Name> {
        let mut name = self.names.get(&id)?.clone();
        let translation = &self.plan.translation;
        match &mut name.value {
            Value::Text(text) => *text = translation.reference(text).unwrap_or(text.clone()),
            // This name has its agent's id as a list of numbers.
            Value::Array(parts) if name.kind == CONVERSATION => {
                let agent = EntityId(parts[0].deserialized().ok()?);
                parts[0] = untyped(&translation.entity(agent).0);
            }
            value => translation.apply(value, Options::default()),
        }
        Some(name)
    }

    fn place(&mut self, entity: &Entity, view: &View) -> Result<()> {
        let Some(state) = &entity.fold.state else { return Ok(()) };
        let kind = state.kind.as_str();
        let is_omitted = match kind {
            Connection::NAME => entity
                .state::<Connection>()?
                .is_some_and(|connection| connection.device != self.former.device),
            Owner::NAME => Owner::key(view)?.is_some(),
            _ => false,
        };
        if is_omitted {
            self.plan.omitted.insert(entity.id);
        }
        if let Some(job) = entity.state::<Job>()? {
            return self.name_job(entity.id, &job, view);
        }
        if self.plan.translation.entities.contains_key(&entity.id) {
            return Ok(());
        }
        let Some(name) = self.translated_name(entity.id) else { return Ok(()) };
        let id = name.id_in(view)?;
        let id = match view.entity(id)? {
            Some(held) if !self.came_along_before(entity, &held, view)? => match kind {
                Memory::NAME => self.place_import(entity, &held, view)?,
                Script::NAME | Contact::NAME | Blueprint::NAME => {
                    self.place_namesake(entity, &held, name, view)?
                }
                _ => id,
            },
            _ => id,
        };
        self.plan.translation.entities.insert(entity.id, id);
        Ok(())
    }

    /// Whether `held` is `entity`, as another device of the former household brought it.
    fn came_along_before(&self, entity: &Entity, held: &Entity, view: &View) -> Result<bool> {
        let first = self.former.event_at(entity.row as u64)?.header()?;
        let mut is_there = false;
        view.history(held, |step: Step<Agent>| {
            is_there |= step.header.time == first.time && step.header.rule == first.rule;
        })?;
        Ok(is_there)
    }

    /// Both households have imported one record. If they did so differently, such as one of them as
    /// local-only, a merge would drop the difference, so both memories stay.
    fn place_import(&self, entity: &Entity, held: &Entity, view: &View) -> Result<EntityId> {
        let as_imported = |view: &View, entity: &Entity| -> Result<Value> {
            let mut first: Option<Values> = None;
            view.history(entity, |step: Step<Memory>| {
                first = first.take().or(step.state.map(|memory| memory.fields));
            })?;
            Ok(untyped(&first))
        };
        let mut own = as_imported(self.former, entity)?;
        self.plan.translation.apply(&mut own, Options::default());
        let is_erased = held.fold.condition == Condition::Erased;
        Ok(if is_erased || own == as_imported(view, held)? { held.id } else { entity.id })
    }

    /// The household has a script, contact or blueprint of the same name, and keeps its own.
    fn place_namesake(
        &mut self,
        entity: &Entity,
        held: &Entity,
        mut name: Name,
        view: &View,
    ) -> Result<EntityId> {
        let Some(own) = Namesake::of(entity)? else { return Ok(entity.id) };
        if own.is_removed {
            return Ok(entity.id);
        }
        if Namesake::of(held)?.is_some_and(|held| !held.is_removed && held.content == own.content) {
            self.plan.omitted.insert(entity.id);
            return Ok(held.id);
        }
        for new_name in numbered(&own.name) {
            match &mut name.value {
                Value::Array(parts) => parts[2] = new_name.to_lowercase().into(),
                value if name.kind == Contact::NAME => *value = new_name.to_lowercase().into(),
                value => *value = new_name.clone().into(),
            }
            let id = name.id_in(view)?;
            let is_free = match view.entity(id)? {
                Some(other) => self.came_along_before(entity, &other, view)?,
                None => !self.former_has(&name),
            };
            if is_free {
                if let Some(named) = own.named {
                    let key = (named, own.name.to_lowercase());
                    self.plan.translation.names.insert(key, new_name.clone());
                }
                self.plan.renamed.insert(entity.id, new_name);
                return Ok(id);
            }
        }
        unreachable!("a log holds fewer names than there are numbers")
    }

    /// Whether another entity of the former household has this name already.
    fn former_has(&self, name: &Name) -> bool {
        let of_that_kind = self.names.iter().filter(|(_, other)| other.kind == name.kind);
        let mut others = of_that_kind.filter_map(|(id, _)| self.translated_name(*id));
        others.any(|other| other.value == name.value)
    }

    fn name_job(&mut self, id: EntityId, job: &Job, view: &View) -> Result<()> {
        let mut household = Job::all(view)?;
        household.retain(|(other, _)| *other != id);
        if job.removed || household.iter().all(|(_, other)| other.name != job.name) {
            return Ok(());
        }
        let all = household.into_iter().chain(Job::all(self.former)?);
        let taken: BTreeSet<String> = all.map(|(_, other)| other.name).collect();
        let free = numbered(&job.name).find(|name| !taken.contains(name));
        self.plan.renamed.extend(free.map(|name| (id, name)));
        Ok(())
    }
}

/// `name-2`, `name-3` and so on. An ending such as `.py` stays at the end, since it chooses a
/// script's interpreter.
fn numbered(name: &str) -> impl Iterator<Item = String> {
    const MAX_STEM_BYTES: usize = 50;
    let dot = name.rfind('.').filter(|dot| name.len() - dot <= 5).unwrap_or(name.len());
    let (stem, ending) = name.split_at(dot);
    let stem = &stem[..stem.floor_char_boundary(MAX_STEM_BYTES)];
    (2_u64..).map(move |number| format!("{stem}-{number}{ending}"))
}

/// What tells two scripts, contacts or blueprints of one name apart.
struct Namesake {
    name: String,
    named: Option<Named>,
    content: Value,
    is_removed: bool,
}

impl Namesake {
    fn of(entity: &Entity) -> Result<Option<Self>> {
        Ok(if let Some(Script { name, text, deleted, .. }) = entity.state()? {
            Some(Self {
                name,
                named: Some(Named::Script),
                content: text.into(),
                is_removed: deleted,
            })
        } else if let Some(Contact { name, key, removed, .. }) = entity.state()? {
            let content = untyped(&key);
            Some(Self { name, named: Some(Named::Contact), content, is_removed: removed })
        } else if let Some(Blueprint { content, removed, .. }) = entity.state()? {
            let name = content.name.clone();
            Some(Self { name, named: None, content: untyped(&content), is_removed: removed })
        } else {
            None
        })
    }
}
