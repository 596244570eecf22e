//! What a memory rests on, and what rests on it.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::EntityId;
use serde::Serialize;

use crate::{
    Entry, Field, Filter, Kind, Reader, Record, Result, Revision,
    index::Term,
    search::{self, Query},
};

/// A lineage stops at this many steps, or this depth.
const MAX_STEPS: usize = 500;
const MAX_DEPTH: usize = 32;
const RESTS_ON: [(Field, Link); 2] =
    [(Field::DerivedFrom, Link::Source), (Field::Evidence, Link::Evidence)];

/// How one memory bears on another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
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
#[derive(Debug, Serialize)]
pub struct Orphan {
    /// The memory.
    #[serde(flatten)]
    pub record: Record,
    /// The memory that it most likely came from, going by their words.
    pub likely_source: Option<Record>,
}

/// One walk over the links between memories.
struct Walk<'a> {
    reader: &'a Reader<'a>,
    drawn: BTreeSet<EntityId>,
    steps: usize,
    shaken: BTreeMap<EntityId, bool>,
}

impl Walk<'_> {
    fn step(
        &mut self,
        id: EntityId,
        link: Option<Link>,
        upwards: bool,
        depth: usize,
    ) -> Result<Step> {
        let entry = self.reader.get(id)?;
        let next = match &entry {
            None => Vec::new(),
            Some(_) if upwards => self.reader.dependants(id)?,
            Some(Entry { memory, .. }) => {
                let links =
                    RESTS_ON.into_iter().chain([(Field::ContradictedBy, Link::Contradiction)]);
                links
                    .flat_map(|(field, link)| memory.links(field).map(move |id| (id, link)))
                    .collect()
            }
        };
        let (mut beyond, is_first) = (Vec::new(), self.drawn.insert(id));
        self.steps += 1;
        for &(id, link) in &next {
            if is_first && depth < MAX_DEPTH && self.steps < MAX_STEPS {
                beyond.push(self.step(id, Some(link), upwards, depth + 1)?);
            }
        }
        Ok(Step {
            id,
            link,
            written: self.reader.history(id)?.into_iter().find(|revision| !revision.void),
            is_shaken: entry
                .as_ref()
                .map_or(Ok(false), |entry| self.reader.is_shaken(entry, &mut self.shaken))?,
            record: entry.map(|entry| self.reader.record(entry)).transpose()?,
            is_cut: beyond.len() < next.len(),
            left_out: next.len() - beyond.len(),
            beyond,
        })
    }
}

impl Reader<'_> {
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
        let below = |entry: &Entry| {
            Vec::from_iter(RESTS_ON.iter().flat_map(|(field, _)| entry.memory.links(*field)))
        };
        let (mut pending, mut seen, mut is_shaken) = (below(entry), BTreeSet::new(), false);
        while !is_shaken && let Some(id) = pending.pop() {
            if seen.insert(id) {
                match (
                    self.get(id)?.filter(|source| !source.memory.has(Field::Forgotten)),
                    known.get(&id),
                ) {
                    (None, _) | (_, Some(true)) => is_shaken = true,
                    (Some(source), None) => pending.extend(below(&source)),
                    (_, Some(false)) => {}
                }
            }
        }
        known.extend(
            seen.into_iter()
                .filter(|_| !is_shaken)
                .map(|id| (id, false))
                .chain([(entry.id, is_shaken)]),
        );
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
        let walk = |upwards| {
            Walk { reader: self, drawn: BTreeSet::new(), steps: 0, shaken: BTreeMap::new() }
                .step(id, None, upwards, 0)
        };
        Ok(Lineage { sources: walk(false)?, dependants: walk(true)?.beyond })
    }

    /// Whether `entry` is no seed, and has no source or evidence that is still there.
    pub(crate) fn is_orphan(&self, entry: &Entry) -> Result<bool> {
        for id in RESTS_ON.iter().flat_map(|(field, _)| entry.memory.links(*field)) {
            if self.get(id)?.is_some() {
                return Ok(false);
            }
        }
        Ok(entry.memory.word(Field::SourceType) != Some("seed"))
    }

    /// How many orphans [`Reader::orphans`] would give with no limit.
    pub fn count_orphans(&self, kinds: &[Kind]) -> Result<usize> {
        let kinds = if kinds.is_empty() { &Kind::CONCLUSIONS } else { kinds };
        let mut rows = Vec::new();
        self.select(&Filter { kinds: kinds.to_vec(), ..Filter::default() }, |card| {
            rows.extend(card.is_current().then_some(card.row));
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
        let kinds = if kinds.is_empty() { &Kind::CONCLUSIONS } else { kinds };
        let (mut ages, mut orphans) = (Vec::new(), Vec::new());
        self.select(&Filter { kinds: kinds.to_vec(), ..Filter::default() }, |card| {
            ages.extend(card.is_current().then(|| card.age()));
        })?;
        ages.sort();
        while orphans.len() < limit
            && let Some((.., row)) = ages.pop()
        {
            let Some(entry) = self.at(row)? else { continue };
            if self.is_orphan(&entry)? {
                let (text, kinds) = (entry.memory.text(), entry.memory.kind.parents().to_vec());
                let text = &text[..text.floor_char_boundary(search::MAX_QUERY_BYTES)];
                let query =
                    Query { filter: Filter { kinds, ..Filter::default() }, ..Query::new(text, 2) };
                let likely = search::search(self, &query, None)?
                    .into_iter()
                    .find(|hit| hit.record.entry.id != entry.id);
                orphans.push(Orphan {
                    record: self.record(entry)?,
                    likely_source: likely.map(|hit| hit.record),
                });
            }
        }
        Ok(orphans)
    }
}
