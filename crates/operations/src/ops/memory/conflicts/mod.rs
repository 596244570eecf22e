//! What two devices changed while apart.

mod settings;
pub(crate) mod texts;

use meshnode_error::Result;
use meshnode_memory::{Changed, Conflict, Error as MemoryError, Lens, Version, Written, timestamp};
use meshnode_proto::{EntityId, EventId, IdPrefix, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, names::Names};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Legacy;

/// Lists the unsettled conflicts: of memories, of every agent and stack unless some are named, and
/// then of scripts, souls, skills, jobs, anchors and agents.
pub struct Conflicts;

/// One field of a memory, one setting of a job, an anchor or an agent, or a script, soul or skill.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ConflictEntry {
    /// Its id.
    pub id: EntityId,
    /// `memory`, `script`, `soul`, `skill`, `job`, `anchor` or `agent`.
    pub of: &'static str,
    /// Its name, unless it is a memory.
    pub name: Option<String>,
    /// The agent whose soul or skill it is.
    pub agent: Option<String>,
    /// The field's name.
    pub field: &'static str,
    /// The value that holds for now, and then the others.
    pub versions: Vec<VersionEntry>,
}

/// One side of a conflict.
#[derive(Debug, Serialize, JsonSchema)]
pub struct VersionEntry {
    /// What [`Settle`] knows it by.
    pub number: usize,
    /// The value, under its field's name.
    #[serde(flatten, serialize_with = "named")]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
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
        let version = |Version { number, value, written }| VersionEntry {
            number,
            value,
            detail: None,
            event: written.map(|(event, _, _)| event),
            device: written.map(|(_, author, _)| names.get(author)),
            time: written.map(|(_, _, time)| time),
        };
        let entry = |Conflict { id, field, versions }| ConflictEntry {
            id,
            of: "memory",
            name: None,
            agent: None,
            field: field.name(),
            versions: versions.into_iter().map(version).collect(),
        };
        let request = session.scope_request().widened();
        let of_memories = session.recall_at(request, None, None, |it| Ok(it.conflicts()?))?;
        Ok(of_memories.into_iter().map(entry).chain(session.as_agent(of_other_kinds)?).collect())
    }
}

/// The conflicts of all but memories that `lens` is shown.
pub(crate) fn of_other_kinds(view: &View, lens: &Lens) -> Result<Vec<ConflictEntry>> {
    let mut conflicts = texts::in_conflict(view, lens)?;
    conflicts.extend(settings::in_conflict(view, lens)?);
    Ok(conflicts)
}

fn named<S: serde::Serializer>(value: &Written, to: S) -> Result<S::Ok, S::Error> {
    value.to_json().serialize(to)
}

/// Settles a conflict by keeping one version.
#[derive(Debug, clap::Args)]
pub struct Settle {
    /// The id that `conflicts` lists, or its first digits
    pub id: IdPrefix,
    /// The number of the version to keep, as `conflicts` lists it
    #[arg(long, value_name = "N")]
    pub keep: usize,
}

impl Operation for Settle {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = Changed;

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        let settled =
            session.write_as_agent(|writer, lens| match texts::settle(writer, lens, &self)? {
                None => settings::settle(writer, lens, &self),
                settled => Ok(settled),
            })?;
        if let Some(settled) = settled {
            return Ok(settled);
        }
        match session.author(|author| author.settle(&self.id, self.keep)) {
            Err(error) if matches!(error.find(), Some(MemoryError::NotAMemory(..))) => {
                Err(Legacy::NoSuchId("conflict", self.id, "conflicts").into())
            }
            settled => settled,
        }
    }
}
