//! The projection of memories: a card for each, to filter and order by, and their terms.
//!
//! Both are packed into blobs, since a row of SQL or of FTS5 costs more than signing an event.
//! Nothing here knows who is asking: queries reach it through a [`Reader`](crate::Reader).

pub(crate) mod card;
mod columns;
mod irregular;
pub(crate) mod postings;
pub(crate) mod stop_words;
mod term;
pub(crate) mod tokens;
pub(crate) mod twins;

use card::TextStats;
pub(crate) use card::{Card, Mark};
use meshnode_proto::Time;
use meshnode_store::{Change, Projected, Result, Row, Tables, View, annex};
use postings::{Edits, FULL_WEIGHT, HALF_WEIGHT, Side};
use rusqlite::Connection;
pub(crate) use term::{Term, plain, words};

use crate::{
    Field, Memory,
    local_only::{Origin, Update},
};

const RESET: &str = "
DROP TABLE IF EXISTS memory_cards; DROP TABLE IF EXISTS memory_terms;
CREATE TABLE memory_cards (block INTEGER PRIMARY KEY, lines BLOB NOT NULL);
CREATE TABLE memory_terms (id INTEGER PRIMARY KEY, terms BLOB NOT NULL);

DROP TABLE IF EXISTS memory_twins; DROP TABLE IF EXISTS memory_times;
CREATE TABLE memory_twins (
    key INTEGER, entity INTEGER, id BLOB NOT NULL,
    is_doubled INTEGER NOT NULL, -- another row has its key
    source INTEGER, name INTEGER, subjects INTEGER, other_words INTEGER, standing INTEGER,
    first INTEGER, last INTEGER, is_forgotten INTEGER, is_protected INTEGER, is_imported INTEGER,
    PRIMARY KEY (key, entity)
) WITHOUT ROWID;
CREATE INDEX memory_twins_doubled ON memory_twins (entity) WHERE is_doubled;
-- When memories were said before the time that their cards have.
CREATE TABLE memory_times (entity INTEGER, time INTEGER, PRIMARY KEY (entity, time)) WITHOUT ROWID;
";

const AUDITS: &[(&str, &str)] = &[
    ("memory cards", "SELECT * FROM memory_cards ORDER BY block"),
    ("search terms", "SELECT * FROM memory_terms ORDER BY id"),
    ("twins", "SELECT * FROM memory_twins ORDER BY 1, 2"),
    ("times of memories", "SELECT * FROM memory_times ORDER BY 1, 2"),
];

/// The fields that a memory can be looked up by, besides its audience.
const KEYS: [Field; 6] =
    [Field::Tags, Field::Role, Field::Source, Field::DerivedFrom, Field::Evidence, Field::Subjects];

impl Projected for Memory {
    fn tables() -> Tables {
        tables()
    }

    fn project(db: &Connection, changes: impl Iterator<Item = Result<Change<Self>>>) -> Result<()> {
        project(db, changes)
    }
}

/// The tables of the index, with the revision that decides when they are rebuilt.
pub(crate) fn tables() -> Tables {
    // Deleting from the index needs the very terms that went in, so any change to how they are
    // made, Unicode's tables included, must rebuild it.
    let unicode = (
        char::UNICODE_VERSION,
        unicode_normalization::UNICODE_VERSION,
        unicode_segmentation::UNICODE_VERSION,
    );
    let sources = crate::model::source::revision();
    Tables { reset: RESET, audits: AUDITS, revision: format!("3 {unicode:?} {sources:?}") }
}

/// Shows `visit` every memory's card, in order of row.
pub(crate) fn cards(view: &View, mut visit: impl FnMut(Card)) -> Result<()> {
    columns::scan(view.projections()?, |row, line| visit(Card::new(row, line)))
}

/// When memories were said before the time that their cards have, in order of row.
pub(crate) fn earlier_times(view: &View) -> Result<Vec<(Row, Time)>> {
    let mut select = view.projections()?.prepare_cached("SELECT * FROM memory_times ORDER BY 1")?;
    let times = select.query_map([], |row| Ok((row.get(0)?, Time(row.get(1)?))))?;
    Ok(times.collect::<Result<_, _>>()?)
}

/// Updates the earlier times of the memory at `row`.
fn project_times(
    db: &Connection,
    row: Row,
    old: Option<&Memory>,
    new: Option<&Memory>,
) -> Result<()> {
    let is_restated = |memory: &&Memory| !memory.restated.is_empty();
    if old.filter(is_restated).is_some() {
        db.prepare_cached("DELETE FROM memory_times WHERE entity = ?")?.execute([row])?;
    }
    if let Some(memory) = new.filter(is_restated) {
        // The latest time is on the card.
        for time in memory.times_said().iter().rev().skip(1) {
            db.prepare_cached("INSERT INTO memory_times VALUES (?, ?)")?.execute((row, time.0))?;
        }
    }
    Ok(())
}

/// The rows that hold `term`, in ascending order.
pub(crate) fn rows(view: &View, term: Term) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    postings::each(view.projections()?, term, |posting| {
        if posting.is_exact {
            rows.push(posting.row);
        }
    })?;
    Ok(rows)
}

/// Whether `word` tells when something happened.
#[rustfmt::skip]
fn says_when(word: &str) -> bool {
    matches!(word,
        "ago" | "last" | "next" | "since" | "recently" | "today" | "tonight" | "yesterday" | "tomorrow"
        | "week" | "weekend" | "month" | "year" | "monday" | "tuesday" | "wednesday" | "thursday"
        | "friday" | "saturday" | "sunday"
    )
}

impl TextStats {
    fn count(&mut self, word: &str) {
        self.tokens += 1;
        self.says_when |= says_when(word);
    }
}

/// Whether two states have the same terms, as they do after most changes that leave the text alone.
fn have_same_terms(old: &Memory, new: &Memory) -> bool {
    let gives_terms = |field: &&Field| {
        field.is_prose()
            || field.is_label()
            || KEYS.contains(field)
            || [Field::Type, Field::Forgotten].contains(field)
    };
    let is_unchanged = |field: &Field| old.fields.get(field) == new.fields.get(field);
    Field::ALL.iter().filter(gives_terms).all(is_unchanged)
        && old.kind == new.kind
        && old.audience().eq(new.audience())
}

/// The line of a memory's card.
fn card_line(memory: &Memory) -> card::Line {
    let mut stats = TextStats::default();
    for text in memory.prose() {
        words(text, |word, _| stats.count(word));
    }
    card::line(memory, stats)
}

/// Notes the terms of `memory` in `edits`. It also returns the line of the memory's card, so that
/// the text is cut into tokens only once.
fn note_terms(edits: &mut Edits, side: Side, memory: &Memory) -> card::Line {
    let mut stats = TextStats::default();
    for (&field, value) in &memory.fields {
        for text in value.texts() {
            if field.is_prose() {
                words(text, |word, _| {
                    stats.count(word);
                    edits.word(side, word, FULL_WEIGHT);
                });
            } else if field.is_label() {
                words(text, |word, _| edits.word(side, word, HALF_WEIGHT));
            }
            if KEYS.contains(&field) {
                edits.term(side, Term::of_key(field, text));
            }
        }
    }
    for name in memory.audience() {
        edits.term(side, Term::of_key(Field::Grants, &name));
    }
    if memory.kind.is_timeless() {
        edits.term(side, Term::of_sameness(memory));
    }
    if memory.has(Field::Forgotten) {
        edits.term(side, Term::of_forgotten(memory.text()));
    }
    card::line(memory, stats)
}

/// Brings the index up to date with `changes`, which are in order of row.
pub(crate) fn project(
    db: &Connection,
    changes: impl Iterator<Item = Result<Change<Memory>>>,
) -> Result<()> {
    let mut edits = Edits::new(db);
    let mut lines = Vec::new();
    let mut lineage = Update::new(db);
    for change in changes {
        let change = change?;
        lineage.follow(&change, Origin::of_memory)?;
        twins::project(db, &mut lineage, &change)?;
        let Change { row, old, new, .. } = change;
        project_times(db, row, old.as_ref(), new.as_ref())?;
        if let (Some(old), Some(new)) = (&old, &new)
            && have_same_terms(old, new)
        {
            lines.push((row, Some(card_line(new))));
            continue;
        }
        edits.start_row(row)?;
        if let Some(old) = &old {
            note_terms(&mut edits, Side::Old, old);
            let has_same_words = new.as_ref().is_some_and(|new| new.prose().eq(old.prose()));
            if !has_same_words {
                // The annex holds the vector of the old words.
                annex::clear(db, row)?;
            }
        }
        let line = new.map(|new| note_terms(&mut edits, Side::New, &new));
        lines.push((row, line));
    }
    lineage.finish()?;
    edits.write()?;
    columns::write(db, &lines)
}
