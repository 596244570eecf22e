//! Fields that two devices changed while apart.

use meshnode_memory::{
    note::{self, Changed, Value},
    timestamp,
};
use meshnode_proto::{EntityId, EventId, IdPrefix, Time};
use serde::Serialize;

use crate::{Authority, Node, Operation, Result, names::Names};

/// Lists the unsettled conflicts.
pub struct Conflicts;

/// One field of one memory.
#[derive(Debug, Serialize)]
pub struct ConflictEntry {
    /// The memory.
    pub id: EntityId,
    /// `text` or `importance`.
    pub field: &'static str,
    /// The value that holds for now, and then the others.
    pub versions: Vec<VersionEntry>,
}

/// One side of a conflict.
#[derive(Debug, Serialize)]
pub struct VersionEntry {
    /// What [`Settle`] knows it by.
    pub number: usize,
    /// The value, under its field's name.
    #[serde(flatten)]
    pub value: Value,
    /// The event that wrote it. An imported conflict has none.
    pub event: Option<EventId>,
    /// That event's author.
    pub device: Option<String>,
    /// That event's claimed time.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    pub time: Option<Time>,
}

impl Operation for Conflicts {
    const AUTHORITY: Authority = Authority::Agent;
    type Output = Vec<ConflictEntry>;

    fn run(self, node: &mut Node) -> Result<Vec<ConflictEntry>> {
        let stack = node.stack()?;
        node.read(|view| {
            let names = Names::of(view)?;
            let version = |note::Version { number, value, written }| VersionEntry {
                number,
                value,
                event: written.map(|(event, _, _)| event),
                device: written.map(|(_, author, _)| names.get(author)),
                time: written.map(|(_, _, time)| time),
            };
            let entry = |note::Conflict { id, field, versions }| ConflictEntry {
                id,
                field,
                versions: versions.into_iter().map(version).collect(),
            };
            Ok(note::conflicts(view, stack)?.into_iter().map(entry).collect())
        })
    }
}

/// Settles a conflict by keeping one version.
#[derive(Debug, clap::Args)]
pub struct Settle {
    /// The memory's id, or its first digits
    pub id: IdPrefix,
    /// The number of the version to keep, as `conflicts` lists it
    #[arg(long, value_name = "N")]
    pub keep: usize,
}

impl Operation for Settle {
    const AUTHORITY: Authority = Authority::Agent;
    type Output = Changed;

    fn run(self, node: &mut Node) -> Result<Changed> {
        node.write(|writer| Ok(note::settle(writer, &self.id, self.keep)?))
    }
}
