//! Every change that one memory has been through.

use meshnode_error::Result;
use meshnode_memory::{Revision, timestamp};
use meshnode_proto::{EventId, IdPrefix, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, names::Names};
use schemars::JsonSchema;
use serde::Serialize;

use crate::ops::events::envelope::{payload_json, summary};

/// Lists a memory's changes, in the order in which they apply.
#[derive(Debug, clap::Args)]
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
    pub(crate) fn of(revision: Revision, names: &Names) -> Self {
        let Revision {
            event,
            time,
            rule,
            void,
            payload,
            text,
            confidence,
            trigger: written_by,
            ..
        } = revision;
        let summary = revision.summary.unwrap_or_else(|| summary(&rule, payload.as_deref()));
        let (device, change) = (names.get(revision.author), payload.as_deref().map(payload_json));
        Self { event, time, device, written_by, rule, void, change, summary, text, confidence }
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
