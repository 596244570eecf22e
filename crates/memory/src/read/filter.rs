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

/// What a memory must be, all at once, to be chosen.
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

/// Whether `text` has `name` as whole words. Given with a capital, Will is not found in "I will".
fn names(text: &str, name: &str) -> bool {
    let tokens = |text: &str| {
        let mut tokens = Vec::new();
        index::words(text, |token, class| {
            tokens.extend(matches!(class, Class::Word | Class::Letter).then(|| token.to_owned()))
        });
        tokens
    };
    let wanted = tokens(name);
    let is_capitalised =
        |word: &str| word.starts_with(char::is_uppercase) && tokens(word).first() == wanted.first();
    !wanted.is_empty()
        && tokens(text).windows(wanted.len()).any(|window| window == wanted)
        && (!name.starts_with(char::is_uppercase)
            || text.split(|c: char| !c.is_alphanumeric()).any(is_capitalised))
}

impl Reader<'_> {
    /// The rows of the memories about `name`, in ascending order.
    fn rows_about(&self, name: &str) -> Result<Vec<Row>> {
        let (mut rows, mut longest) =
            (self.rows_with(Term::of_key(Field::Subjects, name))?, String::new());
        index::words(name, |token, class| {
            if class != Class::Joined && token.len() > longest.len() {
                token.clone_into(&mut longest);
            }
        });
        let is_named = |memory: &Memory| {
            !memory.has(Field::Subjects) && memory.prose().any(|text| names(text, name.trim()))
                || memory
                    .items(Field::Tags)
                    .iter()
                    .any(|tag| index::plain(tag) == index::plain(name))
        };
        for row in self.rows_with(Term::of_word(&longest))? {
            rows.extend(self.at(row)?.filter(|entry| is_named(&entry.memory)).map(|_| row));
        }
        rows.sort_unstable();
        Ok(rows)
    }

    /// Shows `visit` the cards that `filter` chooses, forgotten ones too, in order of row. Twins
    /// have one card between them.
    pub(crate) fn select(&self, filter: &Filter, mut visit: impl FnMut(Card)) -> Result<()> {
        let keyed =
            filter.keys.iter().map(|(field, key)| self.rows_with(Term::of_key(*field, key)));
        let sets = keyed
            .chain(filter.about.iter().map(|name| self.rows_about(name)))
            .collect::<Result<Vec<_>>>()?;
        let mut said_earlier = BTreeSet::new();
        if let Some(during) = &filter.during {
            let times = self.earlier_times()?.into_iter();
            said_earlier.extend(
                times
                    .filter(|(_, time)| during.contains(&self.local_time(*time)))
                    .map(|(row, _)| row),
            );
        }
        let is_chosen = |card: Card| {
            let is_of_that_time = |during: &Range<Time>| {
                during.contains(&card.time()) || said_earlier.contains(&card.row)
            };
            (filter.kinds.is_empty() || filter.kinds.contains(&card.kind()))
                && filter.tier.is_none_or(|tier| tier == card.tier())
                && filter.during.as_ref().is_none_or(is_of_that_time)
                && (!filter.weak || card.is_weak(self.now))
                && sets.iter().all(|rows| rows.binary_search(&card.row).is_ok())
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

    /// Settles which of the twins that a query chooses stands for the others.
    fn merge_twins(&self, is_chosen: impl Fn(Card) -> bool) -> Result<Merger> {
        let doubles = self.doubles()?;
        if doubles.is_empty() {
            return Ok(Merger::default());
        }
        let rows = BTreeSet::from_iter(doubles.iter().map(|double| double.row));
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
        self.select(filter, |card| ages.extend(chosen(card).then(|| card.age())))?;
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

    /// Like [`Reader::each`] with no filter, but with each twin by itself.
    pub fn each_record<E: From<crate::Error>>(
        &self,
        visit: impl FnMut(Entry) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut ages = Vec::new();
        self.cards(|card| ages.push(card.stored_age()))?;
        self.in_order(ages, visit)
    }

    fn in_order<E: From<crate::Error>>(
        &self,
        mut ages: Vec<(Time, i64, Row)>,
        mut visit: impl FnMut(Entry) -> Result<(), E>,
    ) -> Result<(), E> {
        ages.sort();
        for tied in ages.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let mut tied = self.all_at(tied.iter().map(|&(.., row)| row))?;
            tied.sort_by_key(|entry| entry.id);
            tied.into_iter().try_for_each(&mut visit)?;
        }
        Ok(())
    }

    /// How many memories there are that are not forgotten.
    pub fn count(&self) -> Result<u64> {
        let mut count = 0;
        self.select(&Filter::default(), |card| count += u64::from(!card.is(Mark::Forgotten)))?;
        Ok(count)
    }

    /// The memories in view that say what `memory` says, or have its name. Those come first that
    /// are not forgotten, not external, of this context, in the nearest stack, and newest.
    pub(crate) fn same_as(&self, memory: &Memory) -> Result<Vec<Entry>> {
        let mut same = self.all_at(self.rows_with(Term::of_sameness(memory))?)?;
        let (name, stacks) = (Term::name_of(memory), &self.lens.stacks);
        same.retain(|Entry { memory: other, .. }| {
            (other.kind, Term::name_of(other)) == (memory.kind, name.clone())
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
        let sought =
            Memory::new(self.lens.stacks[0], kind, self.now, [(Field::Text, name.into())].into());
        let mut named = self.same_as(&sought)?;
        named.retain(|entry| !entry.memory.has(Field::Forgotten));
        Ok(named)
    }

    /// The nearest of [`Reader::all_named`].
    pub(crate) fn named(&self, kind: Kind, name: &str) -> Result<Option<Entry>> {
        Ok(self.all_named(kind, name)?.into_iter().next())
    }
}
