//! The table of entity states, which every other projection follows.

use meshnode_proto::{
    EntityId, EventId, cbor,
    fold::{Condition, Fold, State},
};
use rusqlite::{Connection, OptionalExtension, types::ValueRef};

use crate::{Kind, Registry, Result, View, log, lookup, registry::Changes};

/// An entity's number in this home's tables. It means nothing on another device.
pub type Row = i64;

pub(crate) const RESET: &str = "
DROP TABLE IF EXISTS states; DROP TABLE IF EXISTS listed; DROP TABLE IF EXISTS checkpoints;
CREATE TABLE states (
    n INTEGER PRIMARY KEY,
    key INTEGER NOT NULL,
    id BLOB NOT NULL,
    entry BLOB,               -- what it adds to the state root
    condition INTEGER NOT NULL,
    run INTEGER NOT NULL,     -- events since its last checkpoint
    -- These are null for an entity of one event, which is folded again when it is read.
    heads BLOB,
    kind TEXT,
    state BLOB
);
CREATE INDEX states_by_key ON states (n >> 16, key);
CREATE INDEX states_not_whole ON states (condition) WHERE condition > 0;
CREATE TABLE listed (kind TEXT, entity INTEGER, PRIMARY KEY (kind, entity)) WITHOUT ROWID;
CREATE TABLE checkpoints (
    entity INTEGER NOT NULL, event INTEGER NOT NULL, head BLOB NOT NULL,
    condition INTEGER NOT NULL, kind TEXT, state BLOB, UNIQUE (entity, event)
);
";

pub(crate) const AUDIT: (&str, &str) = ("lists of entities", "SELECT * FROM listed ORDER BY 1, 2");

/// The kinds' tables are brought up to date once this many bytes of states wait for it.
const MAX_WAITING_BYTES: usize = 4 << 20;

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

    /// Whether its row can leave out its state, if it has only one event.
    fn has_plain_state(&self) -> bool {
        self.fold.condition == Condition::Whole && self.fold.state.is_some()
    }

    /// Whether `db` has the row of this entity, which has so many `events`.
    pub(crate) fn is_stored(&self, db: &Connection, events: usize) -> Result<bool> {
        let mut select = db.prepare_cached("SELECT * FROM states WHERE n = ?")?;
        let mut rows = select.query([self.row])?;
        let Some(stored) = rows.next()? else { return Ok(false) };
        let (condition, kind, state) = fold_columns(&self.fold);
        let is_brief = stored.get_ref(6)? == ValueRef::Null;
        Ok((stored.get(1)?, stored.get(2)?, stored.get(3)?, stored.get(4)?)
            == (self.id.index_key(), self.id.0, self.entry(), condition)
            && if is_brief {
                events == 1 && self.has_plain_state()
            } else {
                (stored.get(6)?, stored.get(7)?, stored.get(8)?)
                    == (self.head_bytes(), kind.map(str::to_owned), state.map(<[u8]>::to_vec))
            })
    }

    fn entry(&self) -> Option<[u8; 32]> {
        self.fold.root_entry().map(|entry| entry.0)
    }

    fn head_bytes(&self) -> Vec<u8> {
        self.heads.iter().flat_map(|head| head.0).collect()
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

/// Changes of state that the kinds' tables do not show yet. A batch costs far less than its
/// changes one by one.
#[derive(Default)]
pub(crate) struct Backlog {
    changes: Changes,
    bytes: usize,
}

impl View<'_> {
    /// The entity that a projection's row refers to.
    pub fn entity_at(&self, row: Row) -> Result<Entity> {
        let sql = "SELECT condition, kind, state, id, run, heads FROM states WHERE n = ?";
        let (mut entity, heads) = self.states.prepare_cached(sql)?.query_row([row], |stored| {
            let (fold, id, run) = (read_fold(stored)?, EntityId(stored.get(3)?), stored.get(4)?);
            Ok((
                Entity { row, id, fold, heads: Vec::new(), run },
                stored.get::<_, Option<Vec<u8>>>(5)?,
            ))
        })?;
        match heads {
            Some(heads) => entity.heads.extend(heads.as_chunks().0.iter().copied().map(EventId)),
            None => {
                let only = log::at(self.log, row as u64)?;
                let body = only.raw.body.as_ref().map(|body| body.as_slice());
                entity.fold.advance(&self.registry.rules, &only.header()?, body);
                entity.heads.push(only.raw.id());
            }
        }
        Ok(entity)
    }

    /// The id of the entity at `row`.
    pub fn id_at(&self, row: Row) -> Result<EntityId> {
        let mut select = self.states.prepare_cached("SELECT id FROM states WHERE n = ?")?;
        Ok(EntityId(select.query_row([row], |found| found.get(0))?))
    }

    /// The entity with this id.
    pub fn entity(&self, id: EntityId) -> Result<Option<Entity>> {
        if self.sieve.is_some_and(|sieve| sieve.borrow().rules_out(id)) {
            return Ok(None);
        }
        let sql = "SELECT n FROM states WHERE n >> 16 = ? AND key = ? AND id = ?";
        let mut select = self.states.prepare_cached(sql)?;
        for part in lookup::parts(self.log)? {
            let row =
                select.query_row((part, id.index_key(), id.0), |row| row.get(0)).optional()?;
            if let Some(row) = row {
                return self.entity_at(row).map(Some);
            }
        }
        self.sieve.map_or(Ok(()), |sieve| sieve.borrow_mut().missed(self.states))?;
        Ok(None)
    }

    /// Stores an entity that had no row. `is_single` says that it has only one event.
    pub(crate) fn insert(&self, new: Entity, is_single: bool) -> Result<()> {
        let (condition, kind, state) = fold_columns(&new.fold);
        let (heads, kind, state) = match is_single && new.has_plain_state() {
            true => (None, None, None),
            false => (Some(new.head_bytes()), kind, state),
        };
        let key = new.id.index_key();
        self.states
            .prepare_cached("INSERT INTO states VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?
            .execute((
                new.row,
                key,
                new.id.0,
                new.entry(),
                condition,
                new.run,
                heads,
                kind,
                state,
            ))?;
        self.sieve.inspect(|sieve| sieve.borrow_mut().add(key));
        self.project(new.row, new.id, None, new.fold.state)
    }

    /// Stores an entity whose state was `old`.
    pub(crate) fn update(&self, old: Option<State>, new: Entity) -> Result<()> {
        let (condition, kind, state) = fold_columns(&new.fold);
        let sql = "UPDATE states SET entry = ?2, condition = ?3, run = ?4, heads = ?5, kind = ?6, state = ?7
                   WHERE n = ?1";
        let columns = (new.row, new.entry(), condition, new.run, new.head_bytes(), kind, state);
        self.states.prepare_cached(sql)?.execute(columns)?;
        if new.fold.condition == Condition::Erased {
            self.drop_temporaries_of(new.id)?;
        }
        self.project(new.row, new.id, old, new.fold.state)
    }

    /// Has the tables of the entity's kind follow its change of state.
    pub(crate) fn project(
        &self,
        row: Row,
        id: EntityId,
        old: Option<State>,
        new: Option<State>,
    ) -> Result<()> {
        let is_due = {
            let mut backlog = self.backlog.borrow_mut();
            backlog.bytes += old.iter().chain(&new).map(|state| state.bytes.len()).sum::<usize>();
            let (_, states) = backlog.changes.entry(row).or_insert((id, [old, None]));
            states[1] = new;
            backlog.bytes >= MAX_WAITING_BYTES
        };
        if is_due { self.projections().map(drop) } else { Ok(()) }
    }

    /// The database that holds each kind's tables, with every change so far.
    pub fn projections(&self) -> Result<&Connection> {
        self.registry.project(self.states, &self.backlog.take().changes)?;
        Ok(self.states)
    }
}

/// Empties every projection.
pub(crate) fn reset(db: &Connection, registry: &Registry) -> Result<()> {
    db.execute_batch(RESET)?;
    registry.tables().try_for_each(|tables| Ok(db.execute_batch(tables.reset)?))
}
