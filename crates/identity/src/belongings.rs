//! What agents have besides memories, in a form that belongs to no household. It is used to import
//! them, and to carry them to another household.
//!
//! Bringing belongings in only adds. What is here already, or was removed or erased, stays as it is.

use meshnode_proto::{EntityId, Rule, Time};
use meshnode_store::{Step, View, Writer};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{
    Agent, Contact, Owner, Result,
    blueprint::{Blueprint, Content, Sort},
    bond::{Bond, Snapshot},
    persona::{Anchor, Persona, Profile, Switch},
    pgp::PgpKey,
    task::{Claim, Complete, Task, Work},
    vector::{Pattern, Patterns},
};

/// One agent's belongings.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Own {
    /// The agent's name.
    pub name: String,
    pub(crate) profile: Profile,
    /// Its souls and skills.
    pub blueprints: Vec<Content>,
    /// Each change of soul, as the new soul's name, the reason and the time.
    pub(crate) switches: Vec<(Option<String>, String, Time)>,
    pub(crate) anchor: Anchor,
    pub(crate) snapshots: Vec<Snapshot>,
    pub(crate) patterns: Vec<Pattern>,
}

/// A task from another board. Its id and its dependencies are still the ids that it had there.
#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    pub(crate) origin: EntityId,
    /// What the task asks for.
    pub work: Work,
    /// The name of the agent that has claimed it.
    pub(crate) holder: Option<String>,
    /// Who completed it, and their note.
    pub(crate) ending: Option<(String, String)>,
}

/// A whole household's belongings.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Belongings {
    /// Each agent's belongings, with the default agent first.
    pub agents: Vec<Own>,
    /// The board's tasks.
    pub tasks: Vec<Listing>,
    contacts: Vec<Contact>,
    /// The owner's public OpenPGP key.
    owner: Option<ByteBuf>,
}

/// How many things were new when belongings were brought in.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Brought {
    /// Agents.
    pub agents: u64,
    /// Souls and skills.
    pub souls: u64,
    /// Bond snapshots.
    pub snapshots: u64,
    /// Tasks, and claims and completions of tasks that were here.
    pub tasks: u64,
}

impl Own {
    /// Collects what the agent `id` has in this household.
    fn of(view: &View, id: EntityId, name: String) -> Result<Self> {
        let Persona { profile, anchor, .. } = Persona::of(view, id)?;
        let blueprints = Blueprint::of(view, id)?;
        let name_of = |soul: Option<EntityId>| {
            let (_, content) = blueprints.iter().find(|(id, _)| Some(*id) == soul)?;
            Some(content.name.clone())
        };
        let switches = Persona::switches(view, id)?
            .into_iter()
            .map(|switch| (name_of(switch.soul), switch.reason, switch.time));
        Ok(Self {
            name,
            profile,
            switches: switches.collect(),
            blueprints: blueprints.into_iter().map(|(_, content)| content).collect(),
            anchor,
            snapshots: Bond::snapshots(view, id)?,
            patterns: Patterns::of(view, id)?.0,
        })
    }

    /// Gives `agent` whichever of these belongings it lacks, and counts them in `brought`.
    pub fn bring(self, writer: &mut Writer, agent: EntityId, brought: &mut Brought) -> Result<()> {
        let existing = Self::of(writer, agent, String::new())?;
        Persona::describe(writer, agent, existing.profile.over(self.profile))?;
        for content in self.blueprints {
            let (id, was_erased) = Blueprint::id(writer, agent, content.sort, &content.name)?;
            if !was_erased && writer.state::<Blueprint>(id)?.is_none() {
                Blueprint::install(writer, agent, content)?;
                brought.souls += 1;
            }
        }
        // Two histories of souls are not mixed.
        if existing.switches.is_empty() {
            for (soul_name, reason, time) in self.switches {
                let soul = match soul_name {
                    Some(name) => Some(Blueprint::id(writer, agent, Sort::Soul, &name)?.0),
                    None => None,
                };
                Persona::switch(writer, agent, &Switch { soul, reason, time })?;
            }
        }
        if existing.anchor == Anchor::default() && self.anchor != Anchor::default() {
            Persona::set_anchor(writer, agent, &self.anchor)?;
        }
        for snapshot in self.snapshots {
            let same_time = existing.snapshots.binary_search_by_key(&snapshot.time, |old| old.time);
            if same_time.is_err() {
                Bond::bring(writer, agent, snapshot)?;
                brought.snapshots += 1;
            }
        }
        for pattern in &self.patterns {
            if existing.patterns.iter().all(|old| old.name != pattern.name) {
                writer.commit(writer.keyed_id::<Patterns>(&agent), pattern)?;
            }
        }
        Ok(())
    }
}

/// `name` in the letter case of this household's agent of that name, if there is one.
fn local_spelling(view: &View, name: String) -> Result<String> {
    let agent = view.state::<Agent>(Agent::id(view, &name))?;
    Ok(agent.map_or(name, |agent| agent.name))
}

impl Listing {
    /// Puts the task on the board, with its claim or its completion. Says whether anything was new.
    fn bring(self, writer: &mut Writer) -> Result<bool> {
        let local_id = |origin: &EntityId| writer.keyed_id::<Task>(origin);
        let id = local_id(&self.origin);
        let after = self.work.after.iter().map(local_id).collect();
        let is_new = writer.entity(id)?.is_none_or(|entity| entity.fold.root_entry().is_none());
        if is_new {
            writer.commit(id, &Work { after, ..self.work })?;
        }
        let Some(entity) = writer.entity(id)? else { return Ok(is_new) };
        let Some(task) = writer.state::<Task>(id)? else { return Ok(is_new) };
        // A claim that was released here is not brought back.
        let mut was_claimed = false;
        writer
            .history(&entity, |step: Step<Task>| was_claimed |= step.header.rule == Claim::NAME)?;
        if task.ending.is_some() {
            return Ok(is_new);
        }
        if let Some((agent, note)) = self.ending {
            let agent = local_spelling(writer, agent)?;
            writer.commit(id, &Complete { agent, note, holder: task.holder })?;
            return Ok(true);
        }
        if let Some(agent) = self.holder
            && !was_claimed
        {
            let agent = local_spelling(writer, agent)?;
            writer.commit(id, &Claim { agent })?;
            return Ok(true);
        }
        Ok(is_new)
    }
}

impl Belongings {
    /// Brings in the tasks, the contacts and the owner's key. [`Own::bring`] does each agent's part.
    pub fn bring_shared(self, writer: &mut Writer, brought: &mut Brought) -> Result<()> {
        for listing in self.tasks {
            brought.tasks += u64::from(listing.bring(writer)?);
        }
        for contact in self.contacts {
            let id = contact.id(writer)?;
            if writer.state::<Contact>(id)?.is_none() {
                writer.commit(id, &contact)?;
            }
        }
        if Owner::key(writer)?.is_none()
            && let Some(key) = self.owner
        {
            Owner::attach(writer, Some(&PgpKey::read(&key)?))?;
        }
        Ok(())
    }
}
