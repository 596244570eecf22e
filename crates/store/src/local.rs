//! Small records that belong to this device alone, such as its backends. They are never synced.

mod temporary;

use meshnode_proto::cbor;
use rusqlite::{Connection, OptionalExtension};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Result, View, Writer};

/// The space of the store's own records.
pub(crate) const OWN: &str = "store";

pub(crate) fn get<T: DeserializeOwned>(
    db: &Connection,
    space: &str,
    name: &str,
) -> Result<Option<T>> {
    let mut select = db.prepare_cached("SELECT value FROM local WHERE space = ? AND name = ?")?;
    let bytes: Option<Vec<u8>> = select.query_row((space, name), |row| row.get(0)).optional()?;
    Ok(bytes.map(|bytes| cbor::decode_own(&bytes)).transpose()?)
}

pub(crate) fn put(db: &Connection, space: &str, name: &str, value: &impl Serialize) -> Result<()> {
    let mut replace = db.prepare_cached("REPLACE INTO local VALUES (?, ?, ?)")?;
    replace.execute((space, name, cbor::encode(value)))?;
    Ok(())
}

impl View<'_> {
    /// The local record `name` in `space`.
    pub fn local<T: DeserializeOwned>(&self, space: &str, name: &str) -> Result<Option<T>> {
        get(self.log, space, name)
    }

    /// All local records in `space`, in order of name.
    pub fn locals<T: DeserializeOwned>(&self, space: &str) -> Result<Vec<(String, T)>> {
        self.first_locals(space, u32::MAX)
    }

    /// The first `limit` of [`View::locals`].
    pub fn first_locals<T: DeserializeOwned>(
        &self,
        space: &str,
        limit: u32,
    ) -> Result<Vec<(String, T)>> {
        // A bound `LIMIT` would have SQLite compile the statement again at each call.
        let sql = "SELECT name, value FROM local WHERE space = ? ORDER BY name";
        let mut select = self.log.prepare_cached(sql)?;
        let read =
            |row: &rusqlite::Row| Ok((row.get(0)?, cbor::decode_own(&row.get::<_, Vec<u8>>(1)?)?));
        select.query_and_then([space], read)?.take(limit as usize).collect()
    }
}

impl Writer<'_> {
    /// Sets a local record.
    pub fn put_local(&self, space: &str, name: &str, value: &impl Serialize) -> Result<()> {
        put(self.log, space, name, value)
    }

    /// Deletes a local record, and says whether there was one.
    pub fn delete_local(&self, space: &str, name: &str) -> Result<bool> {
        let mut delete =
            self.log.prepare_cached("DELETE FROM local WHERE space = ? AND name = ?")?;
        Ok(delete.execute((space, name))? > 0)
    }

    /// Deletes all local records in `space`.
    pub fn clear_locals(&self, space: &str) -> Result<()> {
        self.log.execute("DELETE FROM local WHERE space = ?", [space])?;
        Ok(())
    }
}
