//! How much attention the memory needs.

use meshnode_error::Result;
use meshnode_memory::{
    Changed, Field, Value,
    anxiety::{self, DEFAULT_CONTEXT, Level},
    diagnosis::Finding,
};
use meshnode_proto::EntityId;
use meshnode_session::{Authority, Checked, Effect, Operation};
use schemars::JsonSchema;
use serde::Serialize;

/// Measures anxiety, and at the critical level saves a checkpoint.
#[derive(Debug, clap::Args)]
pub struct Anxiety {
    /// How many tokens of the model's context are used [default: 500 a minute since the last checkpoint]
    #[arg(long, value_name = "N")]
    pub tokens: Option<u64>,
    /// How many fit
    #[arg(long, value_name = "N", default_value_t = DEFAULT_CONTEXT)]
    pub token_limit: u64,
    /// Save no checkpoint, even at the critical level
    #[arg(long)]
    pub peek: bool,
    /// Whether to measure only the five parts that a stack has.
    #[arg(skip)]
    pub stack_only: bool,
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
        let tokens = (!self.stack_only || self.tokens.is_some())
            .then_some(anxiety::Session { used: self.tokens, limit: self.token_limit });
        let anxiety = session.recall(|reader| anxiety::measure(reader, tokens))?;
        let why = format!("Saved at anxiety {}", anxiety.score);
        let saved = (anxiety.level == Level::Critical && !self.peek)
            .then(|| session.author(|author| author.save_in_haste("emergency", &why)));
        Ok(Measured { checkpoint: saved.transpose()?.map(|saved| saved.id), anxiety })
    }

    fn record_nothing(&mut self) {
        self.peek = true;
    }
}

/// Saves a checkpoint which says that a conversation is about to be compacted.
pub struct NoteCompaction;

impl Operation for NoteCompaction {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = Changed;

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        session.author(|author| {
            author.save_in_haste("compaction", "Saved before a conversation was compacted")
        })
    }
}

/// Looks over the structure of the memory, and saves the report as a diagnostic.
#[derive(Debug, clap::Args)]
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
        let values =
            self.source.map(|source| (Field::Source, Value::Text(source))).into_iter().collect();
        session
            .author(|author| author.diagnose(values))
            .map(|(saved, findings)| Diagnosed { saved, findings })
    }
}
