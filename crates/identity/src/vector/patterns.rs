//! The patterns that a household adds for one agent.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
};

use meshnode_proto::{AnyRule, Dice, EntityId, Header, Kind, Rule, is_valid_name};
use meshnode_store::{View, Writer};
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Effect;
use crate::{Result, Subject};

const MAX_PATTERNS: usize = 64;
const MAX_REGEX_BYTES: usize = 1000;
const MAX_COMPILED_BYTES: usize = 1 << 20;
/// The cache of compiled expressions is emptied once it holds more than this many.
const MAX_CACHED: usize = 4 * MAX_PATTERNS;

/// A regular expression, and the effect of an input that matches it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pattern {
    /// A name in lower case, unique among the agent's patterns.
    pub name: String,
    /// Matched anywhere in an input, whatever its letter case.
    pub regex: String,
    /// What a match does.
    pub effect: Effect,
}

/// An agent's patterns, in the order that they are tried.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Patterns(pub Vec<Pattern>);

impl Kind for Patterns {
    const NAME: &'static str = "patterns";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Pattern>(), AnyRule::of::<Remove>()]
    }
}

impl Rule for Pattern {
    type State = Patterns;
    const NAME: &'static str = "patterns.add";

    fn apply(self, state: Option<Patterns>, _: &Header) -> Option<Patterns> {
        let Patterns(mut all) = state.unwrap_or_default();
        let fits = is_valid_name(&self.name)
            && self.regex.len() <= MAX_REGEX_BYTES
            && self.effect.is_valid();
        match all.iter_mut().find(|old| old.name == self.name) {
            Some(old) => *old = self,
            None => all.push(self),
        }
        (fits && all.len() <= MAX_PATTERNS).then_some(Patterns(all))
    }

    fn example(_: Option<&Patterns>, dice: &mut Dice) -> Self {
        Self { name: dice.word(), regex: dice.word(), effect: Effect::example(dice) }
    }
}

#[derive(Serialize, Deserialize)]
struct Remove {
    name: String,
}

impl Rule for Remove {
    type State = Patterns;
    const NAME: &'static str = "patterns.remove";

    fn apply(self, state: Option<Patterns>, _: &Header) -> Option<Patterns> {
        let Patterns(mut all) = state?;
        all.retain(|pattern| pattern.name != self.name);
        Some(Patterns(all))
    }

    fn example(_: Option<&Patterns>, dice: &mut Dice) -> Self {
        Self { name: dice.word() }
    }
}

/// Compiles `regex`, through a cache: compiling costs more than all the rest of a transition.
fn compiled(regex: &str) -> Result<Regex> {
    static CACHE: Mutex<BTreeMap<String, Regex>> = Mutex::new(BTreeMap::new());
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(cached) = cache.get(regex) {
        return Ok(cached.clone());
    }
    let built =
        RegexBuilder::new(regex).case_insensitive(true).size_limit(MAX_COMPILED_BYTES).build();
    // The library's message draws the expression first, and gives the reason on its last line.
    let reason = |why: regex::Error| {
        why.to_string().lines().last().unwrap_or_default().replace("error: ", "")
    };
    let built = built.map_err(|why| Subject::Regex.invalid(reason(why)))?;
    if cache.len() > MAX_CACHED {
        cache.clear();
    }
    cache.insert(regex.to_owned(), built.clone());
    Ok(built)
}

impl Patterns {
    /// The patterns of `agent`.
    pub fn of(view: &View, agent: EntityId) -> Result<Self> {
        Ok(view.state(view.keyed_id::<Self>(&agent))?.unwrap_or_default())
    }

    /// The first pattern that `text` matches.
    pub(super) fn matching(&self, text: &str) -> Option<&Pattern> {
        self.0
            .iter()
            .find(|pattern| compiled(&pattern.regex).is_ok_and(|regex| regex.is_match(text)))
    }

    /// Adds `pattern`, replacing any of the same name.
    pub fn add(writer: &mut Writer, agent: EntityId, pattern: &Pattern) -> Result<()> {
        Subject::Regex.check_size(&pattern.regex, MAX_REGEX_BYTES)?;
        let Self(existing) = Self::of(writer, agent)?;
        let invalid = |why: &str| Err(Subject::Pattern.invalid(why));
        if compiled(&pattern.regex)?.is_match("") {
            return invalid("it matches every input");
        }
        if !pattern.effect.is_valid() {
            return invalid(
                "each delta is from -0.3 to 0.3, and it has up to 8 protocols, with names of 1 to 64 bytes",
            );
        }
        let others = existing.iter().filter(|other| other.name != pattern.name);
        if others.count() >= MAX_PATTERNS {
            return invalid("the agent has 64 patterns already");
        }
        writer.commit(writer.keyed_id::<Self>(&agent), pattern)?;
        Ok(())
    }

    /// Removes the pattern called `name`.
    pub fn remove(writer: &mut Writer, agent: EntityId, name: String) -> Result<()> {
        writer.commit(writer.keyed_id::<Self>(&agent), &Remove { name })?;
        Ok(())
    }
}
