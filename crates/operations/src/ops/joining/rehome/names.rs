//! Finding the name from which an entity's id was made.
//!
//! Such an id is a hash under the household's key, so the new household has another id for the same
//! name. The log does not record names, so they are guessed, and the hash shows which guess is
//! right.
//!
//! This is part of *rehoming*: moving a device's data into the household that the device joins.

use std::collections::{BTreeMap, BTreeSet};

use ciborium::Value;
use meshnode_consciousness::Exchange;
use meshnode_error::Result;
use meshnode_identity::{Agent, Connection, Contact, blueprint::Blueprint};
use meshnode_jobs::Script;
use meshnode_memory::{Memory, Stack};
use meshnode_proto::{EntityId, Kind, fold::Condition};
use meshnode_store::{Entity, View};
use meshnode_world::{project::Project, tree::Tree};
use serde::Serialize;

use super::translation::untyped;
use crate::registry;

/// The kind of the mark that keeps a conversation local.
pub(super) const CONVERSATION: &str = "conversation";

/// What an id was made from.
#[derive(Clone)]
pub(super) struct Name {
    pub kind: String,
    pub value: Value,
    /// Whether the name can be used again after an erasure.
    is_reusable: bool,
}

impl Name {
    /// The id that the household of `view` has for this name.
    pub fn id_in(&self, view: &View) -> Result<EntityId> {
        let key = &view.membership.charter().expect("no home is made without the charter").id_key;
        if !self.is_reusable {
            return Ok(EntityId::keyed(key, &self.kind, &self.value));
        }
        let mut erasures = 0_u32;
        loop {
            let id = EntityId::keyed(key, &self.kind, &(&self.value, erasures));
            if view.entity(id)?.is_none_or(|entity| entity.fold.condition != Condition::Erased) {
                return Ok(id);
            }
            erasures += 1;
        }
    }
}

/// The names of the entities of `view` whose ids were made from a name.
pub(super) fn find(view: &View) -> Result<BTreeMap<EntityId, Name>> {
    let mut guesses = Guesses { view, right: BTreeMap::new() };
    guesses.try_owners()?;
    view.each_entity(|entity| guesses.try_state(&entity))?;
    Ok(guesses.right)
}

struct Guesses<'a> {
    view: &'a View<'a>,
    right: BTreeMap<EntityId, Name>,
}

impl Guesses<'_> {
    fn guess(&mut self, kind: &str, name: &impl Serialize) -> Result<()> {
        for is_reusable in [false, true] {
            let name = Name { kind: kind.to_owned(), value: untyped(name), is_reusable };
            let id = name.id_in(self.view)?;
            // An erased entity keeps its id, or it would erase the new household's of that name.
            if self.view.entity(id)?.is_some_and(|entity| entity.fold.state.is_some()) {
                self.right.insert(id, name);
                break;
            }
        }
        Ok(())
    }

    /// Any kind may have one entity for the household, or one for each agent, stack or project.
    fn try_owners(&mut self) -> Result<()> {
        let mut owners = vec![untyped(&()), untyped(&self.view.device)];
        owners.extend(self.view.all::<Agent>()?.iter().map(|(id, _)| untyped(id)));
        owners.extend(self.view.all::<Stack>()?.iter().map(|(id, _)| untyped(id)));
        owners.extend(self.view.all::<Project>()?.iter().map(|(id, _)| untyped(id)));
        let registry = registry();
        let kinds: BTreeSet<&str> =
            registry.rules().keys().filter_map(|rule| rule.split('.').next()).collect();
        for kind in kinds {
            owners.iter().try_for_each(|owner| self.guess(kind, owner))?;
        }
        Ok(())
    }

    /// The other names are made of parts of some entity's state.
    fn try_state(&mut self, entity: &Entity) -> Result<()> {
        if let Some(memory) = entity.state::<Memory>()? {
            if let Some(origin) = memory.origin {
                self.guess(Memory::NAME, &(memory.stack, origin))?;
            }
        } else if let Some(stack) = entity.state::<Stack>()? {
            self.guess(Stack::NAME, &(stack.agent, stack.name.to_lowercase()))?;
        } else if let Some(script) = entity.state::<Script>()? {
            self.guess(Script::NAME, &script.name)?;
        } else if let Some(contact) = entity.state::<Contact>()? {
            self.guess(Contact::NAME, &contact.name.to_lowercase())?;
        } else if let Some(Blueprint { agent, content, .. }) = entity.state()? {
            self.guess(Blueprint::NAME, &(agent, content.sort, content.name.to_lowercase()))?;
        } else if let Some(Connection { device, access, .. }) = entity.state()? {
            self.guess(Connection::NAME, &(device, access.client, access.project))?;
        } else if let Some(Exchange { agent, conversation, context, .. }) = entity.state()? {
            self.guess(CONVERSATION, &(agent.0, conversation, context))?;
        } else if let Some(project) = entity.state::<Project>()? {
            for mark in &project.marks {
                self.guess(Project::NAME, mark)?;
            }
            for branch in project.branches.keys() {
                self.guess(Tree::NAME, &(entity.id, branch))?;
            }
        }
        Ok(())
    }
}
