//! What a memory rests on, and what rests on it.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::EntityId;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Entry, Field, Filter, Kind, Memory, Reader, Record, Result, Revision,
    index::Term,
    search::{self, Query},
};

/// The most steps in each direction of a lineage.
const MAX_STEPS: usize = 500;
/// The longest chain of steps.
const MAX_DEPTH: usize = 32;
/// The fields that name what a memory rests on.
const RESTS_ON: [(Field, Link); 2] =
    [(Field::DerivedFrom, Link::Source), (Field::Evidence, Link::Evidence)];

/// How one memory bears on another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Link {
    /// The one was made from the other.
    Source,
    /// It supports the other.
    Evidence,
    /// It speaks against the other.
    Contradiction,
}

/// One memory in a lineage.
#[derive(Debug)]
pub struct Step {
    /// Its id.
    pub id: EntityId,
    /// How it bears on the step before. The first has no link.
    pub link: Option<Link>,
    /// The memory, unless it is erased or has not arrived.
    pub record: Option<Record>,
    /// The change that made it.
    pub written: Option<Revision>,
    /// Whether it rests on a memory that is forgotten or gone.
    pub is_shaken: bool,
    /// Whether the steps beyond it are left out, since they are drawn elsewhere or are too many.
    pub is_cut: bool,
    /// How many of the steps right beyond it are left out.
    pub left_out: usize,
    /// The steps beyond it.
    pub beyond: Vec<Step>,
}

/// Both directions from one memory.
#[derive(Debug)]
pub struct Lineage {
    /// The memory, and below it its sources, down to raw captures.
    pub sources: Step,
    /// What was made from it or leans on it.
    pub dependants: Vec<Step>,
}

/// A memory that rests on nothing.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Orphan {
    /// The memory.
    #[serde(flatten)]
    pub record: Record,
    /// The memory that it most likely came from, going by their words.
    pub likely_source: Option<Record>,
}

/// The ids of the sources and the evidence of `memory`.
fn foundations(memory: &Memory) -> impl Iterator<Item = EntityId> {
    RESTS_ON.into_iter().flat_map(|(field, _)| memory.links(field))
}

/// The filter for memories that may be orphans: those of `kinds`, or by default all conclusions.
fn orphan_filter(kinds: &[Kind]) -> Filter {
    let kinds = if kinds.is_empty() { &Kind::CONCLUSIONS } else { kinds };
    Filter { kinds: kinds.to_vec(), ..Filter::default() }
}

/// Which way a walk follows links.
#[derive(Clone, Copy)]
enum Direction {
    ToSources,
    ToDependants,
}

/// One walk over the links between memories.
struct Walk<'a> {
    reader: &'a Reader<'a>,
    direction: Direction,
    visited: BTreeSet<EntityId>,
    steps: usize,
    /// The cache of [`Reader::is_shaken`].
    shaken: BTreeMap<EntityId, bool>,
}

impl<'a> Walk<'a> {
    fn run(reader: &'a Reader<'a>, start: EntityId, direction: Direction) -> Result<Step> {
        let mut walk =
            Self { reader, direction, visited: BTreeSet::new(), steps: 0, shaken: BTreeMap::new() };
        walk.step(start, None, 0)
    }

    /// The memories that are one link beyond `entry`.
    fn neighbours(&self, entry: &Entry) -> Result<Vec<(EntityId, Link)>> {
        match self.direction {
            Direction::ToDependants => self.reader.dependants(entry.id),
            Direction::ToSources => {
                let against = (Field::ContradictedBy, Link::Contradiction);
                let mut linked = Vec::new();
                for (field, link) in RESTS_ON.into_iter().chain([against]) {
                    linked.extend(entry.memory.links(field).map(|id| (id, link)));
                }
                Ok(linked)
            }
        }
    }

    /// The step for the memory `id`, with the steps beyond it.
    fn step(&mut self, id: EntityId, link: Option<Link>, depth: usize) -> Result<Step> {
        let entry = self.reader.get(id)?;
        let neighbours = match &entry {
            Some(entry) => self.neighbours(entry)?,
            None => Vec::new(),
        };
        let is_first_visit = self.visited.insert(id);
        self.steps += 1;
        let mut beyond = Vec::new();
        for &(neighbour, link) in &neighbours {
            if is_first_visit && depth < MAX_DEPTH && self.steps < MAX_STEPS {
                beyond.push(self.step(neighbour, Some(link), depth + 1)?);
            }
        }

        let written = self.reader.history(id)?.into_iter().find(|revision| !revision.void);
        let mut is_shaken = false;
        let mut record = None;
        if let Some(entry) = entry {
            is_shaken = self.reader.is_shaken(&entry, &mut self.shaken)?;
            record = Some(self.reader.record(entry)?);
        }
        let left_out = neighbours.len() - beyond.len();
        Ok(Step { id, link, record, written, is_shaken, is_cut: left_out > 0, left_out, beyond })
    }
}

impl Reader<'_> {
    /// The memories that have `id` as a source or as evidence.
    fn dependants(&self, id: EntityId) -> Result<Vec<(EntityId, Link)>> {
        let mut dependants = Vec::new();
        for (field, link) in RESTS_ON {
            let entries = self.all_at(self.rows_with(Term::of_key(field, &id.to_string()))?)?;
            dependants.extend(entries.into_iter().map(|entry| (entry.id, link)));
        }
        Ok(dependants)
    }

    /// Whether anything that `entry` rests on, however far down, is forgotten or gone. `known`
    /// keeps what earlier calls found out.
    pub(crate) fn is_shaken(
        &self,
        entry: &Entry,
        known: &mut BTreeMap<EntityId, bool>,
    ) -> Result<bool> {
        let mut pending: Vec<_> = foundations(&entry.memory).collect();
        let mut seen = BTreeSet::new();
        let mut is_shaken = false;
        while !is_shaken && let Some(id) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            let source = self.get(id)?.filter(|source| !source.memory.has(Field::Forgotten));
            match (source, known.get(&id)) {
                (None, _) => is_shaken = true,
                (Some(_), Some(&answer)) => is_shaken = answer,
                (Some(source), None) => pending.extend(foundations(&source.memory)),
            }
        }
        // A search that found nothing has also cleared every memory on its way.
        if !is_shaken {
            known.extend(seen.into_iter().map(|id| (id, false)));
        }
        known.insert(entry.id, is_shaken);
        Ok(is_shaken)
    }

    /// Whether `id` is among `sources` or what they were made from.
    pub(crate) fn is_beneath(&self, id: EntityId, mut sources: Vec<EntityId>) -> Result<bool> {
        let mut seen = BTreeSet::new();
        while let Some(source) = sources.pop() {
            if seen.insert(source)
                && let Some(entry) = self.get(source)?
            {
                sources.extend(entry.memory.links(Field::DerivedFrom));
            }
        }
        Ok(seen.contains(&id))
    }

    /// The lineage of the memory `id`.
    pub fn lineage(&self, id: EntityId) -> Result<Lineage> {
        let sources = Walk::run(self, id, Direction::ToSources)?;
        let dependants = Walk::run(self, id, Direction::ToDependants)?.beyond;
        Ok(Lineage { sources, dependants })
    }

    /// Whether `entry` is no seed, and has no source or evidence that is still there.
    pub(crate) fn is_orphan(&self, entry: &Entry) -> Result<bool> {
        for id in foundations(&entry.memory) {
            if self.get(id)?.is_some() {
                return Ok(false);
            }
        }
        Ok(entry.memory.word(Field::SourceType) != Some("seed"))
    }

    /// How many orphans [`Reader::orphans`] would give with no limit.
    pub fn count_orphans(&self, kinds: &[Kind]) -> Result<usize> {
        let mut rows = Vec::new();
        self.select(&orphan_filter(kinds), |card| {
            if card.is_current() {
                rows.push(card.row);
            }
        })?;
        let mut count = 0;
        for row in rows {
            if let Some(entry) = self.at(row)? {
                count += usize::from(self.is_orphan(&entry)?);
            }
        }
        Ok(count)
    }

    /// The newest `limit` orphans of these `kinds`, or by default of those that are conclusions.
    pub fn orphans(&self, kinds: &[Kind], limit: usize) -> Result<Vec<Orphan>> {
        let mut ages = Vec::new();
        self.select(&orphan_filter(kinds), |card| {
            if card.is_current() {
                ages.push(card.age());
            }
        })?;
        ages.sort();
        let mut orphans = Vec::new();
        while orphans.len() < limit
            && let Some((.., row)) = ages.pop()
        {
            let Some(entry) = self.at(row)? else { continue };
            if self.is_orphan(&entry)? {
                let likely_source = self.likely_source(&entry)?;
                orphans.push(Orphan { record: self.record(entry)?, likely_source });
            }
        }
        Ok(orphans)
    }

    /// The best match for the text of `entry`, among the kinds that it can be made from.
    fn likely_source(&self, entry: &Entry) -> Result<Option<Record>> {
        let text = entry.memory.text();
        let text = &text[..text.floor_char_boundary(search::MAX_QUERY_BYTES)];
        // Two hits are enough, since at most one is the memory itself.
        let mut query = Query::new(text, 2);
        query.filter.kinds = entry.memory.kind.parents().to_vec();
        let mut found = search::search(self, &query, None)?.into_iter().map(|hit| hit.record);
        Ok(found.find(|record| record.entry.id != entry.id))
    }
}
