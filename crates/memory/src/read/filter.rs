//! Choosing memories by their fields.

use std::{
    collections::{BTreeMap, BTreeSet, BinaryHeap},
    ops::Range,
};

use meshnode_proto::Time;
use meshnode_store::Row;

use super::twins::Merger;
use crate::{
    Entry, Field, Kind, Memory, Reader, Result, Tier,
    index::{self, Card, Mark, Term, tokens::Class},
};

/// Conditions on memories. A memory is chosen if it meets all of them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Filter {
    /// One of these kinds. None means any.
    pub kinds: Vec<Kind>,
    /// Each of these tags, sources, subjects or roles, in any letter case.
    pub keys: Vec<(Field, String)>,
    /// About this person: they are its subject, or it names them and has no subjects.
    pub about: Option<String>,
    /// Of this tier.
    pub tier: Option<Tier>,
    /// Of this time.
    pub during: Option<Range<Time>>,
    /// So weak that forgetting it is proposed.
    pub weak: bool,
}

impl Filter {
    /// Every memory of one kind.
    pub fn of(kind: Kind) -> Self {
        Self { kinds: vec![kind], ..Self::default() }
    }
}

/// The words of `text`, and its letters in scripts without spaces.
fn word_tokens(text: &str) -> Vec<String> {
    let mut tokens = Vec::new();
    index::words(text, |token, class| {
        if matches!(class, Class::Word | Class::Letter) {
            tokens.push(token.to_owned());
        }
    });
    tokens
}

/// Whether `text` has `name` as whole words.
fn mentions(text: &str, name: &str) -> bool {
    let wanted = word_tokens(name);
    if wanted.is_empty() || !word_tokens(text).windows(wanted.len()).any(|run| run == wanted) {
        return false;
    }
    if !name.starts_with(char::is_uppercase) {
        return true;
    }
    // A name that is given with a capital needs one in the text: Will is not found in "I will".
    let mut words = text.split(|c: char| !c.is_alphanumeric());
    words.any(|word| {
        word.starts_with(char::is_uppercase) && word_tokens(word).first() == wanted.first()
    })
}

/// Whether `memory` has `name` as a tag, or has no subjects and mentions it.
fn is_implicitly_about(memory: &Memory, name: &str) -> bool {
    if !memory.has(Field::Subjects) && memory.prose().any(|text| mentions(text, name.trim())) {
        return true;
    }
    memory.items(Field::Tags).iter().any(|tag| index::plain(tag) == index::plain(name))
}

/// The longest token of `name`, which is likely to be its rarest.
fn longest_token(name: &str) -> String {
    let mut longest = String::new();
    index::words(name, |token, class| {
        if class != Class::Joined && token.len() > longest.len() {
            token.clone_into(&mut longest);
        }
    });
    longest
}

impl Reader<'_> {
    /// The rows of the memories about `name`, in ascending order.
    fn rows_about(&self, name: &str) -> Result<Vec<Row>> {
        let mut rows = self.rows_with(Term::of_key(Field::Subjects, name))?;
        for row in self.rows_with(Term::of_word(&longest_token(name)))? {
            if let Some(entry) = self.at(row)?
                && is_implicitly_about(&entry.memory, name)
            {
                rows.push(row);
            }
        }
        rows.sort_unstable();
        Ok(rows)
    }

    /// Shows `visit` the cards that `filter` chooses, forgotten ones too, in order of row. Twins
    /// have one card between them.
    pub(crate) fn select(&self, filter: &Filter, mut visit: impl FnMut(Card)) -> Result<()> {
        // A chosen row must be in each of these sorted lists.
        let mut required = Vec::new();
        for (field, key) in &filter.keys {
            required.push(self.rows_with(Term::of_key(*field, key))?);
        }
        if let Some(name) = &filter.about {
            required.push(self.rows_about(name)?);
        }
        // A card has only the last time at which its memory was said.
        let mut said_earlier = BTreeSet::new();
        if let Some(during) = &filter.during {
            for (row, time) in self.earlier_times()? {
                if during.contains(&self.local_time(time)) {
                    said_earlier.insert(row);
                }
            }
        }
        let is_chosen = |card: Card| {
            let is_of_that_time = |during: &Range<Time>| {
                during.contains(&card.time()) || said_earlier.contains(&card.row)
            };
            (filter.kinds.is_empty() || filter.kinds.contains(&card.kind()))
                && filter.tier.is_none_or(|tier| tier == card.tier())
                && filter.during.as_ref().is_none_or(is_of_that_time)
                && (!filter.weak || card.is_weak(self.now))
                && required.iter().all(|rows| rows.binary_search(&card.row).is_ok())
        };
        let merger = self.merge_twins(is_chosen)?;
        self.cards(|card| {
            if is_chosen(card)
                && let Some(card) = merger.apply(card)
            {
                visit(card);
            }
        })
    }

    /// Settles which of the twins that a query chooses stands for its other twins.
    fn merge_twins(&self, is_chosen: impl Fn(Card) -> bool) -> Result<Merger> {
        let doubles = self.doubles()?;
        if doubles.is_empty() {
            return Ok(Merger::default());
        }
        let rows: BTreeSet<_> = doubles.iter().map(|double| double.row).collect();
        let mut chosen = BTreeMap::new();
        self.cards(|card| {
            if rows.contains(&card.row) && is_chosen(card) {
                chosen.insert(card.row, card.summary());
            }
        })?;
        Ok(Merger::new(doubles, &chosen))
    }

    /// The newest `limit` memories whose cards `filter` and `chosen` both take, newest first.
    pub(crate) fn newest_where(
        &self,
        filter: &Filter,
        limit: usize,
        chosen: impl Fn(Card) -> bool,
    ) -> Result<Vec<Entry>> {
        let mut ages = Vec::new();
        self.select(filter, |card| {
            if chosen(card) {
                ages.push(card.age());
            }
        })?;
        // A heap spares sorting all that lie past the limit.
        let mut ages = BinaryHeap::from(ages);
        let newest_first = std::iter::from_fn(|| ages.pop());
        // A card does not show that the owner has forgotten its memory, so not each gives an entry.
        let entries = newest_first.filter_map(|(.., row)| self.at(row).transpose());
        entries.take(limit).collect()
    }

    /// The newest `limit` memories that `filter` chooses and that are, or are not, `forgotten`.
    pub fn newest(&self, filter: &Filter, forgotten: bool, limit: usize) -> Result<Vec<Entry>> {
        self.newest_where(filter, limit, |card| card.is(Mark::Forgotten) == forgotten)
    }

    /// How many memories `filter` and `chosen` both take.
    pub(crate) fn count_where(
        &self,
        filter: &Filter,
        chosen: impl Fn(Card) -> bool,
    ) -> Result<usize> {
        let mut count = 0;
        self.select(filter, |card| count += usize::from(chosen(card)))?;
        Ok(count)
    }

    /// How many memories [`Reader::newest`] would give with no limit.
    pub fn count_chosen(&self, filter: &Filter, forgotten: bool) -> Result<usize> {
        if forgotten && !self.lens.is_owner() {
            // Cards do not show what the owner has forgotten, which an agent must not count.
            return Ok(self.newest(filter, true, usize::MAX)?.len());
        }
        self.count_where(filter, |card| card.is(Mark::Forgotten) == forgotten)
    }

    /// The newest `limit` memories of `kind` that are neither forgotten nor superseded.
    pub(crate) fn current(&self, kind: Kind, limit: usize) -> Result<Vec<Entry>> {
        self.newest_where(&Filter::of(kind), limit, |card| card.is_current())
    }

    /// Shows `visit` every memory that `filter` chooses, forgotten ones too, oldest first. The
    /// order is the same on every device.
    pub fn each<E: From<crate::Error>>(
        &self,
        filter: &Filter,
        visit: impl FnMut(Entry) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut ages = Vec::new();
        self.select(filter, |card| ages.push(card.stored_age()))?;
        self.in_order(ages, visit)
    }

    /// Like [`Reader::each`], but kind by kind, from the most settled to the most fleeting.
    pub fn each_by_kind<E: From<crate::Error>>(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Entry) -> Result<(), E>,
    ) -> Result<(), E> {
        for kind in Kind::ALL.into_iter().rev() {
            if filter.kinds.is_empty() || filter.kinds.contains(&kind) {
                self.each(&Filter { kinds: vec![kind], ..filter.clone() }, &mut visit)?;
            }
        }
        Ok(())
    }

    /// Like [`Reader::each`] with no filter, but with each twin by itself.
    pub fn each_record<E: From<crate::Error>>(
        &self,
        visit: impl FnMut(Entry) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut ages = Vec::new();
        self.cards(|card| ages.push(card.stored_age()))?;
        self.in_order(ages, visit)
    }

    /// Shows `visit` the memories with these [ages](Card::stored_age), oldest first.
    fn in_order<E: From<crate::Error>>(
        &self,
        mut ages: Vec<(Time, i64, Row)>,
        mut visit: impl FnMut(Entry) -> Result<(), E>,
    ) -> Result<(), E> {
        ages.sort();
        // Rows differ between devices, so memories of one time and position go by their ids.
        let without_row = |&(time, position, _): &(Time, i64, Row)| (time, position);
        for tied in ages.chunk_by(|a, b| without_row(a) == without_row(b)) {
            let mut entries = self.all_at(tied.iter().map(|&(.., row)| row))?;
            entries.sort_by_key(|entry| entry.id);
            for entry in entries {
                visit(entry)?;
            }
        }
        Ok(())
    }

    /// How many memories there are that are not forgotten.
    pub fn count(&self) -> Result<u64> {
        let count = self.count_where(&Filter::default(), |card| !card.is(Mark::Forgotten))?;
        Ok(count as u64)
    }

    /// The memories in view that say what `memory` says, or have its name.
    ///
    /// They are sorted by these tests, in order:
    /// 1. not forgotten;
    /// 2. not external;
    /// 3. written in this privacy context;
    /// 4. in the nearest stack;
    /// 5. newest.
    pub(crate) fn same_as(&self, memory: &Memory) -> Result<Vec<Entry>> {
        let mut same = self.all_at(self.rows_with(Term::of_sameness(memory))?)?;
        let name = Term::name_of(memory);
        let stacks = &self.lens.stacks;
        same.retain(|Entry { memory: other, .. }| {
            other.kind == memory.kind
                && Term::name_of(other) == name
                && stacks.contains(&other.stack)
                && !other.has(Field::Superseded)
        });
        same.sort_by_key(|Entry { id, memory: other, .. }| {
            (
                other.has(Field::Forgotten),
                other.is_external(),
                other.word(Field::WrittenIn) != self.lens.context.as_deref(),
                stacks.iter().position(|stack| *stack == other.stack),
                std::cmp::Reverse((other.time, *id)),
            )
        });
        Ok(same)
    }

    /// The memories of a [named](Kind::is_named) kind that are called `name`, and not forgotten.
    pub(crate) fn all_named(&self, kind: Kind, name: &str) -> Result<Vec<Entry>> {
        let fields = [(Field::Text, name.into())].into();
        let sought = Memory::new(self.lens.stacks[0], kind, self.now, fields);
        let mut named = self.same_as(&sought)?;
        named.retain(|entry| !entry.memory.has(Field::Forgotten));
        Ok(named)
    }

    /// The nearest of [`Reader::all_named`].
    pub(crate) fn named(&self, kind: Kind, name: &str) -> Result<Option<Entry>> {
        Ok(self.all_named(kind, name)?.into_iter().next())
    }
}
