//! Reading whatever can still be read from a damaged database.

use std::collections::BTreeMap;

use meshnode_proto::{Chains, EntityId, Time, erasure::GraceWeek};
use rusqlite::Connection;

use crate::{Home, Logged, Position, Result, database, log};

/// A row of `sealed_bodies`: its entity, events, length and ciphertext.
type SealedRow = (Vec<u8>, Vec<u8>, i64, Vec<u8>);

/// Erased entities, each with its grace week unless that is over.
pub(super) type Erasures = BTreeMap<EntityId, Option<GraceWeek>>;

pub(super) struct DamagedDatabase<'a> {
    home: &'a Home,
    db: Connection,
}

impl<'a> DamagedDatabase<'a> {
    pub fn open(home: &'a Home) -> Result<Self> {
        let db = database::open(&home.database(), &home.database_key()?)?;
        Ok(Self { home, db })
    }

    /// Runs `read`, and returns `None` if it fails.
    fn try_read<T>(&mut self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<Option<T>> {
        let found = read(&self.db).ok();
        if found.is_none() {
            // A connection that has met a bad page reads nothing more.
            *self = Self::open(self.home)?;
        }
        Ok(found)
    }

    pub fn chains(&self) -> Result<Chains> {
        log::chains(&self.db)
    }

    /// The event at `position`, unless it cannot be read.
    pub fn event_at(&mut self, position: Position) -> Result<Option<Logged>> {
        self.try_read(|db| log::at(db, position))
    }

    /// The values in the first column of `sql`, unless they cannot be read.
    fn numbers(&mut self, sql: &str) -> Result<Vec<i64>> {
        let numbers = self.try_read(|db| {
            let mut select = db.prepare(sql)?;
            Ok(select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })?;
        Ok(numbers.unwrap_or_default())
    }

    /// The erasures that can be read.
    pub fn erasures(&mut self) -> Result<Erasures> {
        let mut erasures = BTreeMap::new();
        for row in self.numbers("SELECT entity FROM erasures")? {
            let erasure = self.try_read(|db| {
                let sql = "SELECT noticed, held, restarted FROM erasures WHERE entity = ?";
                let (start, is_held, is_restarted): (i64, bool, bool) =
                    db.query_row(sql, [row], |row| row.try_into())?;
                let week = is_held.then_some(GraceWeek { start: Time(start), is_restarted });
                let first_event = log::at(db, row as Position)?;
                Ok((first_event.header()?.entity, week))
            })?;
            if let Some((entity, week)) = erasure {
                erasures.insert(entity, week);
            }
        }
        Ok(erasures)
    }

    /// Copies the sealed bodies that can be read into `draft`.
    pub fn copy_sealed_bodies(&mut self, draft: &Connection) -> Result<()> {
        for number in self.numbers("SELECT n FROM sealed_bodies")? {
            let sql = "SELECT entity, events, length, sealed FROM sealed_bodies WHERE n = ?";
            let columns: Option<SealedRow> =
                self.try_read(|db| Ok(db.query_row(sql, [number], |row| row.try_into())?))?;
            if let Some(columns) = columns {
                let sql = "INSERT INTO sealed_bodies VALUES (NULL, ?, ?, ?, ?)";
                draft.prepare_cached(sql)?.execute(columns)?;
            }
        }
        Ok(())
    }
}
