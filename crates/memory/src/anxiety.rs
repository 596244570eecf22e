//! How much attention the memory needs, from 0 to 100. No part falls as its input worsens.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Author, Changed, Entry, Field, Filter, Kind, Reader, Result, Value, Values,
    index::{Mark, card::days},
};

/// A model's context, if its size is not given.
pub const DEFAULT_CONTEXT: u64 = 200_000;
/// What work is taken to use of it each minute, if that is not given.
const TOKENS_A_MINUTE: f64 = 500.0;
/// The source of a checkpoint that [`Author::save_in_haste`] wrote.
pub(crate) const IN_HASTE: &str = "meshnode";

/// How the whole reads.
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

/// One cause.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Part {
    /// Its name.
    pub name: &'static str,
    /// From 0 to 100.
    pub score: u32,
    /// Its share of the whole.
    pub weight: f64,
    /// What it was worked out from.
    pub detail: String,
    /// What would lower it, if it is above calm.
    pub advice: Option<&'static str>,
}

/// A measurement.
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
pub struct Session {
    /// Tokens used, if known.
    pub used: Option<u64>,
    /// Tokens that fit.
    pub limit: u64,
}

/// Follows the band that `x` is in. Each has its start, its score there, and its slope. A band
/// never climbs above the start of the next.
fn curve(x: f64, bands: &[(f64, f64, f64)]) -> f64 {
    let band = bands.iter().rposition(|&(start, ..)| x >= start).unwrap_or(0);
    let (start, score, slope) = bands[band];
    (score + slope * (x - start)).min(bands.get(band + 1).map_or(100.0, |next| next.1))
}

const CONTEXT: &[(f64, f64, f64)] =
    &[(0.0, 0.0, 0.6), (50.0, 30.0, 1.5), (70.0, 60.0, 2.0), (85.0, 90.0, 0.67)];
const UNSAVED: &[(f64, f64, f64)] = &[(0.0, 0.0, 2.0), (15.0, 30.0, 1.1), (60.0, 80.0, 0.33)];
const CONSOLIDATION: &[(f64, f64, f64)] =
    &[(0.0, 0.0, 7.0), (3.0, 21.0, 10.0), (7.0, 61.0, 4.0), (15.0, 93.0, 0.5)];
const RAW: &[(f64, f64, f64)] = &[(0.0, 30.0, 10.0), (3.0, 60.0, 8.0), (7.0, 92.0, 1.0)];
const UNCERTAINTY: &[(f64, f64, f64)] = &[(0.0, 0.0, 15.0), (5.0, 75.0, 5.0)];
const EPOCH: &[(f64, f64, f64)] =
    &[(0.0, 0.0, 5.0), (6.0, 30.0, 6.7), (12.0, 70.0, 4.0), (18.0, 94.0, 1.0)];

fn part(name: &'static str, weight: f64, score: f64, detail: String, advice: &'static str) -> Part {
    let score = score.round() as u32;
    Part { name, score, weight, detail, advice: (score > 30).then_some(advice) }
}

fn session_parts(reader: &Reader, session: Session) -> Result<[Part; 2]> {
    let last = reader.current(Kind::Checkpoint, 1)?.pop();
    let minutes = last.map(|checkpoint| 24.0 * 60.0 * days(checkpoint.memory.time, reader.now));
    let used = session.used.map_or(TOKENS_A_MINUTE * minutes.unwrap_or(0.0), |used| used as f64);
    let percent = (100.0 * used / session.limit.max(1) as f64).min(100.0);
    let guess = if session.used.is_none() { ", at a guess" } else { "" };
    let since = minutes.map_or("no checkpoint yet".to_owned(), |minutes| {
        format!("minutes since the last checkpoint: {minutes:.0}")
    });
    Ok([
        part(
            "context",
            0.25,
            curve(percent, CONTEXT),
            format!("{percent:.0}% used{guess}"),
            "save a checkpoint, and start a new conversation",
        ),
        part(
            "unsaved",
            0.2,
            minutes.map_or(50.0, |minutes| curve(minutes, UNSAVED)),
            since,
            "meshnode checkpoint save TASK",
        ),
    ])
}

fn stack_parts(reader: &Reader) -> Result<[Part; 5]> {
    let (mut counts, mut raw, mut aged) = ([0.0; Kind::ALL.len()], 0.0, 0.0);
    reader.select(&Filter::default(), |card| {
        if card.is_current() && !card.is(Mark::Closed) {
            counts[card.kind() as usize] += 1.0;
            if card.kind() == Kind::Raw {
                raw += 1.0;
                aged += f64::from(days(card.time(), reader.now) > 1.0);
            }
        }
    })?;
    let [episodes, beliefs, values] = [
        reader.current(Kind::Episode, 100)?,
        reader.current(Kind::Belief, usize::MAX)?,
        reader.current(Kind::Value, usize::MAX)?,
    ];
    let sum = |entries: &[Entry], of: &dyn Fn(&crate::Memory) -> f64| {
        entries.iter().fold(0.0, |sum, entry| sum + of(&entry.memory))
    };
    let mean = |entries: &[Entry], of: &dyn Fn(&crate::Memory) -> f64| {
        sum(entries, of) / entries.len().max(1) as f64
    };
    let unreflected = sum(&episodes, &|episode| f64::from(!episode.has(Field::Lessons)));
    let unsure = sum(&beliefs, &|belief| f64::from(belief.confidence(reader.now) < 0.5));
    let share = |kind: Kind, enough: f64| (counts[kind as usize] / enough).min(1.0);
    let coherence = 0.2
        * (0.6 * share(Kind::Value, 5.0)
            + 0.4 * mean(&values, &|v| v.number(Field::Priority).unwrap_or(50) as f64 / 100.0))
        + 0.2
            * (0.5 * share(Kind::Belief, 10.0)
                + 0.5 * mean(&beliefs, &|belief| belief.confidence(reader.now)))
        + 0.15 * share(Kind::Goal, 5.0)
        + 0.2
            * (0.5 * share(Kind::Episode, 20.0)
                + 0.5 * mean(&episodes, &|episode| f64::from(episode.has(Field::Lessons))))
        + 0.15 * share(Kind::Drive, 3.0)
        + 0.1 * share(Kind::Relationship, 5.0);
    let epoch = reader.current(Kind::Epoch, 1)?.pop().map(|epoch| epoch.memory);
    let months =
        epoch.map(|epoch| days(epoch.moment(Field::End).unwrap_or(epoch.time), reader.now) / 30.44);
    let raw_score = if aged > 0.0 { curve(aged, RAW) } else { f64::min(30.0, 3.0 * raw) };
    let since = months.map_or("no epochs".to_owned(), |months| {
        format!("months since an epoch began or ended: {months:.1}")
    });
    Ok([
        part(
            "consolidation",
            0.15,
            curve(unreflected, CONSOLIDATION),
            format!("recent episodes with no lesson: {unreflected}"),
            "meshnode promote, and then edit ID --lesson TEXT",
        ),
        part(
            "raw",
            0.1,
            raw_score,
            format!("raw captures waiting: {raw}, over a day old: {aged}"),
            "make episodes or notes --from them, or edit ID --processed",
        ),
        part(
            "identity",
            0.1,
            100.0 * (1.0 - coherence),
            format!("{:.0}% formed", 100.0 * coherence),
            "write down values, beliefs, goals and drives as they become clear",
        ),
        part(
            "uncertainty",
            0.1,
            curve(unsure, UNCERTAINTY),
            format!("beliefs under 0.5: {unsure}"),
            "meshnode belief verify or revise them, or forget them",
        ),
        part(
            "epoch",
            0.1,
            months.map_or(0.0, |months| curve(months, EPOCH)),
            since,
            "meshnode epoch start NAME, if a new era has begun",
        ),
    ])
}

/// Measures the memory in view. With no `session`, only the five parts that a stack has count.
pub fn measure(reader: &Reader, session: Option<Session>) -> Result<Anxiety> {
    let mut parts = Vec::from_iter(
        session.map(|session| session_parts(reader, session)).transpose()?.into_iter().flatten(),
    );
    parts.extend(stack_parts(reader)?);
    let total: f64 = parts.iter().map(|part| part.weight).sum();
    let score = (parts.iter().map(|part| f64::from(part.score) * part.weight).sum::<f64>() / total)
        .round() as u32;
    parts.iter_mut().for_each(|part| part.weight = crate::read::rounded(part.weight / total));
    let level = match score {
        ..=30 => Level::Calm,
        31..=50 => Level::Aware,
        51..=70 => Level::Elevated,
        71..=85 => Level::High,
        _ => Level::Critical,
    };
    Ok(Anxiety { score, level, parts })
}

impl Author<'_, '_> {
    /// Saves a checkpoint with `tag` that says `why`, when nobody is there to say where the work
    /// stands. If the last is such a one from the past hour, that is enough.
    ///
    /// The brief gives it after the last real one. A copy of that one would outlive its being
    /// forgotten or marked, and would hide a newer one that has yet to arrive.
    pub fn save_in_haste(&mut self, tag: &str, why: &str) -> Result<Changed> {
        let mut checkpoints = self.reader().current(Kind::Checkpoint, 64)?.into_iter();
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
        let scores = Vec::from_iter((0..20_000).map(|x| curve(f64::from(x) / 100.0, bands)));
        assert!(scores.is_sorted() && scores[19_999] == 100.0, "{bands:?}");
    }
}
