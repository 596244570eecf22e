//! Having a model suggest memories, and settling its suggestions.

use std::ops::RangeInclusive;

use meshnode_consciousness::processing::{Decision, OpenSuggestion, Processed, Processing, settle};
use meshnode_error::Result;
use meshnode_memory::{Entry, Kind};
use meshnode_proto::{EntityId, IdPrefix};
use meshnode_session::{Authority, Checked, Effect, Operation, Reach};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::Choice;
use crate::{entry::at_most_one, ops::from_text};

const DEFAULT_BATCH: u8 = 20;
const BATCH_SIZES: RangeInclusive<i64> = 3..=100;
/// How much of a source's text is shown with a suggestion.
const SOURCE_CHARS: usize = 200;

fn default_batch() -> u8 {
    DEFAULT_BATCH
}

fn read_batch<'de, D: Deserializer<'de>>(from: D) -> Result<u8, D::Error> {
    from_text::number_in(from, BATCH_SIZES)
}

/// Has a model suggest episodes, beliefs and values. None is a memory until it is accepted.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct Suggest {
    /// Do not wait for 10 raw captures or 5 episodes
    #[arg(long)]
    #[serde(default)]
    pub now: bool,
    /// Wait for this many of either instead, or for a full batch
    #[arg(long, value_name = "N", conflicts_with = "now")]
    pub threshold: Option<usize>,
    /// The most memories in one prompt
    #[arg(long, value_name = "N", default_value_t = DEFAULT_BATCH, value_parser = clap::value_parser!(u8).range(BATCH_SIZES))]
    #[serde(default = "default_batch", deserialize_with = "read_batch")]
    pub batch: u8,
    /// Which models may answer.
    #[command(flatten)]
    #[serde(flatten)]
    pub choice: Choice,
}

/// What came of processing.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Suggested {
    /// Whether there was no model to ask.
    pub capture_only: bool,
    /// The new suggestions.
    pub suggestions: Vec<SuggestionEntry>,
    /// Why layers or proposals were passed over.
    pub passed_over: Vec<String>,
}

/// One open suggestion.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SuggestionEntry {
    /// Its id.
    pub id: EntityId,
    /// What it would be.
    pub kind: Kind,
    /// What it says.
    pub text: String,
    /// How sure the model is.
    pub confidence: f64,
    /// The model that made it.
    pub model: String,
    /// The memories that it cites.
    pub sources: Vec<Source>,
}

/// A memory that a suggestion cites.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Source {
    /// Its id.
    pub id: EntityId,
    /// How it starts.
    pub text: String,
}

impl From<OpenSuggestion> for SuggestionEntry {
    fn from(OpenSuggestion { id, suggestion, sources }: OpenSuggestion) -> Self {
        let source = |entry: Entry| Source {
            id: entry.id,
            text: entry.memory.text().chars().take(SOURCE_CHARS).collect(),
        };
        Self {
            id,
            kind: suggestion.kind,
            text: suggestion.text,
            confidence: f64::from(suggestion.confidence) / 100.0,
            model: suggestion.model,
            sources: sources.into_iter().map(source).collect(),
        }
    }
}

impl Operation for Suggest {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    const REACH: Reach = Reach::Model;
    type Output = Suggested;

    fn run(self, session: &mut Checked<Self>) -> Result<Suggested> {
        at_most_one(&[("now", self.now), ("threshold", self.threshold.is_some())])?;
        self.choice.check()?;
        let processing = Processing {
            now: self.now,
            threshold: self.threshold,
            batch: self.batch,
            models: self.choice.request(),
        };
        let Processed { capture_only, suggestions, passed_over } = processing.run(session)?;
        let suggestions = suggestions.into_iter().map(SuggestionEntry::from).collect();
        Ok(Suggested { capture_only, suggestions, passed_over })
    }
}

/// Lists the suggestions that are open, oldest first.
pub struct Suggestions;

impl Operation for Suggestions {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<SuggestionEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<SuggestionEntry>> {
        Ok(OpenSuggestion::all(session)?.into_iter().map(SuggestionEntry::from).collect())
    }
}

/// Accepts or dismisses a suggestion.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct SettleSuggestion {
    /// The suggestion's id, or its first digits
    pub id: IdPrefix,
    /// Whether it becomes a memory.
    #[arg(skip)]
    #[serde(skip)]
    pub accepts: bool,
}

/// A suggestion that was settled.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Settled {
    /// Its id.
    pub suggestion: EntityId,
    /// The id of the memory that it has become.
    pub id: Option<EntityId>,
}

impl Operation for SettleSuggestion {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = Settled;

    fn run(self, session: &mut Checked<Self>) -> Result<Settled> {
        let decision = if self.accepts { Decision::Accept } else { Decision::Dismiss };
        let (suggestion, id) = settle(session, &self.id, decision)?;
        Ok(Settled { suggestion, id })
    }
}

/// Accepts a suggestion. It is a type of its own since it only adds, where dismissing takes away.
#[derive(Deserialize, JsonSchema)]
pub(super) struct AcceptSuggestion {
    /// The suggestion's id, or its first digits
    id: IdPrefix,
}

impl Operation for AcceptSuggestion {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Settled;

    fn run(self, session: &mut Checked<Self>) -> Result<Settled> {
        let (suggestion, id) = settle(session, &self.id, Decision::Accept)?;
        Ok(Settled { suggestion, id })
    }
}
