//! Local records about one entity that do not last. Each is deleted when its time is up, and at
//! once when its entity is erased.

use meshnode_proto::{EntityId, Time, cbor, millis::DAY};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Result, View, Writer};

/// The records, each named `ENTITY/EXPIRY/NUMBER`.
const RECORDS: &str = "temporary";
/// Their names in order of expiry, each as `EXPIRY/NAME`.
const BY_EXPIRY: &str = "temporary by expiry";

/// No record lasts longer, in milliseconds. One that seems to was written under a wrong clock.
const LONGEST: i64 = 31 * DAY;

/// `time`, spelt so that names sort by it.
fn sortable(time: Time) -> String {
    format!("{:020}", time.0.max(0))
}

impl View<'_> {
    /// The temporary records about `entity` that are still good at `now`, oldest first.
    pub fn temporaries<T: DeserializeOwned>(&self, entity: EntityId, now: Time) -> Result<Vec<T>> {
        let sql = "SELECT value FROM local WHERE space = ? AND name > ? AND name < ? ORDER BY name";
        let first = format!("{entity}/{}", sortable(now));
        let last = format!("{entity}/{}", sortable(now.plus(LONGEST)));
        let read = |row: &rusqlite::Row| Ok(cbor::decode_own(&row.get::<_, Vec<u8>>(0)?)?);
        self.log.prepare_cached(sql)?.query_and_then((RECORDS, first, last), read)?.collect()
    }

    /// Deletes the temporary records about `entity`.
    pub(crate) fn drop_temporaries_of(&self, entity: EntityId) -> Result<()> {
        // `0` is the character after `/`.
        let sql = "DELETE FROM local WHERE space = ?1 AND name > ?2 || '/' AND name < ?2 || '0'";
        self.log.prepare_cached(sql)?.execute((RECORDS, entity.to_string()))?;
        Ok(())
    }
}

impl Writer<'_> {
    /// Adds a record about `entity`, which lasts until `expires`. That must be within a month.
    pub fn add_temporary(
        &self,
        entity: EntityId,
        expires: Time,
        value: &impl Serialize,
    ) -> Result<()> {
        let expiry = sortable(expires);
        let prefix = format!("{entity}/{expiry}");
        let sql = "SELECT count(*) FROM local
                   WHERE space = ?1 AND name > ?2 || '/' AND name < ?2 || '0'";
        let number: u32 =
            self.log.prepare_cached(sql)?.query_row((RECORDS, &prefix), |row| row.get(0))?;
        let name = format!("{prefix}/{number:010}");
        self.put_local(RECORDS, &name, value)?;
        self.put_local(BY_EXPIRY, &format!("{expiry}/{name}"), &name)
    }

    /// Deletes the temporary records whose time is up.
    pub fn drop_expired_temporaries(&self) -> Result<()> {
        let sql = "SELECT name FROM local WHERE space = ?1 AND name < ?2
                   UNION ALL SELECT name FROM local WHERE space = ?1 AND name > ?3";
        let bounds = (BY_EXPIRY, sortable(self.now()), sortable(self.now().plus(LONGEST)));
        let mut select = self.log.prepare_cached(sql)?;
        let expired: Vec<String> =
            select.query_map(bounds, |row| row.get(0))?.collect::<Result<_, _>>()?;
        for entry in expired {
            let (_, name) = entry.split_once('/').unwrap_or_default();
            self.delete_local(RECORDS, name)?;
            self.delete_local(BY_EXPIRY, &entry)?;
        }
        Ok(())
    }
}
