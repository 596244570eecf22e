//! The reader, which enforces privacy.
//!
//! Its view of the home is private to this file, so no query can go round its lens.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
};

use jiff::tz::TimeZone;
use meshnode_proto::{DeviceId, EntityId, IdPrefix, Kind as _, Time, fold::Condition};
use meshnode_store::{Entity, Row, Step, View};

use super::{authorship, concurrency, twins};
use crate::{
    Error, Field, Memory, Result, Stack, Value, Written,
    index::{self, Card, Mark, Term, card::stack_key, postings::Posting, twins::Double},
    local_only, timestamp,
};

/// A grant to every context.
const ANY_CONTEXT: &str = "*";
/// The prefixes of the contexts in which someone other than the owner is answered.
const SENDER_PREFIXES: [&str; 4] = ["agent:", "contact:", "file:", "public:"];

/// Who is looking, and at what.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lens {
    /// The stacks in view. New memories go to the first.
    pub stacks: Vec<EntityId>,
    /// The agent, whose stacks hold the trust assessments that count.
    pub agent: EntityId,
    /// The agent's name. What another stack grants to this name is in view too.
    pub agent_name: String,
    /// A privacy context. Only what is granted to it is shown, and new memories are granted to it.
    pub context: Option<String>,
    /// Whether local-only memories are shown.
    pub sees_local: bool,
    /// Whether an id reaches a memory of any stack, as it does for the owner.
    pub reaches_all: bool,
}

impl Lens {
    /// The owner, looking at one stack.
    pub fn owner(agent: EntityId, stack: EntityId) -> Self {
        Self {
            stacks: vec![stack],
            agent,
            agent_name: String::new(),
            context: None,
            sees_local: true,
            reaches_all: true,
        }
    }

    /// Whether it is the owner's, and not an agent's.
    pub fn is_owner(&self) -> bool {
        self.reaches_all
    }

    /// Whether nothing is kept from it.
    pub fn sees_all(&self) -> bool {
        self.sees_local && self.reaches_all && self.context.is_none()
    }

    /// Whether its context is that of a message's sender, who sees only what is granted to it by name.
    pub fn is_a_senders(&self) -> bool {
        self.context
            .as_ref()
            .is_some_and(|context| SENDER_PREFIXES.iter().any(|prefix| context.starts_with(prefix)))
    }

    /// The one rule of privacy, whether the facts come from a card or from a state.
    fn admits(
        &self,
        is_in_view: bool,
        is_local_only: bool,
        is_granted_to: impl Fn(&str) -> bool,
    ) -> bool {
        if is_local_only && !self.sees_local {
            return false;
        }
        if let Some(context) = &self.context {
            let is_granted =
                is_granted_to(context) || (is_granted_to(ANY_CONTEXT) && !self.is_a_senders());
            if !is_granted {
                return false;
            }
        }
        is_in_view || is_granted_to(&self.agent_name)
    }

    /// Whether it may see `memory`, given its id.
    pub(crate) fn shows(&self, memory: &Memory) -> bool {
        let is_in_view = self.reaches_all || self.stacks.contains(&memory.stack);
        self.admits(is_in_view, memory.is_marked_local_only(), |name| {
            memory.audience().any(|granted| index::plain(&granted) == index::plain(name))
        })
    }
}

/// A memory as it stands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// Its id.
    pub id: EntityId,
    /// Its state, with the marks that it has through its twins and its sources.
    pub memory: Memory,
    /// Anything but `Whole` makes it read-only.
    pub condition: Condition,
    pub(crate) row: Row,
    /// The other records that are one memory with it, in view or not.
    pub(crate) twins: Vec<Double>,
}

/// The memories that one lens shows, at one moment.
pub struct Reader<'a> {
    view: &'a View<'a>,
    /// Who is looking.
    pub lens: &'a Lens,
    /// The moment that decay and expiry are worked out for.
    pub now: Time,
    stack_names: OnceCell<BTreeMap<EntityId, String>>,
    zone: OnceCell<TimeZone>,
    doubles: OnceCell<Vec<Double>>,
}

impl<'a> Reader<'a> {
    /// Looks at `view` through `lens`.
    pub fn new(view: &'a View<'a>, lens: &'a Lens, now: Time) -> Self {
        Self {
            view,
            lens,
            now,
            stack_names: OnceCell::new(),
            zone: OnceCell::new(),
            doubles: OnceCell::new(),
        }
    }

    /// A memory's `time` on this device, where a date starts at the local midnight.
    pub(crate) fn local_time(&self, time: Time) -> Time {
        // Finding the zone reads files, which most queries are spared.
        if !timestamp::is_date(time) {
            return time;
        }
        timestamp::in_zone(time, self.zone.get_or_init(TimeZone::system))
    }

    /// Every memory whose text another has too, in view or not, in order of key.
    pub(super) fn doubles(&self) -> Result<&[Double]> {
        if self.doubles.get().is_none() {
            let _ = self.doubles.set(index::twins::all(self.view)?);
        }
        Ok(self.doubles.get().map_or(&[], Vec::as_slice))
    }

    /// When memories were said before the time that their cards have, in order of row.
    pub(super) fn earlier_times(&self) -> Result<Vec<(Row, Time)>> {
        Ok(index::earlier_times(self.view)?)
    }

    /// This device's temporary records about a memory, if the lens shows that memory.
    pub(super) fn temporaries(&self, id: EntityId) -> Result<Vec<crate::Original>> {
        if self.get(id)?.is_none() {
            return Ok(Vec::new());
        }
        Ok(self.view.temporaries(id, self.now)?)
    }

    /// Shows `visit` the card of every memory in view, forgotten ones too, in order of row.
    pub(crate) fn cards(&self, mut visit: impl FnMut(Card)) -> Result<()> {
        let stacks: Vec<_> = self.lens.stacks.iter().copied().map(stack_key).collect();
        // The rows that are granted to each name that the lens may ask about.
        let mut granted = Vec::new();
        let contexts = self.lens.context.iter().flat_map(|context| [context, ANY_CONTEXT]);
        for name in contexts.chain([self.lens.agent_name.as_str()]) {
            granted.push((name, self.rows_with(Term::of_key(Field::Grants, name))?));
        }
        let inherits_local_only = local_only::unmarked_rows(self.view)?;
        let shared_marks = twins::all_shared_marks(self.doubles()?);
        let mut latest = Time::default();
        // Many memories share a date, and its local midnight is costly to find.
        let mut midnights = BTreeMap::new();
        Ok(index::cards(self.view, |mut card| {
            if inherits_local_only.binary_search(&card.row).is_ok() {
                card.set(Mark::LocalOnly);
            }
            for &mark in shared_marks.get(&card.row).into_iter().flatten() {
                card.set(mark);
            }
            let is_granted_to = |name: &str| {
                granted
                    .iter()
                    .any(|(to, rows)| rows.binary_search(&card.row).is_ok() && *to == name)
            };
            let is_in_view = stacks.contains(&card.stack());
            if !self.lens.admits(is_in_view, card.is(Mark::LocalOnly), is_granted_to) {
                return;
            }
            let mut time = card.time();
            if timestamp::is_date(time) {
                time = *midnights.entry(time).or_insert_with(|| self.local_time(time));
            }
            card.date(time, self.now, &mut latest);
            visit(card);
        })?)
    }

    /// The rows that hold `term`, in ascending order, in view or not. A row says nothing until
    /// [`Reader::cards`] or [`Reader::at`] has shown it.
    pub(crate) fn rows_with(&self, term: Term) -> Result<Vec<Row>> {
        Ok(index::rows(self.view, term)?)
    }

    /// Like [`Reader::rows_with`], for every spelling of a word.
    pub(crate) fn postings(&self, term: Term, visit: impl FnMut(Posting)) -> Result<()> {
        Ok(index::postings::each(self.view.projections()?, term, visit)?)
    }

    /// Shows `visit` the vectors that were stored or dropped after annex number `seen`, in view or
    /// not. Returns the last number.
    pub(crate) fn annexes(&self, seen: u64, visit: impl FnMut(Row, Option<&[u8]>)) -> Result<u64> {
        Ok(self.view.annexes_after(seen, visit)?)
    }

    /// The state of a memory, with the local-only mark if it has inherited that, if the lens shows it.
    fn shown_state(&self, entity: &Entity) -> Result<Option<Memory>> {
        let Some(mut memory) = entity.state::<Memory>()? else { return Ok(None) };
        if !memory.has(Field::LocalOnly) && local_only::applies_to(self.view, entity.id)? {
            memory.put(Field::LocalOnly, Some(Value::SET));
        }
        Ok(self.lens.shows(&memory).then_some(memory))
    }

    /// The memory with the marks of its twins, even if the owner has forgotten it.
    fn merged_entry(&self, entity: &Entity) -> Result<Option<Entry>> {
        let Some(mut memory) = self.shown_state(entity)? else { return Ok(None) };
        let mut twins = index::twins::beside(self.view, entity.row)?;
        if let Some(own) = twins.iter().find(|double| double.row == entity.row).copied() {
            twins.retain(|other| other.row != own.row && other.facts.is_twin_of(&own.facts));
            for mark in twins::shared_marks(&own, &twins) {
                let field = match mark {
                    Mark::Forgotten => Field::Forgotten,
                    _ => Field::Protected,
                };
                memory.put(field, Some(Value::SET));
            }
        }
        Ok(Some(Entry {
            id: entity.id,
            memory,
            condition: entity.fold.condition,
            row: entity.row,
            twins,
        }))
    }

    /// Whether the memory has `flag`, which is forgotten or protected, on the owner's word.
    pub(crate) fn is_set_by_owner(&self, entry: &Entry, flag: Field) -> Result<bool> {
        if !entry.memory.has(flag) {
            return Ok(false);
        }
        for row in [entry.row].into_iter().chain(entry.twins.iter().map(|twin| twin.row)) {
            if authorship::is_set_by_owner(self.view, &self.view.entity_at(row)?, flag)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the owner has forgotten a memory with the words of `text` that would be in view.
    pub(crate) fn has_owner_forgotten(&self, text: &str) -> Result<bool> {
        for row in self.rows_with(Term::of_forgotten(text))? {
            if let Some(entry) = self.merged_entry(&self.view.entity_at(row)?)?
                && self.is_set_by_owner(&entry, Field::Forgotten)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The memory as this lens may see it: with the marks of its twins, and without links to hidden
    /// memories. What the owner has forgotten is hidden from agents.
    fn entry(&self, entity: &Entity) -> Result<Option<Entry>> {
        let Some(mut entry) = self.merged_entry(entity)? else { return Ok(None) };
        if !self.lens.is_owner() && self.is_set_by_owner(&entry, Field::Forgotten)? {
            return Ok(None);
        }
        if !self.lens.sees_all() {
            self.drop_hidden_links(&mut entry.memory)?;
        }
        Ok(Some(entry))
    }

    /// Removes the links to memories that the lens hides. Even an id would say that there is one.
    fn drop_hidden_links(&self, memory: &mut Memory) -> Result<()> {
        for field in [Field::DerivedFrom, Field::Evidence, Field::ContradictedBy] {
            if !memory.has(field) {
                continue;
            }
            let mut shown = Vec::new();
            for id in memory.links(field) {
                if let Some(linked) = self.view.entity(id)?
                    && self.shown_state(&linked)?.is_some()
                {
                    shown.push(id.to_string());
                }
            }
            memory.put(field, Some(field.list(shown)));
        }
        Ok(())
    }

    /// The memory at `row`, if it may be seen.
    pub(crate) fn at(&self, row: Row) -> Result<Option<Entry>> {
        self.entry(&self.view.entity_at(row)?)
    }

    /// The memories at `rows` that may be seen.
    pub(crate) fn all_at(&self, rows: impl IntoIterator<Item = Row>) -> Result<Vec<Entry>> {
        rows.into_iter().filter_map(|row| self.at(row).transpose()).collect()
    }

    /// The memory with this id, if there is one and it may be seen.
    pub fn get(&self, id: EntityId) -> Result<Option<Entry>> {
        let Some(entity) = self.view.entity(id)? else { return Ok(None) };
        self.entry(&entity)
    }

    /// The id that starts with `prefix`, of a memory that may have no state now.
    pub fn resolve(&self, prefix: &IdPrefix) -> Result<EntityId> {
        let mut found = Vec::new();
        // The kind of the first match that is no memory, for the error.
        let mut other_kind = None;
        for entity in self.view.entities_like(prefix)? {
            let is_shown = match &entity.fold.state {
                Some(state) => state.kind == Memory::NAME && self.entry(&entity)?.is_some(),
                None => self.lens.sees_all(),
            };
            if is_shown {
                found.push(entity.id);
            }
            if other_kind.is_none()
                && let Some(state) = entity.fold.state
                && state.kind != Memory::NAME
            {
                other_kind = Some(state.kind);
            }
        }
        match found[..] {
            [id] => Ok(id),
            [] => match other_kind {
                Some(kind) if self.lens.sees_all() => Err(Error::NotAMemory(prefix.clone(), kind)),
                _ => Err(Error::NotFound(prefix.clone())),
            },
            _ => Err(meshnode_store::Error::Ambiguous(prefix.to_string()).into()),
        }
    }

    /// The memory whose id starts with `prefix`, forgotten or not.
    pub fn find(&self, prefix: &IdPrefix) -> Result<Entry> {
        let id = self.resolve(prefix)?;
        match self.get(id)? {
            Some(entry) => Ok(entry),
            None => Err(self.absence(id, prefix)?),
        }
    }

    /// The error that says why the memory `id` has no state.
    fn absence(&self, id: EntityId, prefix: &IdPrefix) -> Result<Error> {
        Ok(match self.view.entity(id)?.map(|entity| entity.fold.condition) {
            Some(Condition::Erased) => Error::Erased(id),
            Some(Condition::Incomplete) => Error::NotArrived(id),
            _ => Error::NotFound(prefix.clone()),
        })
    }

    /// Shows `visit` the events of a memory that may be seen, in fold order.
    ///
    /// Unless the lens sees everything:
    /// - events that are void, or that left the memory hidden, are skipped;
    /// - an agent is shown nothing from before the owner last took words out;
    /// - an event that follows a skipped one has no body, since that may name what it took away.
    pub(crate) fn steps(&self, id: EntityId, mut visit: impl FnMut(Step<Memory>)) -> Result<()> {
        let sees_all = self.lens.sees_all();
        let Some(entity) = self.view.entity(id)? else { return Ok(()) };
        if !sees_all && self.entry(&entity)?.is_none() {
            return Ok(());
        }
        let mut hidden_until = None;
        if !self.lens.is_owner() {
            hidden_until = authorship::last_withdrawal(self.view, &entity)?;
        }
        let mut was_hidden = false;
        Ok(self.view.history(&entity, |mut step: Step<Memory>| {
            if hidden_until == Some(step.id) {
                hidden_until = None;
            }
            let is_shown = sees_all
                || (hidden_until.is_none()
                    && !step.void
                    && step.state.as_ref().is_some_and(|memory| self.lens.shows(memory)));
            if was_hidden {
                step.body = None;
            }
            was_hidden = !is_shown;
            if is_shown {
                visit(step);
            }
        })?)
    }

    /// The two events, if the memory at `row` was forgotten while another device changed it.
    pub(super) fn disputed_forgetting(&self, row: Row) -> Result<Option<concurrency::Dispute>> {
        if !self.view.has_several_authors(row)? {
            return Ok(None);
        }
        Ok(concurrency::disputed_forgetting(self.view, &self.view.entity_at(row)?)?)
    }

    /// The rivals of `entry` that its state has no room for.
    pub(crate) fn overflowed_rivals(&self, entry: &Entry) -> Result<Vec<Written>> {
        let entity = self.view.entity_at(entry.row)?;
        let Some(stored) = entity.state::<Memory>()? else { return Ok(Vec::new()) };
        Ok(concurrency::overflowed_rivals(self.view, &entity, &stored)?)
    }

    /// Whether the memory, exchange, message or suggestion `id` is local-only.
    pub fn is_local_only(&self, id: EntityId) -> Result<bool> {
        Ok(local_only::applies_to(self.view, id)?)
    }

    /// The other records of its stack that say what `entry` says, whatever has become of them.
    pub fn saying_the_same(&self, entry: &Entry) -> Result<Vec<EntityId>> {
        let group = index::twins::beside(self.view, entry.row)?;
        let Some(own) = group.iter().find(|double| double.row == entry.row) else {
            return Ok(Vec::new());
        };
        let others = group
            .iter()
            .filter(|other| other.row != own.row && other.facts.says_the_same(&own.facts));
        Ok(others.map(|other| other.id).collect())
    }

    /// Whether any memory but the `related` ones has `word`.
    pub(crate) fn has_word_elsewhere(
        &self,
        word: &str,
        related: &BTreeSet<EntityId>,
    ) -> Result<bool> {
        for row in self.rows_with(Term::of_word(word))? {
            if !related.contains(&self.view.id_at(row)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Runs `read` on all of the agent's stacks, whatever the context. Only a verdict may come out, and no
    /// content: distrust of a source must hold where the assessment itself is not shown.
    pub(crate) fn unfiltered<T>(&self, read: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
        let own = Stack::of(self.view, self.lens.agent)?.into_iter().map(|(id, _)| id);
        let stacks = self.lens.stacks.iter().copied().chain(own).collect();
        let lens = Lens { stacks, context: None, sees_local: true, ..self.lens.clone() };
        read(&Reader::new(self.view, &lens, self.now))
    }

    /// Whether a stack belongs to a project.
    pub(crate) fn is_project(&self, stack: EntityId) -> Result<bool> {
        Ok(self.view.state::<Stack>(stack)?.is_some_and(|stack| !stack.projects.is_empty()))
    }

    /// The name of a stack.
    pub(crate) fn stack_name(&self, stack: EntityId) -> Result<&str> {
        if self.stack_names.get().is_none() {
            let names = self.view.all::<Stack>()?.into_iter().map(|(id, stack)| (id, stack.name));
            let _ = self.stack_names.set(names.collect());
        }
        Ok(self.stack_names.get().and_then(|names| names.get(&stack)).map_or("", String::as_str))
    }

    /// A value that changes whenever a position or a row may come to stand for something else.
    pub(crate) fn numbering(&self) -> Result<(DeviceId, u64)> {
        Ok(self.view.numbering()?)
    }
}
