//! What agents have besides memories, apart from any household: to import, or to carry to another.
//!
//! Bringing it in only adds. What is here already, or was removed or erased, stays as it is.

use meshnode_proto::{EntityId, Time};
use meshnode_store::{Rule, Step, View, Writer};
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

/// One agent's.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Own {
    /// Its name.
    pub name: String,
    pub(crate) profile: Profile,
    /// Its souls and skills.
    pub blueprints: Vec<Content>,
    /// Each change of soul: to which, why and when.
    pub(crate) switches: Vec<(Option<String>, String, Time)>,
    pub(crate) anchor: Anchor,
    pub(crate) snapshots: Vec<Snapshot>,
    pub(crate) patterns: Vec<Pattern>,
}

/// A task, whose id and dependencies are those of where it came from.
#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    pub(crate) origin: EntityId,
    /// What it asks for.
    pub work: Work,
    pub(crate) holder: Option<String>,
    /// Who completed it, and their note.
    pub(crate) ending: Option<(String, String)>,
}

/// A household's.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Belongings {
    /// The agents', with the default one first.
    pub agents: Vec<Own>,
    /// The board.
    pub tasks: Vec<Listing>,
    contacts: Vec<Contact>,
    owner: Option<ByteBuf>,
}

/// How much was new.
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
    fn of(view: &View, id: EntityId, name: String) -> Result<Self> {
        let (Persona { profile, anchor, .. }, blueprints) =
            (Persona::of(view, id)?, Blueprint::of(view, id)?);
        let name_of = |soul| {
            blueprints.iter().find(|(id, _)| Some(*id) == soul).map(|(_, it)| it.name.clone())
        };
        let switches = Persona::switches(view, id)?
            .into_iter()
            .map(|it| (name_of(it.soul), it.reason, it.time));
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

    /// Gives it to `agent`.
    pub fn bring(self, writer: &mut Writer, agent: EntityId, brought: &mut Brought) -> Result<()> {
        let held = Self::of(writer, agent, String::new())?;
        Persona::describe(writer, agent, held.profile.over(self.profile))?;
        for content in self.blueprints {
            let (id, was_erased) = Blueprint::id(writer, agent, content.sort, &content.name)?;
            if !was_erased && writer.state::<Blueprint>(id)?.is_none() {
                Blueprint::install(writer, agent, content)?;
                brought.souls += 1;
            }
        }
        for (soul, reason, time) in self.switches.into_iter().filter(|_| held.switches.is_empty()) {
            let soul =
                soul.map(|name| Blueprint::id(writer, agent, Sort::Soul, &name)).transpose()?;
            Persona::switch(writer, agent, &Switch { soul: soul.map(|(id, _)| id), reason, time })?;
        }
        if held.anchor == Anchor::default() && self.anchor != Anchor::default() {
            Persona::set_anchor(writer, agent, &self.anchor)?;
        }
        let is_held = |snapshot: &Snapshot| {
            held.snapshots.binary_search_by_key(&snapshot.time, |it| it.time).is_ok()
        };
        for snapshot in self.snapshots.into_iter().filter(|snapshot| !is_held(snapshot)) {
            Bond::bring(writer, agent, snapshot)?;
            brought.snapshots += 1;
        }
        let is_new =
            |pattern: &&Pattern| held.patterns.iter().all(|other| other.name != pattern.name);
        for pattern in self.patterns.iter().filter(is_new) {
            writer.commit(writer.keyed_id::<Patterns>(&agent), pattern)?;
        }
        Ok(())
    }
}

impl Listing {
    fn bring(self, writer: &mut Writer) -> Result<bool> {
        let here = |origin: &EntityId| writer.keyed_id::<Task>(origin);
        let (id, after) = (here(&self.origin), self.work.after.iter().map(here).collect());
        let is_new = writer.entity(id)?.is_none_or(|entity| entity.fold.root_entry().is_none());
        if is_new {
            writer.commit(id, &Work { after, ..self.work })?;
        }
        let Some((entity, task)) = writer.entity(id)?.zip(writer.state::<Task>(id)?) else {
            return Ok(is_new);
        };
        let mut was_claimed = false;
        writer
            .history(&entity, |step: Step<Task>| was_claimed |= step.header.rule == Claim::NAME)?;
        let spelt = |name: String| {
            Ok::<_, crate::Error>(
                writer.state::<Agent>(Agent::id(writer, &name))?.map_or(name, |it| it.name),
            )
        };
        let is_open = task.ending.is_none();
        let change = match (self.ending.filter(|_| is_open), self.holder) {
            (Some((agent, note)), _) => {
                let agent = spelt(agent)?;
                writer.commit(id, &Complete { agent, note, holder: task.holder })
            }
            (None, Some(agent)) if is_open && !was_claimed => {
                let agent = spelt(agent)?;
                writer.commit(id, &Claim { agent })
            }
            _ => return Ok(is_new),
        };
        Ok(change.map(|_| true)?)
    }
}

impl Belongings {
    /// Brings in all but the [agents'](Own::bring).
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
        if let (Some(key), None) = (self.owner, Owner::key(writer)?) {
            Owner::attach(writer, Some(&PgpKey::read(&key)?))?;
        }
        Ok(())
    }
}
