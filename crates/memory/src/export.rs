//! A memory as one line of JSON, which `import` reads back with every field.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::EntityId;
use serde::{Deserialize, Serialize};
use serde_json::{Map, json};

use crate::{Entry, Field, Reader, Result, Shape};

/// The version of the export format that this build writes, and the newest that it reads.
pub(crate) const FORMAT: u64 = 3;

/// The agent that a stack belongs to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    /// Its name.
    pub name: String,
    /// Whether it is its household's default agent.
    #[serde(rename = "default", default)]
    pub is_default: bool,
}

/// Where a stack's memories are in view.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Ties {
    /// The stack's agent.
    pub owner: Option<Owner>,
    /// The projects that the stack belongs to.
    pub projects: BTreeSet<String>,
    /// The other agents that the stack is lent to.
    pub lent_to: BTreeSet<String>,
}

/// The ties of each stack, by its id.
pub type TiesByStack = BTreeMap<EntityId, Ties>;

/// How another household knows a memory that a line links to.
#[derive(Serialize, Deserialize)]
pub(crate) struct Target {
    pub stack: String,
    pub origin: EntityId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<Owner>,
}

/// The line for `entry`, without its line end.
pub fn line(
    reader: &Reader,
    ties: &TiesByStack,
    Entry { id, memory, .. }: &Entry,
) -> Result<String> {
    let mut links = Map::new();
    for &field in Field::ALL.iter().filter(|field| field.shape() == Shape::Links) {
        for id in memory.links(field) {
            if let Some(Entry { memory: linked, .. }) = reader.get(id)? {
                let target = Target {
                    stack: reader.stack_name(linked.stack)?.to_owned(),
                    origin: linked.origin.unwrap_or(id),
                    agent: ties.get(&linked.stack).and_then(|ties| ties.owner.clone()),
                };
                links.insert(id.to_string(), json!(target));
            }
        }
    }
    let mut line = Map::from_iter([("id".to_owned(), json!(id))]);
    line.extend(memory.to_json());
    if !links.is_empty() {
        line.insert("links".into(), links.into());
    }
    line.insert("stack".into(), reader.stack_name(memory.stack)?.into());
    if let Some(Ties { owner, projects, lent_to }) = ties.get(&memory.stack) {
        line.insert("agent".into(), json!(owner));
        for (name, texts) in [("projects", projects), ("lent_to", lent_to)] {
            if !texts.is_empty() {
                line.insert(name.into(), json!(texts));
            }
        }
    }
    line.insert("origin".into(), json!(memory.origin.unwrap_or(*id)));
    line.insert("meshnode".into(), FORMAT.into());
    Ok(serde_json::Value::Object(line).to_string())
}
