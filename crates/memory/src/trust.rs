//! How far each source is believed, and what that lets it change.
//!
//! A source's assessment is one memory, whose `scores` each hold a domain, a score and a time.
//! They are a set, so two devices' scores for one domain are both kept, and the lower counts.

use std::{collections::BTreeMap, str::FromStr};

use jiff::tz::TimeZone;
use meshnode_proto::Time;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Author, Changed, Edit, Error, Field, Filter, Invalid, Kind, Memory, Reader, Result, Value,
    Values,
    index::{card::days, plain},
    model::rounded,
    timestamp,
};

/// The domain that holds where no other is assessed.
pub const GENERAL: &str = "general";
/// The trust in a source that nobody has assessed.
pub(crate) const NEUTRAL: f64 = 0.5;
/// The share of the way to neutral that a score drifts each day.
const DRIFT_A_DAY: f64 = 0.01;
/// The factor by which each further source in a chain counts less than the one before.
const DECAY_A_HOP: f64 = 0.85;
/// An episode counts half as much for a source's record after this many days.
const EPISODE_HALF_LIFE_DAYS: f64 = 30.0;
/// The most episodes that are read from a source, and again about it.
const MAX_EPISODES: usize = 1000;

/// Something that a source may ask for, if it is trusted enough.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "`Gate::act` describes each")]
pub enum Gate {
    Suggest,
    ContradictWorld,
    ContradictSelf,
    ChangeValue,
    Diagnose,
    AskDeletion,
}

impl Gate {
    /// Every gate, from the lowest.
    pub const ALL: [Self; 6] = [
        Self::Suggest,
        Self::ContradictWorld,
        Self::ContradictSelf,
        Self::ChangeValue,
        Self::Diagnose,
        Self::AskDeletion,
    ];

    /// The act that the gate guards, in words.
    pub fn act(self) -> &'static str {
        match self {
            Self::Suggest => "suggest a belief, a goal or a plan",
            Self::ContradictWorld => "contradict a belief about the world",
            Self::ContradictSelf => "contradict what the agent holds about itself",
            Self::ChangeValue => "change a value or a trust assessment",
            Self::Diagnose => "diagnose",
            Self::AskDeletion => "ask for something to be forgotten",
        }
    }

    /// The least trust that passes.
    pub fn needs(self) -> f64 {
        match self {
            Self::Suggest => 0.3,
            Self::ContradictWorld => 0.6,
            Self::ContradictSelf => 0.7,
            Self::ChangeValue => 0.8,
            Self::Diagnose => 0.85,
            Self::AskDeletion => 0.9,
        }
    }

    /// The gate that guards adding a memory of `kind`, if any does.
    pub(crate) fn of_adding(kind: Kind) -> Option<Self> {
        match kind {
            // What anyone said or did can be recorded.
            Kind::Raw | Kind::Note | Kind::Episode => None,
            Kind::Narrative | Kind::Drive => Some(Self::ContradictSelf),
            Kind::Value | Kind::Trust => Some(Self::ChangeValue),
            Kind::Diagnostic => Some(Self::Diagnose),
            _ => Some(Self::Suggest),
        }
    }

    /// The gate that guards changing `memory`.
    pub(crate) fn of_changing(memory: &Memory) -> Option<Self> {
        match memory.kind {
            Kind::Belief if memory.word(Field::Scope) == Some("self") => Some(Self::ContradictSelf),
            Kind::Belief => Some(Self::ContradictWorld),
            kind => Self::of_adding(kind).or(Some(Self::Suggest)),
        }
    }
}

/// One item of an assessment's `scores`.
pub(crate) struct Score {
    pub domain: String,
    pub score: f64,
    pub time: Time,
}

impl Score {
    /// The score as it is stored: `DOMAIN SCORE TIME`.
    pub fn to_item(&self) -> String {
        format!("{} {} {}", plain(&self.domain), self.score, timestamp::instant(self.time))
    }

    /// The score at `now`. It drifts to neutral in a hundred days.
    fn at(&self, now: Time) -> f64 {
        self.score + (NEUTRAL - self.score) * (DRIFT_A_DAY * days(self.time, now)).min(1.0)
    }
}

impl FromStr for Score {
    type Err = Invalid;

    fn from_str(item: &str) -> Result<Self, Invalid> {
        // Split from the right, since a domain may have spaces.
        let [time, score, domain] = item.rsplitn(3, ' ').collect::<Vec<_>>()[..] else {
            return Err(Invalid::Shape(Field::Scores));
        };
        let score = score
            .parse()
            .ok()
            .filter(|score| (0.0..=1.0).contains(score))
            .ok_or(Invalid::Shape(Field::Scores))?;
        Ok(Self { domain: domain.to_owned(), score, time: timestamp::parse(time, &TimeZone::UTC)? })
    }
}

impl Memory {
    /// An assessment's domains, each with its score at `now`.
    pub(crate) fn trust_scores(&self, now: Time) -> Vec<(String, f64)> {
        let mut scores = Vec::new();
        for score in self.items(Field::Scores).iter().filter_map(|item| item.parse::<Score>().ok())
        {
            // A protected assessment does not drift.
            let current = if self.has(Field::Protected) { score.score } else { score.at(now) };
            scores.push((score.domain, rounded(current)));
        }
        // Of several scores for one domain, the lowest is kept.
        scores.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        scores.dedup_by(|a, b| a.0 == b.0);
        scores
    }

    /// An assessment's lowest score among `domains`, or else its general score.
    pub(crate) fn trust_in(&self, domains: &[String], now: Time) -> Option<f64> {
        let scores = self.trust_scores(now);
        let among = |domains: &[String]| {
            let asked = scores
                .iter()
                .filter(|(domain, _)| domains.iter().any(|asked| plain(asked) == *domain));
            asked.map(|(_, score)| *score).reduce(f64::min)
        };
        among(domains).or_else(|| among(&[GENERAL.to_owned()]))
    }
}

/// How far one source is believed now.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Trust {
    /// The source.
    pub source: String,
    /// The domain that the score is for.
    pub domain: String,
    /// Its score, after drift.
    pub score: f64,
    /// False if the score is only the neutral one.
    pub assessed: bool,
    /// The share of its episodes that went well, the recent ones counting more. This is only
    /// reported: one good episode should not open every gate.
    pub from_episodes: Option<f64>,
    /// What its score lets it do.
    pub may: Vec<&'static str>,
}

/// How far to believe what was passed along by several sources.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Chain {
    /// The product of the scores, each a further 15% less than the one before.
    pub score: f64,
    /// Each source, from the nearest.
    pub links: Vec<Trust>,
}

impl Reader<'_> {
    /// The lowest score that any assessment in view gives `source`.
    pub(crate) fn assessed(&self, source: &str, domains: &[String]) -> Result<Option<f64>> {
        let all = self.all_named(Kind::Trust, source)?.into_iter();
        Ok(all.filter_map(|entry| entry.memory.trust_in(domains, self.now)).reduce(f64::min))
    }

    /// Fails unless `source` may do what `gate` guards to `memory`, whose tags are the domains.
    /// A write with no source passes, as does the source `self`, `owner` or the agent's own name.
    pub(crate) fn pass(
        &self,
        gate: Option<Gate>,
        source: Option<&str>,
        memory: &Memory,
    ) -> Result<()> {
        let Some((gate, source)) = gate.zip(source) else { return Ok(()) };
        let name = plain(source);
        if name == "self" || name == "owner" || name == plain(&self.lens.agent_name) {
            return Ok(());
        }
        // An assessment counts even in a context that cannot read it.
        let score = self.unfiltered(|all| all.assessed(source, memory.items(Field::Tags)))?;
        let passes = score.unwrap_or(NEUTRAL) >= gate.needs();
        if passes { Ok(()) } else { Err(Error::Untrusted(source.to_owned(), gate)) }
    }

    /// The weighted share of the episodes from or about `source` that went well.
    fn trust_from_episodes(&self, source: &str) -> Result<Option<f64>> {
        let mut episodes = BTreeMap::new();
        for field in [Field::Source, Field::Subjects] {
            let filter =
                Filter { keys: vec![(field, source.to_owned())], ..Filter::of(Kind::Episode) };
            episodes.extend(
                self.newest(&filter, false, MAX_EPISODES)?
                    .into_iter()
                    .map(|entry| (entry.id, entry.memory)),
            );
        }
        let mut good = 0.0;
        let mut all = 0.0;
        for episode in episodes.values() {
            let weight = 0.5_f64.powf(days(episode.time, self.now) / EPISODE_HALF_LIFE_DAYS);
            match episode.word(Field::Result) {
                None => continue,
                Some("success") => good += weight,
                Some("partial") => good += weight / 2.0,
                Some(_) => {}
            }
            all += weight;
        }
        Ok((all > 0.0).then(|| rounded(good / all)))
    }

    /// How far `source` is believed in `domain`.
    pub fn trust(&self, source: &str, domain: &str) -> Result<Trust> {
        let assessed = self.assessed(source, &[domain.to_owned()])?;
        let score = assessed.unwrap_or(NEUTRAL);
        Ok(Trust {
            source: source.trim().to_owned(),
            domain: plain(domain),
            score,
            assessed: assessed.is_some(),
            from_episodes: self.trust_from_episodes(source)?,
            may: Gate::ALL
                .into_iter()
                .filter(|gate| score >= gate.needs())
                .map(Gate::act)
                .collect(),
        })
    }

    /// How far to believe the last of `sources`, whose word came through the earlier sources.
    pub fn trust_chain(&self, sources: &[String], domain: &str) -> Result<Chain> {
        let links =
            sources.iter().map(|source| self.trust(source, domain)).collect::<Result<Vec<_>>>()?;
        let score =
            (0..).zip(&links).map(|(hop, link)| link.score * DECAY_A_HOP.powi(hop)).product();
        Ok(Chain { score: rounded(score), links })
    }
}

impl Author<'_, '_> {
    /// Assesses the source that `values` names as its text. With no `score`, it takes the one
    /// that its episodes give.
    pub fn set_trust(
        &mut self,
        mut values: Values,
        domain: &str,
        score: Option<f64>,
    ) -> Result<Changed> {
        let source = values.get(&Field::Text).map(|name| name.texts().concat()).unwrap_or_default();
        let score = match score {
            Some(score) => score,
            None => self
                .reader()
                .trust_from_episodes(&source)?
                .ok_or_else(|| Error::NoEpisodes(source.clone()))?,
        };
        let new = Score { domain: plain(domain), score, time: self.now() };
        let item = new.to_item();
        // Reading the item back checks that the score is in range.
        item.parse::<Score>()?;
        values.insert(Field::Scores, Value::List(vec![item]));
        let sought =
            Memory::new(self.stack_for(Kind::Trust)?, Kind::Trust, new.time, values.clone());
        let Some(held) = self.twin_of(&sought)? else {
            return self.add(Kind::Trust, values);
        };
        let is_replaced =
            |item: &&String| item.parse::<Score>().is_ok_and(|old| old.domain == new.domain);
        let replaced = held.memory.items(Field::Scores).iter().filter(is_replaced);
        let remove = [(Field::Scores, Field::Scores.list(replaced))].into();
        values.remove(&Field::Text);
        self.recover(&held.id.into())?;
        let changed = self.edit(&held.id.into(), Edit { values, remove, ..Edit::default() })?;
        Ok(Changed { existed: true, ..changed })
    }
}
