//! What two devices changed while apart.

mod settings;
pub(crate) mod texts;

use std::fmt;

use meshnode_error::{Class, Explain, Result};
use meshnode_memory::{Changed, Conflict, Error as MemoryError, Lens, Version, Written, timestamp};
use meshnode_proto::{EntityId, EventId, IdPrefix, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, names::Names};
use meshnode_store::{View, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Lists the unsettled conflicts: of memories, of every agent and stack unless some are named, and
/// then of scripts, souls, skills, jobs, anchors and agents.
pub struct Conflicts;

/// One field of a memory, one setting of a job, an anchor or an agent, or a script, soul or skill.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ConflictEntry {
    /// Its id.
    pub id: EntityId,
    /// What sort of thing it is.
    pub of: ConflictSubject,
    /// Its name, unless it is a memory.
    pub name: Option<String>,
    /// The agent whose soul or skill it is.
    pub agent: Option<String>,
    /// The field's name.
    pub field: &'static str,
    /// The value that holds for now, and then the others.
    pub versions: Vec<VersionEntry>,
}

/// The sort of thing that a conflict is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ConflictSubject {
    /// A memory.
    Memory,
    /// A script that jobs run.
    Script,
    /// An agent's soul.
    Soul,
    /// An agent's skill.
    Skill,
    /// A job.
    Job,
    /// An agent's anchor.
    Anchor,
    /// An agent's profile.
    Agent,
}

impl fmt::Display for ConflictSubject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A formatter is a serializer that writes a variant's name.
        self.serialize(f)
    }
}

/// One side of a conflict.
#[derive(Debug, Serialize, JsonSchema)]
pub struct VersionEntry {
    /// What [`Settle`] knows it by.
    pub number: usize,
    /// The value, under its field's name.
    #[serde(flatten, serialize_with = "under_field_name")]
    #[schemars(schema_with = "meshnode_memory::schema::of_version")]
    pub value: Written,
    /// What goes with the text of a script, soul or skill: its writer, grants and description.
    /// For a setting, its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The event that wrote it. An imported conflict has none.
    pub event: Option<EventId>,
    /// That event's author.
    pub device: Option<String>,
    /// That event's claimed time.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    #[schemars(with = "Option<String>")]
    pub time: Option<Time>,
}

impl Operation for Conflicts {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<ConflictEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<ConflictEntry>> {
        let names = session.read(Names::of)?;
        let request = session.scope_request().widened();
        let of_memories =
            session.recall_at(request, None, None, |reader| Ok(reader.conflicts()?))?;
        let mut conflicts: Vec<_> =
            of_memories.into_iter().map(|conflict| of_memory(conflict, &names)).collect();
        conflicts.extend(session.read_as_agent(of_other_kinds)?);
        Ok(conflicts)
    }
}

fn of_memory(conflict: Conflict, names: &Names) -> ConflictEntry {
    let entry = |Version { number, value, written }| VersionEntry {
        number,
        value,
        detail: None,
        event: written.map(|(event, _, _)| event),
        device: written.map(|(_, author, _)| names.get(author)),
        time: written.map(|(_, _, time)| time),
    };
    ConflictEntry {
        id: conflict.id,
        of: ConflictSubject::Memory,
        name: None,
        agent: None,
        field: conflict.field.name(),
        versions: conflict.versions.into_iter().map(entry).collect(),
    }
}

/// The conflicts of all but memories that `lens` is shown.
pub(crate) fn of_other_kinds(view: &View, lens: &Lens) -> Result<Vec<ConflictEntry>> {
    let mut conflicts = texts::in_conflict(view, lens)?;
    conflicts.extend(settings::in_conflict(view, lens)?);
    Ok(conflicts)
}

fn under_field_name<S: serde::Serializer>(value: &Written, to: S) -> Result<S::Ok, S::Error> {
    value.to_json().serialize(to)
}

/// Settles a conflict by keeping one version.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Settle {
    /// The id that `conflicts` lists, or its first digits
    pub id: IdPrefix,
    /// The number of the version to keep, as `conflicts` lists it
    #[arg(long, value_name = "N")]
    pub keep: usize,
}

impl Settle {
    /// Settles the conflict, if it is not a memory's and `lens` is shown it.
    fn of_other_kind(&self, writer: &mut Writer, lens: &Lens) -> Result<Option<Changed>> {
        if let Some(settled) = texts::settle(writer, lens, self)? {
            return Ok(Some(settled));
        }
        settings::settle(writer, lens, self)
    }
}

impl Operation for Settle {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = Changed;

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        let settled = session.write_as_agent(|writer, lens| self.of_other_kind(writer, lens))?;
        if let Some(settled) = settled {
            return Ok(settled);
        }
        match session.author(|author| author.settle(&self.id, self.keep)) {
            Err(error) if matches!(error.find(), Some(MemoryError::NotAMemory(..))) => {
                Err(NoSuchConflict(self.id).into())
            }
            settled => settled,
        }
    }
}

/// No conflict in view has an id that starts with these digits.
#[derive(Debug, thiserror::Error)]
#[error("no conflict has the id {0}")]
pub struct NoSuchConflict(pub IdPrefix);

impl Explain for NoSuchConflict {
    fn class(&self) -> Class {
        Class::NotFound
    }

    fn hint(&self) -> Option<String> {
        Some("`meshnode conflicts` shows them".to_owned())
    }
}
