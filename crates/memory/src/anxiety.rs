//! Anxiety: a score from 0 to 100 for how much attention the memory needs. It is the weighted mean
//! of several parts, and no part falls as its input worsens.

use meshnode_proto::Time;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Author, Changed, Entry, Field, Filter, Kind, Memory, Reader, Result, Value, Values,
    index::{Mark, card::days},
};

/// The size of a model's context in tokens, if it is not given.
pub const DEFAULT_CONTEXT: u64 = 200_000;
/// The tokens that a minute of work is assumed to use, if the true number is not given.
const TOKENS_A_MINUTE: f64 = 500.0;
/// The source of a checkpoint that [`Author::save_in_haste`] wrote.
pub(crate) const IN_HASTE: &str = "meshnode";
/// The highest score that is [`Level::Calm`].
const MAX_CALM: u32 = 30;
/// How many of the newest episodes are looked at.
const RECENT_EPISODES: usize = 100;
/// How many of the newest checkpoints are searched for the last one of a stack.
const RECENT_CHECKPOINTS: usize = 64;
const DAYS_A_MONTH: f64 = 30.44;

/// The range that the overall score falls in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Up to 30.
    Calm,
    /// Up to 50.
    Aware,
    /// Up to 70.
    Elevated,
    /// Up to 85.
    High,
    /// Above that. A checkpoint is saved.
    Critical,
}

/// One cause of anxiety, with its own score.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Part {
    /// Its name.
    pub name: &'static str,
    /// From 0 to 100.
    pub score: u32,
    /// The part's share of the overall score.
    pub weight: f64,
    /// What it was worked out from.
    pub detail: String,
    /// What would lower it, if it is above calm.
    pub advice: Option<&'static str>,
}

/// One measurement of anxiety.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Anxiety {
    /// The weighted mean of the parts.
    pub score: u32,
    /// Its level.
    pub level: Level,
    /// Seven parts, or five for a stack alone.
    pub parts: Vec<Part>,
}

/// How full the working model's context is.
#[derive(Debug, Clone, Copy)]
pub struct TokenUsage {
    /// Tokens used, if known.
    pub used: Option<u64>,
    /// Tokens that fit.
    pub limit: u64,
}

/// One straight stretch of a curve that maps a measure to a score.
struct Band {
    /// The measure at which the band starts.
    start: f64,
    /// The score at its start.
    score: f64,
    slope: f64,
}

const fn band(start: f64, score: f64, slope: f64) -> Band {
    Band { start, score, slope }
}

/// The score for the measure `x`. A band never climbs above the start of the next.
fn curve(x: f64, bands: &[Band]) -> f64 {
    let index = bands.iter().rposition(|band| x >= band.start).unwrap_or(0);
    let Band { start, score, slope } = bands[index];
    let ceiling = bands.get(index + 1).map_or(100.0, |next| next.score);
    (score + slope * (x - start)).min(ceiling)
}

/// Scores the percentage of the context that is used.
const CONTEXT: &[Band] =
    &[band(0.0, 0.0, 0.6), band(50.0, 30.0, 1.5), band(70.0, 60.0, 2.0), band(85.0, 90.0, 0.67)];
/// Scores the minutes since the last checkpoint.
const UNSAVED: &[Band] = &[band(0.0, 0.0, 2.0), band(15.0, 30.0, 1.1), band(60.0, 80.0, 0.33)];
/// Scores the number of recent episodes with no lesson.
const CONSOLIDATION: &[Band] =
    &[band(0.0, 0.0, 7.0), band(3.0, 21.0, 10.0), band(7.0, 61.0, 4.0), band(15.0, 93.0, 0.5)];
/// Scores the number of raw captures that are over a day old.
const RAW: &[Band] = &[band(0.0, 30.0, 10.0), band(3.0, 60.0, 8.0), band(7.0, 92.0, 1.0)];
/// Scores the number of beliefs with a low confidence.
const UNCERTAINTY: &[Band] = &[band(0.0, 0.0, 15.0), band(5.0, 75.0, 5.0)];
/// Scores the months since an epoch began or ended.
const EPOCH: &[Band] =
    &[band(0.0, 0.0, 5.0), band(6.0, 30.0, 6.7), band(12.0, 70.0, 4.0), band(18.0, 94.0, 1.0)];

impl Part {
    fn new(
        name: &'static str,
        weight: f64,
        score: f64,
        detail: String,
        advice: &'static str,
    ) -> Self {
        let score = score.round() as u32;
        Self { name, score, weight, detail, advice: (score > MAX_CALM).then_some(advice) }
    }
}

/// Measures the memory in view. With no `usage`, only the five parts that a stack has count.
pub fn measure(reader: &Reader, usage: Option<TokenUsage>) -> Result<Anxiety> {
    let mut parts = Vec::new();
    if let Some(usage) = usage {
        parts.extend(conversation_parts(reader, usage)?);
    }
    parts.extend(stack_parts(reader)?);

    let total_weight: f64 = parts.iter().map(|part| part.weight).sum();
    let weighted_sum: f64 = parts.iter().map(|part| f64::from(part.score) * part.weight).sum();
    let score = (weighted_sum / total_weight).round() as u32;
    for part in &mut parts {
        part.weight = crate::model::rounded(part.weight / total_weight);
    }
    let level = match score {
        ..=MAX_CALM => Level::Calm,
        31..=50 => Level::Aware,
        51..=70 => Level::Elevated,
        71..=85 => Level::High,
        _ => Level::Critical,
    };
    Ok(Anxiety { score, level, parts })
}

/// The two parts that concern the running conversation: its token usage and its unsaved work.
fn conversation_parts(reader: &Reader, usage: TokenUsage) -> Result<[Part; 2]> {
    let last = reader.current(Kind::Checkpoint, 1)?.pop();
    let minutes = last.map(|checkpoint| 24.0 * 60.0 * days(checkpoint.memory.time, reader.now));
    Ok([context_part(usage, minutes), unsaved_part(minutes)])
}

fn context_part(usage: TokenUsage, minutes_unsaved: Option<f64>) -> Part {
    let used = match usage.used {
        Some(used) => used as f64,
        None => TOKENS_A_MINUTE * minutes_unsaved.unwrap_or(0.0),
    };
    let percent = (100.0 * used / usage.limit.max(1) as f64).min(100.0);
    let guess = if usage.used.is_none() { ", at a guess" } else { "" };
    let detail = format!("{percent:.0}% used{guess}");
    let advice = "save a checkpoint, and start a new conversation";
    Part::new("context", 0.25, curve(percent, CONTEXT), detail, advice)
}

fn unsaved_part(minutes_unsaved: Option<f64>) -> Part {
    let score = minutes_unsaved.map_or(50.0, |minutes| curve(minutes, UNSAVED));
    let detail = match minutes_unsaved {
        Some(minutes) => format!("minutes since the last checkpoint: {minutes:.0}"),
        None => "no checkpoint yet".to_owned(),
    };
    Part::new("unsaved", 0.2, score, detail, "meshnode checkpoint save TASK")
}

/// What the parts of a stack are worked out from.
struct Census {
    /// How many open memories there are of each kind, indexed by [`Kind`].
    counts: [u32; Kind::ALL.len()],
    /// How many of the raw captures are over a day old.
    aged_raw: u32,
    episodes: Vec<Entry>,
    beliefs: Vec<Entry>,
    values: Vec<Entry>,
}

impl Census {
    fn take(reader: &Reader) -> Result<Self> {
        let mut counts = [0; Kind::ALL.len()];
        let mut aged_raw = 0;
        reader.select(&Filter::default(), |card| {
            if card.is_current() && !card.is(Mark::Closed) {
                counts[card.kind() as usize] += 1;
                if card.kind() == Kind::Raw && days(card.time(), reader.now) > 1.0 {
                    aged_raw += 1;
                }
            }
        })?;
        Ok(Self {
            counts,
            aged_raw,
            episodes: reader.current(Kind::Episode, RECENT_EPISODES)?,
            beliefs: reader.current(Kind::Belief, usize::MAX)?,
            values: reader.current(Kind::Value, usize::MAX)?,
        })
    }

    fn count(&self, kind: Kind) -> f64 {
        f64::from(self.counts[kind as usize])
    }
}

fn stack_parts(reader: &Reader) -> Result<[Part; 5]> {
    let census = Census::take(reader)?;
    Ok([
        consolidation_part(&census),
        raw_part(&census),
        identity_part(&census, reader.now),
        uncertainty_part(&census, reader.now),
        epoch_part(reader)?,
    ])
}

fn consolidation_part(census: &Census) -> Part {
    let count =
        census.episodes.iter().filter(|episode| !episode.memory.has(Field::Lessons)).count();
    let detail = format!("recent episodes with no lesson: {count}");
    let advice = "meshnode promote, and then edit ID --lesson TEXT";
    Part::new("consolidation", 0.15, curve(count as f64, CONSOLIDATION), detail, advice)
}

fn raw_part(census: &Census) -> Part {
    let raw = census.count(Kind::Raw);
    let aged = census.aged_raw;
    // Fresh captures alone never take the score above calm.
    let score = if aged > 0 { curve(f64::from(aged), RAW) } else { f64::min(30.0, 3.0 * raw) };
    let detail = format!("raw captures waiting: {raw}, over a day old: {aged}");
    let advice = "make episodes or notes --from them, or edit ID --processed";
    Part::new("raw", 0.1, score, detail, advice)
}

/// The mean of `measure` over `entries`, or 0 if there are none.
fn mean(entries: &[Entry], measure: impl Fn(&Memory) -> f64) -> f64 {
    let sum = entries.iter().fold(0.0, |sum, entry| sum + measure(&entry.memory));
    sum / entries.len().max(1) as f64
}

/// Scores how little of an identity has formed: whether each kind has enough memories, and how
/// firm they are.
fn identity_part(census: &Census, now: Time) -> Part {
    let share = |kind: Kind, enough: f64| (census.count(kind) / enough).min(1.0);
    let priority =
        mean(&census.values, |value| value.number(Field::Priority).unwrap_or(50) as f64 / 100.0);
    let confidence = mean(&census.beliefs, |belief| belief.confidence(now));
    let with_lessons = mean(&census.episodes, |episode| f64::from(episode.has(Field::Lessons)));

    let values = 0.6 * share(Kind::Value, 5.0) + 0.4 * priority;
    let beliefs = 0.5 * share(Kind::Belief, 10.0) + 0.5 * confidence;
    let goals = share(Kind::Goal, 5.0);
    let episodes = 0.5 * share(Kind::Episode, 20.0) + 0.5 * with_lessons;
    let drives = share(Kind::Drive, 3.0);
    let relationships = share(Kind::Relationship, 5.0);
    let formed = 0.2 * values
        + 0.2 * beliefs
        + 0.15 * goals
        + 0.2 * episodes
        + 0.15 * drives
        + 0.1 * relationships;

    let detail = format!("{:.0}% formed", 100.0 * formed);
    let advice = "write down values, beliefs, goals and drives as they become clear";
    Part::new("identity", 0.1, 100.0 * (1.0 - formed), detail, advice)
}

fn uncertainty_part(census: &Census, now: Time) -> Part {
    let count = census.beliefs.iter().filter(|belief| belief.memory.confidence(now) < 0.5).count();
    let detail = format!("beliefs under 0.5: {count}");
    let advice = "meshnode belief verify or revise them, or forget them";
    Part::new("uncertainty", 0.1, curve(count as f64, UNCERTAINTY), detail, advice)
}

fn epoch_part(reader: &Reader) -> Result<Part> {
    let months = reader.current(Kind::Epoch, 1)?.pop().map(|epoch| {
        let last_change = epoch.memory.moment(Field::End).unwrap_or(epoch.memory.time);
        days(last_change, reader.now) / DAYS_A_MONTH
    });
    let score = months.map_or(0.0, |months| curve(months, EPOCH));
    let detail = match months {
        Some(months) => format!("months since an epoch began or ended: {months:.1}"),
        None => "no epochs".to_owned(),
    };
    Ok(Part::new("epoch", 0.1, score, detail, "meshnode epoch start NAME, if a new era has begun"))
}

impl Author<'_, '_> {
    /// Saves a checkpoint with `tag` that says `why`, when nobody is there to say where the work
    /// stands. Nothing is saved if the last checkpoint has that tag and is under an hour old.
    ///
    /// The brief gives it after the last real one. A copy of that one would outlive its being
    /// forgotten or marked, and would hide a newer one that has yet to arrive.
    pub fn save_in_haste(&mut self, tag: &str, why: &str) -> Result<Changed> {
        let mut checkpoints =
            self.reader().current(Kind::Checkpoint, RECENT_CHECKPOINTS)?.into_iter();
        let last = checkpoints.find(|last| last.memory.stack == self.lens.stacks[0]);
        let is_fresh = |last: &&Entry| {
            last.memory.items(Field::Tags) == [tag]
                && last.memory.time <= self.now()
                && days(last.memory.time, self.now()) < 1.0 / 24.0
        };
        if let Some(last) = last.as_ref().filter(is_fresh) {
            return Ok(self.changed(last.id, None));
        }
        let values = Values::from([
            (Field::Text, Value::Text(format!("{why}; an earlier checkpoint may be out of date"))),
            (Field::Source, IN_HASTE.into()),
            (Field::Tags, Field::Tags.list([tag])),
        ]);
        self.add(Kind::Checkpoint, values)
    }
}

#[test]
fn the_curves_follow_their_formulas_and_never_fall() {
    let points = [
        (CONTEXT, 60.0, 45.0),
        (UNSAVED, 25.0, 41.0),
        (CONSOLIDATION, 5.0, 41.0),
        (RAW, 1.0, 40.0),
        (UNCERTAINTY, 6.0, 80.0),
        (EPOCH, 13.0, 74.0),
    ];
    for (bands, x, score) in points {
        assert_eq!(curve(x, bands), score);
        let scores = (0..20_000).map(|x| curve(f64::from(x) / 100.0, bands)).collect::<Vec<_>>();
        assert!(scores.is_sorted() && scores[19_999] == 100.0, "the curve through ({x}, {score})");
    }
}
