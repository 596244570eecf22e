//! What an agent should know as it starts work, within a budget of tokens.

use std::{
    collections::{BTreeMap, BTreeSet, BinaryHeap},
    ops::RangeInclusive,
};

use meshnode_store::Row;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Field, Filter, Kind, Reader, Record, Result,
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
/// The budget if none is.
pub const DEFAULT_BUDGET: usize = 8000;

/// The most matches of a topic that are moved up.
const RELEVANT: u32 = 200;
/// The brief is full once this many memories in a row did not fit.
const MISSES: usize = 20;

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
    fn sentence(&self, by_kind: bool) -> String {
        let of = |count: u64, what: &str| (count > 0).then(|| format!("{count} {what}"));
        let no_room: Vec<_> = match by_kind {
            true => self
                .no_room
                .iter()
                .rev()
                .filter_map(|(kind, &n)| of(n, if n == 1 { kind.name() } else { kind.plural() }))
                .collect(),
            false => of(self.no_room.values().sum(), "more").into_iter().collect(),
        };
        let no_room = (!no_room.is_empty()).then(|| no_room.join(", ") + " for lack of room");
        let parts = [
            no_room,
            of(self.expired, "expired"),
            of(self.external, "external"),
            of(self.raw, "raw"),
        ];
        let parts = Vec::from_iter(parts.into_iter().flatten());
        if parts.is_empty() {
            String::new()
        } else {
            format!("Left out: {}. Search finds them.\n", parts.join("; "))
        }
    }
}

/// A brief.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Brief {
    /// What to show a model.
    pub text: String,
    /// About how many tokens that takes.
    pub tokens: usize,
    /// The most that it could have.
    pub budget: usize,
    /// The memories in it, in its order.
    pub memories: Vec<Loaded>,
    /// The rest.
    pub left_out: LeftOut,
}

/// A memory in a brief. Its text is only in the brief's own, where it is cut and quoted.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Loaded {
    /// Its id.
    pub id: meshnode_proto::EntityId,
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

/// The rows of the memories whose sources are trusted more than a stranger, and of those whose
/// sources pass no gate, each in ascending order.
pub(crate) fn by_trust(reader: &Reader) -> Result<[Vec<Row>; 2]> {
    // As at the gates, an assessment counts in a context that cannot read it.
    reader.unfiltered(rows_by_trust)
}

fn rows_by_trust(reader: &Reader) -> Result<[Vec<Row>; 2]> {
    let [mut vouched_for, mut distrusted] = [Vec::new(), Vec::new()];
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
    Ok([vouched_for, distrusted])
}

/// The brief for `request`: each stack's last checkpoint, and then the rest by priority.
pub fn load(reader: &Reader, request: &Request, meaning: Option<&mut Meaning>) -> Result<Brief> {
    let mut relevance = BTreeMap::new();
    if let Some(about) = &request.about {
        let hits = search::search(reader, &Query { limit: RELEVANT, ..about.clone() }, meaning)?;
        let best = hits.first().map_or(1.0, |hit| hit.score);
        relevance.extend(hits.iter().map(|hit| (hit.record.entry.row, hit.score / best)));
    }
    let ([vouched_for, distrusted], mut left_out) = (by_trust(reader)?, LeftOut::default());
    let is_from_outside = |card: Card| match card.is(Mark::External) {
        true => vouched_for.binary_search(&card.row).is_err(),
        false => distrusted.binary_search(&card.row).is_ok(),
    };
    let hasty = reader.rows_with(Term::of_key(Field::Source, crate::anxiety::IN_HASTE))?;
    let (mut queue, mut checkpoints, mut waiting) =
        (Vec::new(), BTreeMap::new(), [0; Kind::ALL.len()]);
    reader.select(&Filter::default(), |card| match card.kind() {
        _ if !card.is_current() || card.is(Mark::Closed) => {}
        Kind::Trust | Kind::Diagnostic => {}
        Kind::Raw => left_out.raw += 1,
        _ if card.has_expired(reader.now) => left_out.expired += 1,
        _ if !request.external && is_from_outside(card) => left_out.external += 1,
        Kind::Checkpoint => {
            let [real, any] = checkpoints.entry(card.stack()).or_insert([None; 2]);
            *any = Some(card.age()).max(*any);
            *real = hasty.binary_search(&card.row).is_err().then(|| card.age()).max(*real);
        }
        kind => {
            let priority = priority(card, reader) + relevance.get(&card.row).unwrap_or(&0.0);
            let length = Some(card.length() as u32).filter(|_| !card.is(Mark::HasSubjects));
            queue.push(((1000.0 * priority) as u32, card.age(), length));
            waiting[kind as usize] += 1;
        }
    })?;
    for [real, any] in checkpoints.into_values() {
        for (rank, age) in [(u32::MAX, real), (u32::MAX - 1, any.filter(|_| any != real))] {
            queue.extend(age.map(|age| (rank, age, None)));
            waiting[Kind::Checkpoint as usize] += u64::from(age.is_some());
        }
    }
    left_out.no_room = Kind::ALL.into_iter().zip(waiting).collect();

    // Room is kept for the longest that the last line can turn out. It names kinds if that is cheap.
    let budget = request.budget.clamp(*BUDGETS.start(), *BUDGETS.end());
    let by_kind = tokens(&left_out.sentence(true)) * 8 <= budget;
    let mut room =
        budget.saturating_sub(tokens(&[OPENING, &left_out.sentence(by_kind), CLOSING].concat()));
    let (mut queue, mut misses, mut said) = (BinaryHeap::from(queue), 0, BTreeSet::new());
    let mut loaded = Vec::<(Record, String)>::new();
    // Rows with a text that is loaded, and the length and kind of those that say nothing more.
    let mut doubles = FxHashMap::default();
    while misses < MISSES
        && let Some((_, (.., row), length)) = queue.pop()
    {
        if let Some(&(_, kind)) = doubles.get(&row).filter(|(plain, _)| *plain == length) {
            left_out.no_room.entry(kind).and_modify(|count| *count -= 1);
            continue;
        }
        let Some(entry) = reader.at(row)? else { continue };
        // Two devices may each have saved one fact while apart, and imports repeat themselves.
        let (kind, saying) = (entry.memory.kind, (entry.memory.kind, entry.memory.gist()));
        if !kind.is_timeless() || !said.contains(&saying) {
            let record = reader.record(entry)?;
            let line = record.quoted() + "\n";
            let Some(left) = room.checked_sub(tokens(&line)) else {
                misses += 1;
                continue;
            };
            (room, misses) = (left, 0);
            said.insert(saying);
            loaded.push((record, line));
        } else if !kind.is_named() && length.is_some() && entry.memory.prose().count() == 1 {
            let rows = reader.rows_with(Term::of_sameness(&entry.memory))?;
            doubles.extend(rows.into_iter().map(|row| (row, (length, kind))));
        }
        left_out.no_room.entry(kind).and_modify(|count| *count -= 1);
    }
    left_out.no_room.retain(|_, count| *count > 0);

    let lines = loaded.iter().map(|(_, line)| line.as_str());
    let text = String::from_iter(
        [OPENING].into_iter().chain(lines).chain([&*left_out.sentence(by_kind), CLOSING]),
    );
    let memories = loaded
        .iter()
        .map(|(record, _)| Loaded { id: record.entry.id, kind: record.entry.memory.kind });
    Ok(Brief { tokens: tokens(&text), text, budget, memories: memories.collect(), left_out })
}

#[test]
fn the_opening_leaves_the_memories_half_of_the_budget_and_the_smallest_budget() {
    assert_eq!([100, 150, 8000].map(room_for_opening), [0, 50, 4000]);
}
