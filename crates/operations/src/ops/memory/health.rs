//! How much attention the memory needs.
//!
//! *Anxiety* is a score from 0 to 100 that rises as work goes unsaved, the model's context fills
//! up, and memories wait to be sorted out.

use meshnode_error::Result;
use meshnode_memory::{
    Changed, Field, Value, Values,
    anxiety::{self, DEFAULT_CONTEXT, Level, TokenUsage},
    diagnosis::Finding,
};
use meshnode_proto::EntityId;
use meshnode_session::{Authority, Checked, Effect, Operation};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Measures anxiety, and at the critical level saves a checkpoint.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Anxiety {
    /// How many tokens of the model's context are used [default: 500 a minute since the last checkpoint]
    #[arg(long, value_name = "N")]
    pub tokens: Option<u64>,
    /// How many fit
    #[arg(long, value_name = "N", default_value_t = DEFAULT_CONTEXT)]
    #[serde(default = "default_token_limit")]
    pub token_limit: u64,
    /// Save no checkpoint, even at the critical level
    #[arg(long)]
    #[serde(default)]
    pub peek: bool,
    /// Whether to measure only the five parts that a stack has, and leave out the two parts for
    /// token usage and unsaved work. It has no effect if `tokens` is given: then all seven count.
    #[arg(skip)]
    #[serde(skip)]
    pub stack_only: bool,
}

fn default_token_limit() -> u64 {
    DEFAULT_CONTEXT
}

/// A measurement, and what came of it.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Measured {
    /// The measurement.
    #[serde(flatten)]
    pub anxiety: anxiety::Anxiety,
    /// The emergency checkpoint.
    pub checkpoint: Option<EntityId>,
}

impl Operation for Anxiety {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::ReadsAndRecords;
    type Output = Measured;

    fn run(self, session: &mut Checked<Self>) -> Result<Measured> {
        let measures_all_parts = !self.stack_only || self.tokens.is_some();
        let usage = TokenUsage { used: self.tokens, limit: self.token_limit };
        let usage = measures_all_parts.then_some(usage);
        let anxiety = session.recall(|reader| anxiety::measure(reader, usage))?;

        let mut checkpoint = None;
        if anxiety.level == Level::Critical && !self.peek {
            let why = format!("Saved at anxiety {}", anxiety.score);
            let saved = session.author(|author| author.save_in_haste("emergency", &why))?;
            checkpoint = Some(saved.id);
        }
        Ok(Measured { anxiety, checkpoint })
    }

    fn record_nothing(&mut self) {
        self.peek = true;
    }
}

/// Saves a checkpoint which says that a conversation is about to be compacted.
pub struct NoteCompaction;

impl Operation for NoteCompaction {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Changed;

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        session.author(|author| {
            author.save_in_haste("compaction", "Saved before a conversation was compacted")
        })
    }
}

/// Looks over the structure of the memory, and saves the report as a diagnostic.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Diagnose {
    /// Who asks for it, if not you; they must be trusted enough
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
}

/// A saved report.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Diagnosed {
    /// The diagnostic.
    #[serde(flatten)]
    pub saved: Changed,
    /// What it found.
    pub findings: Vec<Finding>,
}

impl Operation for Diagnose {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Diagnosed;

    fn run(self, session: &mut Checked<Self>) -> Result<Diagnosed> {
        let mut values = Values::new();
        if let Some(source) = self.source {
            values.insert(Field::Source, Value::Text(source));
        }
        let (saved, findings) = session.author(|author| author.diagnose(values))?;
        Ok(Diagnosed { saved, findings })
    }
}
