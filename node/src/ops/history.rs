//! Every change that one memory has been through.

use meshnode_memory::{note, timestamp};
use meshnode_proto::{EventId, IdPrefix, Time};
use serde::Serialize;

use super::envelope::payload_json;
use crate::{Authority, Node, Operation, Result, names::Names};

/// Lists a memory's changes, in the order in which they apply.
#[derive(Debug, clap::Args)]
pub struct History {
    /// The memory's id, or its first digits
    pub id: IdPrefix,
}

/// One change.
#[derive(Debug, Serialize)]
pub struct HistoryEntry {
    /// Its event.
    pub event: EventId,
    /// When its author says that it was made.
    #[serde(serialize_with = "timestamp::rfc3339")]
    pub time: Time,
    /// Its author's name.
    pub device: String,
    /// Its rule.
    pub rule: String,
    /// Whether a removal made it void.
    pub void: bool,
    /// Its payload, unless that is erased or missing.
    pub change: Option<serde_json::Value>,
    /// The memory's text after it.
    pub text: Option<String>,
}

impl Operation for History {
    const AUTHORITY: Authority = Authority::Agent;
    type Output = Vec<HistoryEntry>;

    fn run(self, node: &mut Node) -> Result<Vec<HistoryEntry>> {
        node.read(|view| {
            let (names, mut entries) = (Names::of(view)?, Vec::new());
            note::history(view, &self.id, |step| {
                entries.push(HistoryEntry {
                    event: step.id,
                    time: step.header.time,
                    device: names.get(step.header.author),
                    rule: step.header.rule.clone(),
                    void: step.void,
                    change: step.body.map(|body| payload_json(&body.payload)),
                    text: step.state.map(|note| note.text),
                });
            })?;
            Ok(entries)
        })
    }
}
