//! A memory as one line of JSON, which `import` reads back with every field.

use std::collections::BTreeSet;

use meshnode_proto::{EntityId, Time};
use meshnode_store::Kind;
use serde::Serialize;

use crate::{Importance, Memory, Note, note::Value, timestamp};

/// The version of the export format that this build writes, and the newest that it reads.
pub(crate) const FORMAT: u64 = 1;

/// A memory's fields, as every front shows them in JSON.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Record {
    /// Its id.
    pub id: EntityId,
    /// Its kind.
    pub kind: &'static str,
    /// See [`Note`].
    pub text: String,
    /// See [`Note`].
    pub tags: BTreeSet<String>,
    /// See [`Note`].
    pub importance: Importance,
    /// See [`Note`].
    #[serde(serialize_with = "timestamp::rfc3339")]
    pub time: Time,
    /// See [`Note`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// See [`Note`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
    /// See [`Note`].
    #[serde(skip_serializing_if = "Option::is_none", rename = "ref")]
    pub reference: Option<String>,
    /// See [`Note`].
    pub forgotten: bool,
    /// See [`Note::rivals`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<Value>,
}

impl From<Memory> for Record {
    fn from(Memory { id, note, .. }: Memory) -> Self {
        let Note {
            text, tags, importance, time, source, thread, reference, forgotten, rivals, ..
        } = note;
        Self {
            id,
            kind: Note::NAME,
            text,
            tags,
            importance,
            time,
            source,
            thread,
            reference,
            forgotten,
            conflicts: rivals.into_iter().map(|rival| rival.0).collect(),
        }
    }
}

#[derive(Serialize)]
struct Line {
    #[serde(flatten)]
    record: Record,
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<u32>,
    origin: EntityId,
    meshnode: u64,
}

/// The line for `memory`, without its line end.
pub fn line(memory: Memory) -> String {
    let (position, origin) = (memory.note.position, memory.note.origin.unwrap_or(memory.id));
    let line = Line { record: memory.into(), position, origin, meshnode: FORMAT };
    serde_json::to_string(&line).expect("a record has only text keys")
}
