//! How far sources are believed.

use meshnode_error::Result;
use meshnode_memory::{
    Changed, Field, Value, Values,
    trust::{Chain, GENERAL, Trust},
};
use meshnode_proto::IdPrefix;
use meshnode_session::{Authority, Checked, Effect, Operation, names};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::{
    parsing::{fraction, some_fraction},
    schemas::keep_empty_values,
};
use crate::entry::{InputError, at_most_one, parsed};

/// The most sources in a chain.
const MAX_CHAIN: usize = 64;

fn parse_domain(name: &str) -> Result<String, String> {
    names::checked(name).map_err(|why| why.to_string())
}

fn deserialize_domain<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    parsed(from, parse_domain)
}

fn general() -> String {
    GENERAL.to_owned()
}

/// Assesses a source, in one domain.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
#[schemars(transform = keep_empty_values)]
pub struct SetTrust {
    /// The source, as memories name it
    pub name: String,
    /// From 0 to 1; it drifts back to 0.5 in a hundred days
    #[arg(value_parser = fraction, required_unless_present = "from_episodes", conflicts_with = "from_episodes")]
    #[serde(default, deserialize_with = "some_fraction")]
    pub score: Option<f64>,
    /// Take the score that its episodes give
    #[arg(long)]
    #[serde(default)]
    pub from_episodes: bool,
    /// In what; a memory's tags are its domains
    #[arg(long, value_name = "NAME", default_value = GENERAL, value_parser = parse_domain)]
    #[serde(default = "general", deserialize_with = "deserialize_domain")]
    pub domain: String,
    /// Why
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// A memory that shows it; may be repeated
    #[arg(long, value_name = "ID")]
    #[serde(default)]
    pub evidence: Vec<IdPrefix>,
    /// Keep its scores from drifting
    #[arg(long)]
    #[serde(default)]
    pub protect: bool,
}

impl Operation for SetTrust {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = Changed;

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        at_most_one(&[("score", self.score.is_some()), ("from_episodes", self.from_episodes)])?;
        if self.score.is_none() && !self.from_episodes {
            return Err(InputError::Missing("score".to_owned()).into());
        }
        let mut values = Values::from([
            (Field::Text, self.name.trim().into()),
            (Field::Evidence, Field::Evidence.links(&self.evidence)),
        ]);
        if let Some(reason) = self.reason {
            values.insert(Field::Description, Value::Text(reason));
        }
        if self.protect {
            values.insert(Field::Protected, Value::SET);
        }
        session.author(|author| author.set_trust(values, &self.domain, self.score))
    }
}

/// Says how far a source is believed now, and what that lets it do.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct ShowTrust {
    /// The source
    pub name: String,
    /// In what
    #[arg(long, value_name = "NAME", default_value = GENERAL)]
    #[serde(default = "general")]
    pub domain: String,
}

impl Operation for ShowTrust {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Trust;

    fn run(self, session: &mut Checked<Self>) -> Result<Trust> {
        session.recall(|reader| reader.trust(&self.name, &self.domain))
    }
}

/// Says how far to believe what was passed along by several sources.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct TrustChain {
    /// The sources, from the one who told you to the one who said it first
    #[arg(required = true, num_args = 1..=MAX_CHAIN)]
    pub names: Vec<String>,
    /// In what
    #[arg(long, value_name = "NAME", default_value = GENERAL)]
    #[serde(default = "general")]
    pub domain: String,
}

impl Operation for TrustChain {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Chain;

    fn run(self, session: &mut Checked<Self>) -> Result<Chain> {
        if self.names.len() > MAX_CHAIN {
            let expected = format!("a list of at most {MAX_CHAIN} items");
            return Err(InputError::WrongForm { property: "names".to_owned(), expected }.into());
        }
        session.recall(|reader| reader.trust_chain(&self.names, &self.domain))
    }
}
