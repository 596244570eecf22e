//! Every change that one memory has been through.

use meshnode_error::Result;
use meshnode_memory::{Revision, timestamp};
use meshnode_proto::{EventId, IdPrefix, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, names::Names};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ops::events::envelope::{payload_json, summary};

/// Lists a memory's changes, in the order in which they apply.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct History {
    /// The memory's id, or its first digits
    pub id: IdPrefix,
}

/// One change.
#[derive(Debug, Serialize, JsonSchema)]
pub struct HistoryEntry {
    /// Its event.
    pub event: EventId,
    /// When its author says that it was made.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub time: Time,
    /// Its author's name.
    pub device: String,
    /// What wrote it there, such as `cli` or `mcp:claude-code`.
    pub written_by: Option<String>,
    /// Its rule.
    pub rule: String,
    /// Whether a removal made it void.
    pub void: bool,
    /// Its payload, unless that is erased or missing.
    pub change: Option<serde_json::Value>,
    /// The change in a few words.
    pub summary: String,
    /// The memory's text after it.
    pub text: Option<String>,
    /// The memory's confidence after it, if that is new.
    pub confidence: Option<f64>,
}

impl HistoryEntry {
    pub(super) fn of(revision: Revision, names: &Names) -> Self {
        let payload = revision.payload.as_deref();
        Self {
            event: revision.event,
            time: revision.time,
            device: names.get(revision.author),
            written_by: revision.trigger,
            void: revision.void,
            change: payload.map(payload_json),
            summary: revision.summary.unwrap_or_else(|| summary(&revision.rule, payload)),
            rule: revision.rule,
            text: revision.text,
            confidence: revision.confidence,
        }
    }
}

impl Operation for History {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<HistoryEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<HistoryEntry>> {
        let history = session.recall(|reader| reader.history(reader.resolve(&self.id)?))?;
        let names = session.read(Names::of)?;
        Ok(history.into_iter().map(|revision| HistoryEntry::of(revision, &names)).collect())
    }
}
