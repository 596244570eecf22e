//! The table of entity states, which every other projection follows.

use meshnode_proto::{
    EntityId, EventId, Kind, cbor,
    fold::{Condition, Fold, State},
};
use rusqlite::{Connection, OptionalExtension, types::ValueRef};

use crate::{Change, Registry, Result, View, log, lookup, registry::Changes};

/// An entity's number in this home's tables. It means nothing on another device.
pub type Row = i64;

/// The store's own projections. This text is part of the registry's fingerprint, so any change to
/// it, even to a comment, makes every home rebuild its projections.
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

/// The [audit](crate::Tables::audits) of the table `listed`.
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
    /// How many events were applied since its last checkpoint.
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

    /// Whether it is whole and has a state. With only one event, its row then leaves the state out.
    fn has_plain_state(&self) -> bool {
        self.fold.condition == Condition::Whole && self.fold.state.is_some()
    }

    /// Whether the row in `db` matches this entity, which has `event_count` events.
    pub(crate) fn is_stored(&self, db: &Connection, event_count: usize) -> Result<bool> {
        let sql = "SELECT key, id, entry, condition, heads, kind, state FROM states WHERE n = ?";
        let mut select = db.prepare_cached(sql)?;
        let mut rows = select.query([self.row])?;
        let Some(stored) = rows.next()? else { return Ok(false) };
        let (condition, kind, state) = fold_columns(&self.fold);
        let summary = (stored.get(0)?, stored.get(1)?, stored.get(2)?, stored.get(3)?);
        if summary != (self.id.index_key(), self.id.0, self.entry(), condition) {
            return Ok(false);
        }
        let omits_state = stored.get_ref(4)? == ValueRef::Null;
        if omits_state {
            return Ok(event_count == 1 && self.has_plain_state());
        }
        let content = (stored.get(4)?, stored.get(5)?, stored.get(6)?);
        Ok(content == (self.head_bytes(), kind.map(str::to_owned), state.map(<[u8]>::to_vec)))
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
            let entity = Entity {
                row,
                fold: read_fold(stored)?,
                id: EntityId(stored.get(3)?),
                run: stored.get(4)?,
                heads: Vec::new(),
            };
            let heads: Option<Vec<u8>> = stored.get(5)?;
            Ok((entity, heads))
        })?;
        match heads {
            Some(heads) => entity.heads.extend(heads.as_chunks().0.iter().copied().map(EventId)),
            // The row of an entity with one event has no state, so that event is folded now.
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
        if self.filter.is_some_and(|filter| filter.borrow().rules_out(id)) {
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
        if let Some(filter) = self.filter {
            filter.borrow_mut().missed(self.states)?;
        }
        Ok(None)
    }

    /// Stores an entity that had no row. `is_single` says that it has only one event.
    pub(crate) fn insert(&self, new: Entity, is_single: bool) -> Result<()> {
        let (condition, kind, state) = fold_columns(&new.fold);
        // A state that one event gives is cheap to fold again, so it is not stored twice.
        let omits_state = is_single && new.has_plain_state();
        let (heads, kind, state) =
            if omits_state { (None, None, None) } else { (Some(new.head_bytes()), kind, state) };
        let key = new.id.index_key();
        let sql = "INSERT INTO states VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let columns = (new.row, key, new.id.0, new.entry(), condition, new.run, heads, kind, state);
        self.states.prepare_cached(sql)?.execute(columns)?;
        if let Some(filter) = self.filter {
            filter.borrow_mut().add(key);
        }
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

    /// Queues a change of state for the tables of the entity's kind.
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
            // If a change is already waiting, its `old` is the state that the tables still show.
            let change = backlog.changes.entry(row).or_insert(Change { row, id, old, new: None });
            change.new = new;
            backlog.bytes >= MAX_WAITING_BYTES
        };
        if is_due {
            self.projections()?;
        }
        Ok(())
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
    for tables in registry.tables() {
        db.execute_batch(tables.reset)?;
    }
    Ok(())
}
