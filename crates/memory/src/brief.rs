//! What an agent should know as it starts work, within a budget of tokens.

use std::{
    collections::{BTreeMap, BTreeSet, BinaryHeap},
    ops::RangeInclusive,
};

use meshnode_proto::{EntityId, Time};
use meshnode_store::Row;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Field, Filter, Kind, Reader, Result,
    anxiety::IN_HASTE,
    index::{Card, Mark, Term},
    quote::{CLOSING, OPENING, tokens},
    search::{self, Meaning, Query},
    trust::{Gate, NEUTRAL},
};

/// The budgets that can be asked for.
pub const BUDGETS: RangeInclusive<usize> = 100..=50_000;

/// How many tokens of `budget`, which is among the [`BUDGETS`], may go to what precedes the memories.
/// The memories get at least half, and never less than the smallest budget.
pub fn room_for_opening(budget: usize) -> usize {
    (budget / 2).min(budget - BUDGETS.start())
}

/// The budget when none is asked for.
pub const DEFAULT_BUDGET: usize = 8000;

/// The most matches of a topic that are moved up.
const MAX_RELEVANT: u32 = 200;
/// The brief is full once this many memories in a row did not fit.
const MAX_MISSES: usize = 20;
/// The rank of a stack's last deliberate checkpoint, which comes before everything else.
const CHECKPOINT_RANK: u32 = u32::MAX;
/// The rank of a newer checkpoint that was saved automatically.
const AUTOMATIC_CHECKPOINT_RANK: u32 = u32::MAX - 1;

/// What to load.
#[derive(Debug, Clone)]
pub struct Request {
    /// The most tokens that the text may take.
    pub budget: usize,
    /// What the work is about, as a search.
    pub about: Option<Query>,
    /// Whether to load what came from outside, whoever its source.
    pub external: bool,
}

/// What a brief does not hold, and why.
#[derive(Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct LeftOut {
    /// Of each kind, how many there was no room for.
    pub no_room: BTreeMap<Kind, u64>,
    /// Temporary memories whose time is up.
    pub expired: u64,
    /// Memories from outside whose source is not trusted, and any whose source is distrusted.
    pub external: u64,
    /// Raw captures that have not been dealt with.
    pub raw: u64,
}

impl LeftOut {
    /// The brief's last line, which counts what there was no room for kind by kind.
    fn long_sentence(&self) -> String {
        let counts = self.no_room.iter().rev().filter(|(_, count)| **count > 0);
        let phrases: Vec<_> = counts
            .map(|(kind, &count)| {
                let noun = if count == 1 { kind.name() } else { kind.plural() };
                format!("{count} {noun}")
            })
            .collect();
        self.sentence_with(&phrases.join(", "))
    }

    /// The brief's last line, with one total for what there was no room for.
    fn short_sentence(&self) -> String {
        match self.no_room.values().sum::<u64>() {
            0 => self.sentence_with(""),
            total => self.sentence_with(&format!("{total} more")),
        }
    }

    fn sentence_with(&self, no_room: &str) -> String {
        let mut parts = Vec::new();
        if !no_room.is_empty() {
            parts.push(format!("{no_room} for lack of room"));
        }
        for (count, what) in
            [(self.expired, "expired"), (self.external, "external"), (self.raw, "raw")]
        {
            if count > 0 {
                parts.push(format!("{count} {what}"));
            }
        }
        if parts.is_empty() {
            return String::new();
        }
        format!("Left out: {}. Search finds them.\n", parts.join("; "))
    }

    /// Notes that a memory of `kind` no longer waits for room.
    fn count_as_shown(&mut self, kind: Kind) {
        self.no_room.entry(kind).and_modify(|count| *count -= 1);
    }
}

/// The memories that an agent starts work with.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Brief {
    /// What to show a model.
    pub text: String,
    /// About how many tokens that takes.
    pub tokens: usize,
    /// The most tokens that the text was allowed.
    pub budget: usize,
    /// The memories in it, in its order.
    pub memories: Vec<Loaded>,
    /// What the brief does not hold.
    pub left_out: LeftOut,
}

/// A memory in a brief. Its text is only in the brief's own, where it is cut and quoted.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Loaded {
    /// Its id.
    pub id: EntityId,
    /// Its kind.
    pub kind: Kind,
}

/// Age lowers a memory's place, but never keeps it out while there is room.
fn priority(card: Card, reader: &Reader) -> f64 {
    let by_strength = match card.strength(reader.now) {
        0.8.. => 1.0,
        0.5.. => 0.5,
        _ => 0.25,
    };
    (card.priority() + 0.02 * f64::from(card.tier() as u8)) * by_strength
}

/// The rows of the memories whose sources have been assessed, each list in ascending order.
pub(crate) struct RowsByTrust {
    /// Their sources are trusted more than a stranger.
    vouched_for: Vec<Row>,
    /// Their sources pass no gate.
    distrusted: Vec<Row>,
}

impl RowsByTrust {
    pub fn of(reader: &Reader) -> Result<Self> {
        // As at the gates, an assessment counts in a context that cannot read it.
        reader.unfiltered(Self::in_view)
    }

    fn in_view(reader: &Reader) -> Result<Self> {
        let mut vouched_for = Vec::new();
        let mut distrusted = Vec::new();
        for assessment in reader.current(Kind::Trust, usize::MAX)? {
            let source = assessment.memory.text();
            let rows = match reader.assessed(source, &[])?.unwrap_or(NEUTRAL) {
                score if score > NEUTRAL => &mut vouched_for,
                score if score < Gate::Suggest.needs() => &mut distrusted,
                _ => continue,
            };
            rows.extend(reader.rows_with(Term::of_key(Field::Source, source))?);
        }
        vouched_for.sort_unstable();
        distrusted.sort_unstable();
        Ok(Self { vouched_for, distrusted })
    }

    pub fn is_distrusted(&self, row: Row) -> bool {
        self.distrusted.binary_search(&row).is_ok()
    }

    /// Whether a memory is external and not vouched for, or else has a distrusted source.
    fn is_untrusted(&self, card: Card) -> bool {
        if card.is(Mark::External) {
            self.vouched_for.binary_search(&card.row).is_err()
        } else {
            self.is_distrusted(card.row)
        }
    }
}

/// What [`Card::age`] gives: a newer memory has a greater one. It ends with the memory's row.
type Age = (Time, i64, Row);

/// A memory that may go into the brief. The greatest is tried first, so the fields' order matters.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    rank: u32,
    age: Age,
    /// Its length in the index, or `None` if it must be read to tell whether it is a duplicate.
    length: Option<u32>,
}

/// The newest checkpoints of one stack.
#[derive(Default)]
struct LastCheckpoints {
    /// The newest that was not saved automatically.
    deliberate: Option<Age>,
    newest: Option<Age>,
}

/// The brief for `request`: each stack's last checkpoint, and then the rest by priority.
pub fn load(reader: &Reader, request: &Request, meaning: Option<&mut Meaning>) -> Result<Brief> {
    let relevance = match &request.about {
        Some(topic) => relevance_to(reader, topic, meaning)?,
        None => BTreeMap::new(),
    };
    let (candidates, mut left_out) = candidates(reader, request, &relevance)?;

    // Room is kept for the last line at its longest, which is now, while everything is left out.
    // That line names kinds if it takes an eighth of the budget at most.
    let budget = request.budget.clamp(*BUDGETS.start(), *BUDGETS.end());
    let names_kinds = tokens(&left_out.long_sentence()) * 8 <= budget;
    let last_line = if names_kinds { LeftOut::long_sentence } else { LeftOut::short_sentence };
    let frame = [OPENING, &last_line(&left_out), CLOSING].concat();
    let room = budget.saturating_sub(tokens(&frame));

    let mut text = String::from(OPENING);
    let memories = fill(reader, candidates, room, &mut text, &mut left_out)?;
    left_out.no_room.retain(|_, count| *count > 0);
    text += &last_line(&left_out);
    text += CLOSING;
    Ok(Brief { tokens: tokens(&text), text, budget, memories, left_out })
}

/// How well the best matches of `topic` fit it, as a share of the very best one's score.
fn relevance_to(
    reader: &Reader,
    topic: &Query,
    meaning: Option<&mut Meaning>,
) -> Result<BTreeMap<Row, f64>> {
    let hits = search::search(reader, &Query { limit: MAX_RELEVANT, ..topic.clone() }, meaning)?;
    let best = hits.first().map_or(1.0, |hit| hit.score);
    Ok(hits.iter().map(|hit| (hit.record.entry.row, hit.score / best)).collect())
}

/// Ranks the memories that may go into the brief, from the index alone. Every candidate starts
/// out counted as left out for lack of room.
fn candidates(
    reader: &Reader,
    request: &Request,
    relevance: &BTreeMap<Row, f64>,
) -> Result<(Vec<Candidate>, LeftOut)> {
    let trust = RowsByTrust::of(reader)?;
    let automatic = reader.rows_with(Term::of_key(Field::Source, IN_HASTE))?;
    let mut left_out = LeftOut::default();
    let mut candidates = Vec::new();
    let mut counts = [0; Kind::ALL.len()];
    let mut checkpoints = BTreeMap::<_, LastCheckpoints>::new();
    reader.select(&Filter::default(), |card| match card.kind() {
        _ if !card.is_current() || card.is(Mark::Closed) => {}
        Kind::Trust | Kind::Diagnostic => {}
        Kind::Raw => left_out.raw += 1,
        _ if card.has_expired(reader.now) => left_out.expired += 1,
        _ if !request.external && trust.is_untrusted(card) => left_out.external += 1,
        Kind::Checkpoint => {
            let last = checkpoints.entry(card.stack()).or_default();
            last.newest = last.newest.max(Some(card.age()));
            if automatic.binary_search(&card.row).is_err() {
                last.deliberate = last.deliberate.max(Some(card.age()));
            }
        }
        kind => {
            let priority = priority(card, reader) + relevance.get(&card.row).unwrap_or(&0.0);
            // One text about two different people is no duplicate.
            let length = if card.is(Mark::HasSubjects) { None } else { Some(card.length() as u32) };
            candidates.push(Candidate {
                rank: (1000.0 * priority) as u32,
                age: card.age(),
                length,
            });
            counts[kind as usize] += 1;
        }
    })?;
    for LastCheckpoints { deliberate, newest } in checkpoints.into_values() {
        let automatic = if newest == deliberate { None } else { newest };
        for (rank, age) in [(CHECKPOINT_RANK, deliberate), (AUTOMATIC_CHECKPOINT_RANK, automatic)] {
            if let Some(age) = age {
                candidates.push(Candidate { rank, age, length: None });
                counts[Kind::Checkpoint as usize] += 1;
            }
        }
    }
    left_out.no_room = Kind::ALL.into_iter().zip(counts).collect();
    Ok((candidates, left_out))
}

/// A memory that was found to repeat one in the brief, and that has nothing but its text.
struct Duplicate {
    length: Option<u32>,
    kind: Kind,
}

/// Adds a line to `text` for each of the best `candidates` that fit into `room` tokens, and
/// returns those memories.
fn fill(
    reader: &Reader,
    candidates: Vec<Candidate>,
    mut room: usize,
    text: &mut String,
    left_out: &mut LeftOut,
) -> Result<Vec<Loaded>> {
    let mut queue = BinaryHeap::from(candidates);
    let mut loaded = Vec::new();
    let mut loaded_gists = BTreeSet::new();
    // A row with the text of a duplicate and the same length says no more, and need not be read.
    let mut duplicates = FxHashMap::<Row, Duplicate>::default();
    let mut misses = 0;
    while misses < MAX_MISSES
        && let Some(Candidate { age: (.., row), length, .. }) = queue.pop()
    {
        if let Some(duplicate) = duplicates.get(&row)
            && duplicate.length == length
        {
            left_out.count_as_shown(duplicate.kind);
            continue;
        }
        let Some(entry) = reader.at(row)? else { continue };
        let kind = entry.memory.kind;
        let gist = (kind, entry.memory.gist());

        // Two devices may each have saved one fact while apart, and imports repeat themselves.
        if kind.is_timeless() && loaded_gists.contains(&gist) {
            if !kind.is_named() && length.is_some() && entry.memory.prose().count() == 1 {
                let rows = reader.rows_with(Term::of_sameness(&entry.memory))?;
                duplicates.extend(rows.into_iter().map(|row| (row, Duplicate { length, kind })));
            }
            left_out.count_as_shown(kind);
            continue;
        }

        let record = reader.record(entry)?;
        let line = record.quoted() + "\n";
        let Some(room_left) = room.checked_sub(tokens(&line)) else {
            misses += 1;
            continue;
        };
        room = room_left;
        misses = 0;
        text.push_str(&line);
        loaded.push(Loaded { id: record.entry.id, kind });
        loaded_gists.insert(gist);
        left_out.count_as_shown(kind);
    }
    Ok(loaded)
}

#[test]
fn the_opening_leaves_the_memories_half_of_the_budget_and_the_smallest_budget() {
    assert_eq!([100, 150, 8000].map(room_for_opening), [0, 50, 4000]);
}
