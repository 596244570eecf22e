//! A memory as every front shows it, with what depends on the moment worked out.

use std::str::FromStr;

use meshnode_proto::Time;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value as Json};

use crate::{
    Entry, Field, Invalid, Kind, Memory, Reader, Result, Value, Written,
    index::card::{self, days, last_used},
    model::rounded,
    timestamp,
};

/// How settled a memory is. Opening it, or its importance, promotes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tier {
    /// Where every memory starts.
    Short,
    /// Opened 3 times, or of importance 0.7.
    Mid,
    /// Opened 10 times, or of importance 0.9.
    Long,
}

impl Tier {
    pub(crate) const ALL: [Self; 3] = [Self::Short, Self::Mid, Self::Long];

    /// Its name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Short => "short",
            Self::Mid => "mid",
            Self::Long => "long",
        }
    }
}

meshnode_proto::deserialize_from_text!(Tier);

impl FromStr for Tier {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim().to_lowercase();
        let tier = Self::ALL.into_iter().find(|tier| tier.name() == text.trim_end_matches("-term"));
        tier.ok_or_else(|| Invalid::NotAmong("tier", Self::ALL.map(Self::name).to_vec()))
    }
}

/// How confidence falls over time.
struct Decay {
    /// What is lost in each period.
    loss: f64,
    period_days: f64,
    /// Confidence falls no lower than this.
    floor: f64,
}

impl Decay {
    const NONE: Self = Self { loss: 0.0, period_days: 1.0, floor: 0.0 };
    /// For values, and beliefs about the agent itself.
    const IDENTITY: Self = Self { loss: 0.005, period_days: 60.0, floor: 0.7 };
    const DRIVE: Self = Self { loss: 0.005, period_days: 60.0, floor: 0.6 };
    const NOTE: Self = Self { loss: 0.015, period_days: 30.0, floor: 0.4 };
    const OTHER: Self = Self { loss: 0.01, period_days: 30.0, floor: 0.5 };

    fn of(memory: &Memory) -> Self {
        if memory.has(Field::Protected) {
            return Self::NONE;
        }
        match memory.kind {
            Kind::Value => Self::IDENTITY,
            Kind::Belief if memory.word(Field::Scope) == Some("self") => Self::IDENTITY,
            Kind::Note => Self::NOTE,
            Kind::Drive => Self::DRIVE,
            _ => Self::OTHER,
        }
    }
}

impl Memory {
    /// Its confidence at `now`. That falls from when it was last assessed, down to its kind's
    /// floor, which never lifts one that began below it.
    pub fn confidence(&self, now: Time) -> f64 {
        let decay = Decay::of(self);
        let stated = self.fraction(Field::Confidence);
        let since = last_used(self.last_said(), self.moment(Field::Assessed), now);
        let decayed = stated - decay.loss * days(since, now) / decay.period_days;
        rounded(decayed.max(decay.floor.min(stated)))
    }

    /// Its fields in JSON. Those that scripts rely on are there even when they are not set.
    pub(crate) fn to_json(&self) -> Map<String, Json> {
        let mut json = Map::new();
        json.insert("kind".into(), self.kind.name().into());
        json.insert("text".into(), Json::Null);
        json.insert("tags".into(), Json::Array(Vec::new()));
        json.insert("importance".into(), self.fraction(Field::Importance).into());
        json.insert("time".into(), timestamp::instant(self.time).to_string().into());
        if !self.restated.is_empty() {
            let times =
                self.times_said().into_iter().map(|time| timestamp::instant(time).to_string());
            json.insert("said".into(), times.collect());
        }
        json.insert("forgotten".into(), false.into());
        for (field, value) in &self.fields {
            json.insert(field.name().to_owned(), field.to_json(value));
        }
        if !self.rivals.is_empty() {
            let rivals = self.rivals.iter().map(|rival| Json::from(rival.to_json()));
            json.insert("conflicts".into(), rivals.collect());
        }
        json
    }
}

impl Written {
    /// Its value, under its field's name.
    pub fn to_json(&self) -> Map<String, Json> {
        let Self(field, value, _) = self;
        let json = value.as_ref().map_or(Json::Null, |value| field.to_json(value));
        Map::from_iter([(field.name().to_owned(), json)])
    }
}

/// A memory, and how it stands now.
#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    /// The memory, with the time at which it was last said.
    pub entry: Entry,
    /// Its stack's name.
    pub stack: String,
    /// Its agent's name, where several agents' memories are given together.
    pub agent: Option<String>,
    /// Its tier.
    pub tier: Tier,
    /// Its confidence, after decay.
    pub confidence: f64,
    /// Its strength, which starts at 1 and falls while nobody opens it.
    pub strength: f64,
    /// Whether it was temporary, and its time is up.
    pub expired: bool,
    /// For a trust assessment, each domain's score after drift.
    pub trust: Vec<(String, f64)>,
}

impl Reader<'_> {
    /// How `entry` stands now.
    pub fn record(&self, mut entry: Entry) -> Result<Record> {
        self.localise_times(&mut entry);
        let (tier, strength, expired) = card::of(&entry.memory, |card| {
            (card.tier(), rounded(card.strength(self.now)), card.has_expired(self.now))
        });
        let stack = self.stack_name(entry.memory.stack)?.to_owned();
        let confidence = entry.memory.confidence(self.now);
        Ok(Record {
            trust: entry.memory.trust_scores(self.now),
            entry,
            stack,
            agent: None,
            tier,
            confidence,
            strength,
            expired,
        })
    }

    /// Gives `entry` the times of its twins too, and has its dates start at the local midnight.
    fn localise_times(&self, entry: &mut Entry) {
        let Entry { memory, twins, .. } = entry;
        let of_twins = twins.iter().flat_map(|twin| [twin.facts.first, twin.facts.last]);
        let times = memory.times_said().into_iter().chain(of_twins);
        memory.restated = times.map(|time| self.local_time(time)).collect();
        memory.time = memory.restated.pop_last().unwrap_or(memory.time);
        for field in [Field::Start, Field::End] {
            let local = memory.moment(field).map(|time| Value::from(self.local_time(time)));
            memory.put(field, local);
        }
    }

    /// How each of `entries` stands now.
    pub fn records(&self, entries: Vec<Entry>) -> Result<Vec<Record>> {
        entries.into_iter().map(|entry| self.record(entry)).collect()
    }
}

/// The schema of this is in [`crate::schema`].
impl Serialize for Record {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut json = Map::from_iter([("id".to_owned(), self.entry.id.to_string().into())]);
        json.extend(self.entry.memory.to_json());
        json.shift_remove(Field::Position.name());
        if let Some(stated) = json.insert("confidence".into(), self.confidence.into()) {
            json.insert("stated_confidence".into(), stated);
        }
        json.insert("stack".into(), self.stack.as_str().into());
        if let Some(agent) = &self.agent {
            json.insert("agent".into(), agent.as_str().into());
        }
        json.insert("tier".into(), self.tier.name().into());
        json.insert("strength".into(), self.strength.into());
        if self.expired {
            json.insert("expired".into(), true.into());
        }
        if self.entry.memory.is_external() {
            json.insert("external".into(), true.into());
        }
        if !self.trust.is_empty() {
            json.insert("trust".into(), self.trust.iter().cloned().collect());
        }
        json.serialize(to)
    }
}
