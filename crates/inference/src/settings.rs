//! The optional `models.toml` in a home. It is read for each message, so a change counts at once.

use std::{collections::BTreeMap, io, path::PathBuf, time::Duration};

use meshnode_store::Home;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Deserializer, de};

use crate::{Error, Model, Result, Tier};

/// A device's settings for its models.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Whether to use the models of an Ollama on this device without their being added.
    pub find_ollama: bool,
    /// The tokens that unattended calls may use in a day, of models that are not local.
    pub daily_budget: u64,
    /// The most tokens that an answer may take.
    pub answer_tokens: u32,
    /// The most tokens that the agent's identity and memories may take of a prompt.
    pub memory_tokens: usize,
    /// Where a SearXNG server takes searches.
    pub search_url: Option<String>,
    /// The names of each tier's models, in order. They come before those that were added to it.
    #[serde(deserialize_with = "by_tier")]
    pub tier_models: BTreeMap<Tier, Vec<String>>,
    /// For each tier, how many seconds a model may be silent.
    #[serde(deserialize_with = "by_tier")]
    timeouts: BTreeMap<Tier, u32>,
    #[serde(rename = "rule")]
    pub(crate) rules: Vec<TagRule>,
    #[serde(rename = "profile")]
    profiles: Vec<Profile>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            find_ollama: true,
            daily_budget: 200_000,
            answer_tokens: 4096,
            memory_tokens: 2000,
            search_url: None,
            tier_models: BTreeMap::new(),
            timeouts: BTreeMap::new(),
            rules: Vec::new(),
            profiles: Vec::new(),
        }
    }
}

/// A tier's name in any letter case.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct TypedTier(#[serde(deserialize_with = "tier")] Tier);

fn tier<'de, D: Deserializer<'de>>(from: D) -> Result<Tier, D::Error> {
    String::deserialize(from)?.parse().map_err(de::Error::custom)
}

/// Reads a table whose keys are the names of tiers.
fn by_tier<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<BTreeMap<Tier, T>, D::Error> {
    let table = BTreeMap::<TypedTier, T>::deserialize(from)?;
    Ok(table.into_iter().map(|(TypedTier(tier), value)| (tier, value)).collect())
}

/// Sends a message with one of some words or tags to a tier.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TagRule {
    pub keywords: Vec<String>,
    #[serde(deserialize_with = "tier")]
    pub tier: Tier,
    #[serde(default = "TagRule::usual_priority")]
    pub priority: i32,
}

impl TagRule {
    pub fn usual_priority() -> i32 {
        10
    }
}

/// Where a system prompt goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SystemPlace {
    /// Where the dialect has it.
    Standard,
    /// Before the first message.
    Omit,
}

/// The markup that a system prompt is wrapped in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Structure {
    Markdown,
    Xml,
    Plain,
}

/// How a model is told whether to think. It is to think only for the tier `reason`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Thinking {
    /// It is not told.
    Auto,
    /// With a number of tokens.
    Budget,
    /// With a switch.
    Toggle,
}

/// How to address the models whose ids match a pattern. Many refuse a temperature, so none is sent
/// unasked.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Profile {
    #[serde(deserialize_with = "pattern")]
    pattern: Option<Regex>,
    pub system: SystemPlace,
    pub structure: Structure,
    temperature: Option<f64>,
    code_temperature: Option<f64>,
    reasoning_temperature: Option<f64>,
    pub reasoning_effort: Option<String>,
    pub thinking: Thinking,
    pub thinking_tokens: u32,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            pattern: None,
            system: SystemPlace::Standard,
            structure: Structure::Plain,
            temperature: None,
            code_temperature: None,
            reasoning_temperature: None,
            reasoning_effort: None,
            thinking: Thinking::Auto,
            thinking_tokens: 2048,
        }
    }
}

fn pattern<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Regex>, D::Error> {
    let built = RegexBuilder::new(&String::deserialize(from)?).case_insensitive(true).build();
    built.map(Some).map_err(|_| de::Error::custom("that is not a regular expression"))
}

impl Profile {
    pub fn temperature_for(&self, tier: Tier) -> Option<f64> {
        match tier {
            Tier::Code => self.code_temperature.or(self.temperature),
            Tier::Reason => self.reasoning_temperature.or(self.temperature),
            _ => self.temperature,
        }
    }
}

impl Settings {
    /// The path of the settings file.
    pub fn file(home: &Home) -> PathBuf {
        home.path().join("models.toml")
    }

    /// Reads the home's settings. No file means the defaults.
    pub fn load(home: &Home) -> Result<Self> {
        let path = Self::file(home);
        let text = match meshnode_platform::text::read_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            text => text.map_err(meshnode_store::Error::at(&path))?,
        };
        toml::from_str(&text).map_err(|error| {
            let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
            Error::Settings(path, line, error.message().to_owned())
        })
    }

    /// Whether the owner has written any profile.
    pub fn has_profiles(&self) -> bool {
        !self.profiles.is_empty()
    }

    /// The first of the owner's profiles that fits `model`, or else what suits its family.
    pub(crate) fn profile(&self, model: &Model) -> Profile {
        let fits = |profile: &&Profile| {
            profile.pattern.as_ref().is_none_or(|pattern| pattern.is_match(&model.id))
        };
        let id = model.id.to_lowercase();
        let plain = Profile::default();
        match self.profiles.iter().find(fits) {
            Some(own) => own.clone(),
            None if id.contains("claude") => Profile { structure: Structure::Xml, ..plain },
            None if id.contains("deepseek-r1") => {
                Profile { system: SystemPlace::Omit, temperature: Some(0.6), ..plain }
            }
            None if id.contains("qwen3") && !id.contains("coder") && !id.contains("instruct") => {
                Profile { thinking: Thinking::Toggle, ..plain }
            }
            None => plain,
        }
    }

    /// How long a model of `tier` may be silent.
    pub(crate) fn timeout(&self, tier: Tier) -> Duration {
        let default_seconds = if matches!(tier, Tier::Code | Tier::Reason) { 300 } else { 180 };
        let seconds = self.timeouts.get(&tier).copied().unwrap_or(default_seconds);
        Duration::from_secs(seconds.max(1).into())
    }
}
