//! The options that `agent run`, `spec` and the running of a goal share.

use std::ops::RangeInclusive;

use meshnode_session::moment::span_millis;
use meshnode_world::work::Step;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::ops::{Choice, from_text};

const DEFAULT_TIME: &str = "10m";
const DEFAULT_STEPS: u16 = 100;
const DEFAULT_TOKENS: u64 = 500_000;
const STEP_LIMITS: RangeInclusive<i64> = 0..=900;

/// How a run is tested, and how far it may go.
#[derive(Debug, Clone, clap::Args, Deserialize, JsonSchema)]
pub struct Bounds {
    /// The shell command that tests the work [default: the one from `world set`, or the usual one]
    #[arg(long, value_name = "COMMAND")]
    pub test: Option<String>,
    /// Run the tests, and so what the model wrote, with access to all that is yours
    #[arg(long)]
    // Only someone at the command line may ask for this, so it is no property.
    #[serde(skip)]
    pub no_sandbox: bool,
    /// The longest that it may take
    #[arg(long, value_name = "SPAN", default_value = DEFAULT_TIME, value_parser = span_millis)]
    #[serde(default = "default_time", deserialize_with = "from_text::span")]
    // Without `skip_serializing`, the schema would give the default in milliseconds.
    #[schemars(with = "String", skip_serializing, extend("default" = DEFAULT_TIME))]
    pub time: i64,
    /// The most calls of tools
    #[arg(long, value_name = "N", default_value_t = DEFAULT_STEPS, value_parser = clap::value_parser!(u16).range(STEP_LIMITS))]
    #[serde(default = "default_steps", deserialize_with = "read_steps")]
    pub steps: u16,
    /// The most tokens
    #[arg(long, value_name = "N", default_value_t = DEFAULT_TOKENS)]
    #[serde(default = "default_tokens")]
    pub tokens: u64,
    /// Which models may answer.
    #[command(flatten)]
    #[serde(flatten)]
    pub choice: Choice,
    /// Told of each step, for a person who is waiting. With none, the day's budget applies.
    #[arg(skip)]
    #[serde(skip)]
    pub watcher: Option<fn(&Step)>,
}

fn default_time() -> i64 {
    span_millis(DEFAULT_TIME).expect("the default is a span")
}

fn default_steps() -> u16 {
    DEFAULT_STEPS
}

fn default_tokens() -> u64 {
    DEFAULT_TOKENS
}

fn read_steps<'de, D: Deserializer<'de>>(from: D) -> Result<u16, D::Error> {
    from_text::number_in(from, STEP_LIMITS)
}
