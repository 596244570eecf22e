//! The projection of notes: a row to filter and order by, and the search index.

use meshnode_store::{AnyRule, Kind, Result, Row, Tables};
use rusqlite::Connection;

use super::{
    Note,
    rules::{Change, Create, Forget, Recover},
};
use crate::search::Indexed;

/// The index keeps no text. Its tokens are made in Rust, so FTS5 only splits on spaces and
/// stems. With `secure-delete`, what is deleted from it leaves no trace.
const RESET: &str = "
DROP TABLE IF EXISTS notes; DROP TABLE IF EXISTS note_terms; DROP TABLE IF EXISTS note_index;
CREATE TABLE notes (
    n INTEGER PRIMARY KEY, stack BLOB NOT NULL, time INTEGER NOT NULL, position INTEGER,
    forgotten INTEGER NOT NULL, in_conflict INTEGER NOT NULL
);
CREATE INDEX notes_in_conflict ON notes (stack) WHERE in_conflict;
CREATE VIRTUAL TABLE note_index USING fts5 (
    words, spellings, labels, content = '', tokenize = \"porter ascii tokenchars '+#='\"
);
INSERT INTO note_index (note_index, rank) VALUES ('secure-delete', 1);
INSERT INTO note_index (note_index, rank) VALUES ('hashsize', 16777216);
CREATE VIRTUAL TABLE note_terms USING fts5vocab (note_index, instance);
";

const AUDITS: &[(&str, &str)] = &[
    ("notes", "SELECT * FROM notes ORDER BY n"),
    ("search terms", "SELECT term, count(*), sum(doc), sum(offset) FROM note_terms GROUP BY term"),
    ("search lengths", "SELECT * FROM note_index_docsize ORDER BY id"),
];

impl Kind for Note {
    const NAME: &'static str = "note";

    fn rules() -> Vec<AnyRule> {
        vec![
            AnyRule::of::<Create>(),
            AnyRule::of::<Change>(),
            AnyRule::of::<Forget>(),
            AnyRule::of::<Recover>(),
        ]
    }

    fn tables() -> Tables {
        Tables { reset: RESET, audits: AUDITS, revision: Indexed::revision() }
    }

    fn project(db: &Connection, row: Row, old: Option<&Self>, new: Option<&Self>) -> Result<()> {
        if old.is_some() {
            db.prepare_cached("DELETE FROM notes WHERE n = ?")?.execute([row])?;
        }
        if let Some(note) = new {
            db.prepare_cached("INSERT INTO notes VALUES (?, ?, ?, ?, ?, ?)")?.execute((
                row,
                note.stack.0,
                note.time.0,
                note.position,
                note.forgotten,
                !note.rivals.is_empty(),
            ))?;
        }
        let [old, new] =
            [old, new].map(|note| note.filter(|note| !note.forgotten).map(Indexed::of));
        if old != new {
            for (command, tokens) in [(Some("delete"), old), (None, new)] {
                let Some(Indexed { words, spellings, labels }) = tokens else { continue };
                let sql = "INSERT INTO note_index (note_index, rowid, words, spellings, labels) VALUES (?, ?, ?, ?, ?)";
                db.prepare_cached(sql)?.execute((command, row, words, spellings, labels))?;
            }
        }
        Ok(())
    }
}
