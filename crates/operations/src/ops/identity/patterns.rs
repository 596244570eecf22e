//! The owner's own patterns, which say how a text moves the agent's vector.

use meshnode_error::{Noun, Result};
use meshnode_identity::{
    Billionths,
    vector::{self, Pattern, Patterns, Values},
};
use meshnode_session::{Authority, Checked, Effect, Operation, names};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::entry::parsed;

const PATTERN: Noun = Noun::new("pattern").added_by("identity pattern add");
/// The furthest that a pattern may move one dimension.
const MAX_DELTA: f64 = 0.3;

/// Parses one number for each dimension, with commas or spaces between and perhaps in brackets.
fn parse_delta(typed: &str) -> Result<Values, String> {
    let parse_part = |part: &str| {
        // A delta that was copied from a document may have a typographic minus.
        let number = part.replace('−', "-").parse().ok()?;
        Billionths::within(number, -MAX_DELTA, MAX_DELTA).ok()
    };
    let parts = typed.trim().trim_matches(['[', ']']).split([',', ' ']);
    let numbers: Option<Vec<_>> = parts.filter(|part| !part.is_empty()).map(parse_part).collect();
    let delta = numbers.and_then(|numbers| numbers.try_into().ok());
    delta.ok_or_else(|| "write four numbers from -0.3 to 0.3, like 0.1,0,-0.05,0".to_owned())
}

fn deserialize_delta<'de, D: Deserializer<'de>>(from: D) -> Result<Values, D::Error> {
    parsed(from, parse_delta)
}

/// Adds a pattern, which is tried before the built-in ones. Past transitions stay as they are.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct AddPattern {
    /// Its name
    pub name: String,
    /// A regular expression, matched anywhere in the input, whatever its letter case
    pub regex: String,
    /// What it adds to cognitive, emotional, adaptive and coherence
    #[arg(long, value_name = "C,E,A,C", allow_hyphen_values = true, value_parser = parse_delta)]
    #[serde(deserialize_with = "deserialize_delta")]
    #[schemars(with = "String")]
    pub delta: Values,
    /// A protocol that it calls for; may be repeated
    #[arg(long = "protocol", value_name = "NAME")]
    #[serde(default)]
    #[schemars(extend("x-alias" = "protocol"))]
    pub protocols: Vec<String>,
}

impl Operation for AddPattern {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    type Output = Pattern;

    fn run(self, session: &mut Checked<Self>) -> Result<Pattern> {
        let pattern = Pattern {
            name: names::checked(&self.name.to_lowercase())?,
            regex: self.regex,
            effect: vector::Effect { delta: self.delta, protocols: self.protocols },
        };
        session.write_as_agent(|writer, lens| Ok(Patterns::add(writer, lens.agent, &pattern)?))?;
        Ok(pattern)
    }
}

/// Lists the patterns that were added, in the order that they are tried.
pub struct ListPatterns;

impl Operation for ListPatterns {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<Pattern>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Pattern>> {
        session.read_as_agent(|view, lens| Ok(Patterns::of(view, lens.agent)?.0))
    }
}

/// Removes a pattern.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct RemovePattern {
    /// Its name
    pub name: String,
}

impl Operation for RemovePattern {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = Pattern;

    fn run(self, session: &mut Checked<Self>) -> Result<Pattern> {
        session.write_as_agent(|writer, lens| {
            let Patterns(patterns) = Patterns::of(writer, lens.agent)?;
            let pattern = PATTERN.find(&self.name, patterns, |pattern| &pattern.name)?;
            Patterns::remove(writer, lens.agent, pattern.name.clone())?;
            Ok(pattern)
        })
    }
}

#[test]
fn a_delta_is_four_small_numbers() {
    let delta = parse_delta("[0.1, 0 −0.05,0.3]").unwrap();
    assert_eq!(delta.map(|part| part.0), [100_000_000, 0, -50_000_000, 300_000_000]);
    for wrong in ["0,0,0", "0,0,0,0,0", "0,0,0,0.31", "0,0,0,x", "0,0,0,NaN"] {
        assert!(parse_delta(wrong).is_err(), "{wrong}");
    }
}
