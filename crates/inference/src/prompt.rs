//! What is put to a model, and what comes back, in no dialect.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::Tier;

/// A low guess at the bytes in a token, so that sizes err high.
const BYTES_A_TOKEN: usize = 3;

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
    /// The JSON text of the input, as the model wrote it.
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

/// Everything that one call puts to a model.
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
    /// The tool calls that the model has made so far, with their results.
    pub rounds: Vec<Round>,
    /// What sort of work it is.
    pub tier: Tier,
    /// The most tokens that the answer may take.
    pub max_tokens: u32,
    /// Whether any of it may reach only the household's own models.
    pub is_local_only: bool,
}

impl Prompt {
    /// A prompt with nothing but a `message`.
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
        let mut bytes = self.system.len() + self.message.len();
        for (message, answer) in &self.history {
            bytes += message.len() + answer.len();
        }
        for tool in &self.tools {
            bytes += serde_json::json!(tool).to_string().len();
        }
        for round in &self.rounds {
            bytes += round.text.len();
            for (call, result) in &round.calls {
                bytes += call.arguments.len() + result.len();
            }
        }
        bytes.div_ceil(BYTES_A_TOKEN) as u64
    }
}

/// The tokens that a call has used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    /// The tokens of the prompt.
    pub input: u64,
    /// The tokens of the answer.
    pub output: u64,
}

impl Tokens {
    /// Adds two counts.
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
    /// The tokens used, as the server counts them or else by estimate.
    pub tokens: Tokens,
    /// Whether it stops at the prompt's limit, and not at its own end.
    pub is_cut: bool,
}
