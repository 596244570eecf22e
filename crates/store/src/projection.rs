//! The table of entity states, which every other projection follows.

use meshnode_proto::{
    EntityId, EventId, cbor,
    fold::{Condition, Fold, State},
};
use rusqlite::{Connection, OptionalExtension};

use crate::{Kind, Registry, Result};

/// An entity's number in this home's tables. It means nothing on another device.
pub type Row = i64;

pub(crate) const RESET: &str = "
DROP TABLE IF EXISTS states; DROP TABLE IF EXISTS listed; DROP TABLE IF EXISTS checkpoints;
CREATE TABLE states (
    n INTEGER PRIMARY KEY,
    key INTEGER NOT NULL,
    id BLOB NOT NULL,
    condition INTEGER NOT NULL,
    entry BLOB,               -- what it adds to the state root
    heads BLOB NOT NULL,
    run INTEGER NOT NULL,     -- events since its last checkpoint
    kind TEXT,
    state BLOB
);
CREATE INDEX states_by_key ON states (key);
CREATE INDEX states_not_whole ON states (condition) WHERE condition > 0;
CREATE TABLE listed (kind TEXT, entity INTEGER, PRIMARY KEY (kind, entity)) WITHOUT ROWID;
CREATE TABLE checkpoints (
    entity INTEGER NOT NULL, event INTEGER NOT NULL, head BLOB NOT NULL,
    condition INTEGER NOT NULL, kind TEXT, state BLOB, UNIQUE (entity, event)
);
";

pub(crate) const AUDITS: [(&str, &str); 2] = [
    (
        "entity states",
        "SELECT n, key, id, condition, entry, heads, kind, state FROM states ORDER BY n",
    ),
    ("lists of entities", "SELECT * FROM listed ORDER BY 1, 2"),
];

/// An entity as it stands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entity {
    /// Its number here.
    pub row: Row,
    /// Its id.
    pub id: EntityId,
    /// Its state and condition.
    pub fold: Fold,
    /// Its valid events that no valid event descends from, in ascending order.
    pub heads: Vec<EventId>,
    pub(crate) run: u32,
}

impl Entity {
    pub(crate) fn empty(row: Row, id: EntityId) -> Self {
        Self { row, id, fold: Fold::default(), heads: Vec::new(), run: 0 }
    }

    /// Its state, if it has one of kind `K`.
    pub fn state<K: Kind>(&self) -> Result<Option<K>> {
        state_of(&self.fold)
    }
}

pub(crate) fn state_of<K: Kind>(fold: &Fold) -> Result<Option<K>> {
    let state = fold.state.as_ref().filter(|state| state.kind == K::NAME);
    Ok(state.map(|state| cbor::decode_own(&state.bytes)).transpose()?)
}

/// Reads the columns `condition, kind, state`, from the first.
pub(crate) fn read_fold(row: &rusqlite::Row) -> rusqlite::Result<Fold> {
    let condition = match row.get(0)? {
        0 => Condition::Whole,
        1 => Condition::Incomplete,
        2 => Condition::Unknown,
        _ => Condition::Erased,
    };
    let state = Option::zip(row.get(1)?, row.get(2)?).map(|(kind, bytes)| State { kind, bytes });
    Ok(Fold { state, condition })
}

/// The columns `condition, kind, state`.
pub(crate) fn fold_columns(fold: &Fold) -> (u8, Option<&str>, Option<&[u8]>) {
    let state = fold.state.as_ref();
    (fold.condition as u8, state.map(|s| &*s.kind), state.map(|s| &*s.bytes))
}

macro_rules! select_entities {
    ($rest:literal) => {
        concat!("SELECT condition, kind, state, n, id, heads, run FROM states ", $rest)
    };
}
pub(crate) use select_entities;

pub(crate) fn read_entity(row: &rusqlite::Row) -> rusqlite::Result<Entity> {
    let heads = row.get_ref(5)?.as_blob()?.as_chunks().0.iter().copied().map(EventId).collect();
    Ok(Entity {
        fold: read_fold(row)?,
        row: row.get(3)?,
        id: EntityId(row.get(4)?),
        heads,
        run: row.get(6)?,
    })
}

pub(crate) fn by_id(db: &Connection, id: EntityId) -> Result<Option<Entity>> {
    let mut select = db.prepare_cached(select_entities!("WHERE key = ? AND id = ?"))?;
    Ok(select.query_row((id.index_key(), id.0), read_entity).optional()?)
}

pub(crate) fn by_row(db: &Connection, row: Row) -> Result<Entity> {
    Ok(db.prepare_cached(select_entities!("WHERE n = ?"))?.query_row([row], read_entity)?)
}

/// Stores `new`, and updates its kind's tables. `old` is what was stored before, if anything.
pub(crate) fn save(
    db: &Connection,
    registry: &Registry,
    old: Option<&Fold>,
    new: &Entity,
) -> Result<()> {
    let (condition, kind, state) = fold_columns(&new.fold);
    let entry = new.fold.root_entry().map(|entry| entry.0);
    let heads: Vec<u8> = new.heads.iter().flat_map(|head| head.0).collect();
    if old.is_some() {
        db.prepare_cached(
            "UPDATE states SET condition = ?2, entry = ?3, heads = ?4, run = ?5, kind = ?6, state = ?7
             WHERE n = ?1",
        )?
        .execute((new.row, condition, entry, heads, new.run, kind, state))?;
    } else {
        let (key, id) = (new.id.index_key(), new.id.0);
        db.prepare_cached("INSERT INTO states VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?
            .execute((new.row, key, id, condition, entry, heads, new.run, kind, state))?;
    }
    registry.project(db, new.row, old.and_then(|old| old.state.as_ref()), new.fold.state.as_ref())
}

/// Empties every projection.
pub(crate) fn reset(db: &Connection, registry: &Registry) -> Result<()> {
    db.execute_batch(RESET)?;
    registry.tables().try_for_each(|tables| Ok(db.execute_batch(tables.reset)?))
}
