//! What is put to a model, and what comes back, in no dialect.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::Tier;

/// Something that a model may ask to have done.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tool {
    /// Up to 64 ASCII letters, digits, `_` and `-`.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// The JSON Schema of its input.
    pub parameters: Map<String, Json>,
}

/// A model's request for a [`Tool`], which need not make sense.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Call {
    pub(crate) id: String,
    /// The tool's name.
    pub name: String,
    pub(crate) arguments: String,
}

impl Call {
    /// Its input, if that is a JSON object.
    pub fn input(&self) -> Option<Map<String, Json>> {
        if self.arguments.trim().is_empty() {
            Some(Map::new())
        } else {
            serde_json::from_str(&self.arguments).ok()
        }
    }
}

/// What a model said on its way to an answer.
#[derive(Debug, Clone)]
pub struct Round {
    /// Its words.
    pub text: String,
    /// Its calls, each with its result.
    pub calls: Vec<(Call, String)>,
}

/// A prompt.
#[derive(Debug, Clone)]
pub struct Prompt {
    /// Who the model is, and what it knows.
    pub system: String,
    /// Earlier messages with their answers, oldest first.
    pub history: Vec<(String, String)>,
    /// The message to answer.
    pub message: String,
    /// What the model may call.
    pub tools: Vec<Tool>,
    /// What it has called so far.
    pub rounds: Vec<Round>,
    /// What sort of work it is.
    pub tier: Tier,
    /// The most tokens that the answer may take.
    pub max_tokens: u32,
    /// Whether any of it may reach only the household's own models.
    pub is_local_only: bool,
}

impl Prompt {
    /// One with nothing but a `message`.
    pub fn bare(message: impl Into<String>, max_tokens: u32) -> Self {
        Self {
            system: String::new(),
            history: Vec::new(),
            tools: Vec::new(),
            rounds: Vec::new(),
            message: message.into(),
            tier: Tier::Fast,
            max_tokens,
            is_local_only: false,
        }
    }

    /// About how many tokens it takes, erring high.
    pub fn size(&self) -> u64 {
        let history = self.history.iter().map(|(message, answer)| message.len() + answer.len());
        let tools = self.tools.iter().map(|tool| serde_json::json!(tool).to_string().len());
        let rounds = self.rounds.iter().flat_map(|round| {
            round
                .calls
                .iter()
                .map(|(call, result)| call.arguments.len() + result.len())
                .chain([round.text.len()])
        });
        (self.system.len() + self.message.len() + history.chain(tools).chain(rounds).sum::<usize>())
            .div_ceil(3) as u64
    }
}

/// What a call has used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    /// The prompt's.
    pub input: u64,
    /// The answer's.
    pub output: u64,
}

impl Tokens {
    /// The sum of both.
    pub fn plus(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
        }
    }
}

/// An answer.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reply {
    /// What it says.
    pub text: String,
    /// The tools that it wants first.
    pub calls: Vec<Call>,
    /// As its server counts them, or else by estimate.
    pub tokens: Tokens,
    /// Whether it stops at the prompt's limit, and not at its own end.
    pub is_cut: bool,
}
