//! Which memories of one stack have the same text.
//!
//! Two devices may each save one fact, and an import may bring it again. Those records are twins,
//! and count as one memory, unless they name different sources, subjects or headings.

use meshnode_proto::{EntityId, Time};
use meshnode_store::{Change, Result, Row, View};
use rusqlite::{Connection, Params};
use xxhash_rust::xxh3::Xxh3;

use super::{Mark, card, plain};
use crate::{Field, Memory, local_only::Update};

/// What may tell two memories of one text apart, as hashes. One that is absent agrees with any.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Particulars {
    source: Option<i64>,
    name: Option<i64>,
    subjects: Option<i64>,
    other_words: Option<i64>,
}

/// One hash of all `texts`, or `None` if there are none.
fn hash_of(texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Option<i64> {
    let mut texts = texts.into_iter().peekable();
    texts.peek()?;
    let mut hasher = Xxh3::new();
    for text in texts {
        hasher.update(text.as_ref());
        // This byte is in no UTF-8, so it separates the texts.
        hasher.update(&[0xff]);
    }
    Some(hasher.digest() as i64)
}

impl Particulars {
    fn of(memory: &Memory) -> Self {
        let names = |field| hash_of(memory.items(field).iter().map(|name| plain(name)));
        let other_words = memory.fields.iter().filter(|(field, _)| {
            field.is_prose() && ![Field::Text, Field::Name, Field::Details].contains(field)
        });
        Self {
            source: names(Field::Source),
            name: hash_of(memory.items(Field::Name)),
            subjects: names(Field::Subjects),
            other_words: hash_of(other_words.flat_map(|(_, value)| value.texts())),
        }
    }

    fn all(self) -> [Option<i64>; 4] {
        [self.source, self.name, self.subjects, self.other_words]
    }
}

/// What the table of twins holds about a memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Facts {
    /// The hash of its stack, kind, privacy context and text.
    pub key: i64,
    particulars: Particulars,
    /// Its marks that twins must share: external, closed and superseded.
    standing: i64,
    /// When it was first said.
    pub first: Time,
    /// When it was last said.
    pub last: Time,
    pub is_forgotten: bool,
    pub is_protected: bool,
    is_imported: bool,
}

impl Facts {
    /// The facts of `memory`, if it can have twins.
    pub fn of(memory: &Memory) -> Option<Self> {
        // In a conversation, "yes" said twice is two turns. A thread that an edit set is no sign of one.
        let is_a_turn = memory.has(Field::Thread) && !memory.stamps.contains_key(&Field::Thread);
        if !memory.kind.is_timeless() || is_a_turn {
            return None;
        }
        let context = memory.word(Field::WrittenIn).unwrap_or_default();
        let text = crate::model::exact(memory.text());
        let parts: [&[u8]; 4] =
            [&memory.stack.0, memory.kind.name().as_bytes(), context.as_bytes(), text.as_bytes()];
        let marks = [Mark::External, Mark::Closed, Mark::Superseded];
        Some(Self {
            key: hash_of(parts)?,
            particulars: Particulars::of(memory),
            standing: card::of(memory, |card| card.marks_among(&marks)),
            first: memory.time,
            last: memory.last_said(),
            is_forgotten: memory.has(Field::Forgotten),
            is_protected: memory.has(Field::Protected),
            is_imported: memory.origin.is_some(),
        })
    }

    /// Whether both say the same, whatever has become of each.
    pub fn says_the_same(&self, other: &Self) -> bool {
        let mut pairs = self.particulars.all().into_iter().zip(other.particulars.all());
        self.key == other.key
            && pairs.all(|(own, theirs)| own.is_none() || theirs.is_none() || own == theirs)
    }

    /// Whether both are one memory.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        self.standing == other.standing && self.says_the_same(other)
    }

    /// Whether forgetting this one has hidden its twin `other`, which may have arrived since.
    /// Between two imported records, the program that they came from has had its say.
    pub fn hides(&self, other: &Self) -> bool {
        self.is_forgotten && !(self.is_imported && other.is_imported)
    }
}

/// A memory whose key another one has too. The two are twins only if [`Facts::is_twin_of`] says so.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Double {
    pub row: Row,
    pub id: EntityId,
    pub facts: Facts,
}

impl Double {
    /// The sort key by which the first of some twins stands for them all, on every device alike:
    /// 1. one with no source, since a source may be distrusted;
    /// 2. the one that says most;
    /// 3. the oldest.
    pub fn precedence(&self) -> (bool, usize, Time, EntityId) {
        let particulars = self.facts.particulars;
        let lacking = particulars.all().iter().filter(|part| part.is_none()).count();
        (particulars.source.is_some(), lacking, self.facts.first, self.id)
    }
}

/// Runs `sql`, which must select all columns of `memory_twins`.
fn select(view: &View, sql: &str, params: impl Params) -> Result<Vec<Double>> {
    let mut select = view.projections()?.prepare_cached(sql)?;
    let doubles = select.query_map(params, |row| {
        let particulars = Particulars {
            source: row.get(4)?,
            name: row.get(5)?,
            subjects: row.get(6)?,
            other_words: row.get(7)?,
        };
        let facts = Facts {
            key: row.get(0)?,
            particulars,
            standing: row.get(8)?,
            first: Time(row.get(9)?),
            last: Time(row.get(10)?),
            is_forgotten: row.get(11)?,
            is_protected: row.get(12)?,
            is_imported: row.get(13)?,
        };
        Ok(Double { row: row.get(1)?, id: EntityId(row.get(2)?), facts })
    })?;
    Ok(doubles.collect::<Result<_, _>>()?)
}

/// Every memory whose text another has too, in order of key.
pub(crate) fn all(view: &View) -> Result<Vec<Double>> {
    let sql = "SELECT * FROM memory_twins INDEXED BY memory_twins_doubled WHERE is_doubled";
    let mut doubles = select(view, sql, [])?;
    doubles.sort_by_key(|double| double.facts.key);
    Ok(doubles)
}

/// The memories with the same key as the one at `row`, itself included. None if it is the only one.
pub(crate) fn beside(view: &View, row: Row) -> Result<Vec<Double>> {
    let sql = "SELECT * FROM memory_twins
               WHERE key = (SELECT key FROM memory_twins WHERE entity = ? AND is_doubled)";
    select(view, sql, [row])
}

/// Up to two of the rows that have `key`.
fn first_two(db: &Connection, key: i64) -> Result<Vec<Row>> {
    let mut select = db.prepare_cached("SELECT entity FROM memory_twins WHERE key = ? LIMIT 2")?;
    Ok(select.query_map([key], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

fn set_doubled(db: &Connection, key: i64, row: Row, is_doubled: bool) -> Result<()> {
    let sql = "UPDATE memory_twins SET is_doubled = ? WHERE key = ? AND entity = ?";
    db.prepare_cached(sql)?.execute((is_doubled, key, row))?;
    Ok(())
}

/// Updates the table for a change of a memory, and tells `lineage` of twins that were gained or lost.
pub(super) fn project(
    db: &Connection,
    lineage: &mut Update,
    change: &Change<Memory>,
) -> Result<()> {
    let row = change.row;
    let old = change.old.as_ref().and_then(Facts::of);
    let new = change.new.as_ref().and_then(Facts::of);
    if old == new {
        return Ok(());
    }
    if let Some(old) = old {
        let sql = "DELETE FROM memory_twins WHERE key = ? AND entity = ?";
        db.prepare_cached(sql)?.execute((old.key, row))?;
        let others = first_two(db, old.key)?;
        if let [only] = others[..] {
            set_doubled(db, old.key, only, false)?;
        }
        if new.is_none_or(|new| new.key != old.key) {
            lineage.note_loss(row)?;
        }
    }
    let Some(new) = new else { return Ok(()) };
    let others = first_two(db, new.key)?;
    if let [only] = others[..] {
        set_doubled(db, new.key, only, true)?;
    }
    if !others.is_empty() {
        lineage.note_twin(new.key);
    }
    let sql = "INSERT INTO memory_twins VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    db.prepare_cached(sql)?.execute((
        new.key,
        row,
        change.id.0,
        !others.is_empty(),
        new.particulars.source,
        new.particulars.name,
        new.particulars.subjects,
        new.particulars.other_words,
        new.standing,
        new.first.0,
        new.last.0,
        new.is_forgotten,
        new.is_protected,
        new.is_imported,
    ))?;
    Ok(())
}
