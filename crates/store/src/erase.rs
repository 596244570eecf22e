//! Destroying the bodies of erased entities, at once or after holding them back.

use meshnode_proto::{EntityId, Time, erasure, fold::Condition};
use rusqlite::Connection;

use crate::{Entity, Position, Result, Row, View, Writer, local, log::of_entity, refold};

/// A local record that is set while destroyed content may still be on disk. It is true until the
/// pages have been written afresh, and false while only the write-ahead log has the old ones.
const UNSCRUBBED: &str = "unscrubbed";

/// An erase by another device that hides its entity, but whose bodies are still here.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HeldErase {
    /// The hidden entity.
    pub entity: EntityId,
    /// When its bodies go, unless the erase turns void first.
    pub due: Time,
}

impl View<'_> {
    /// The erases that wait for the owner's confirmation.
    pub fn held_erases(&self) -> Result<Vec<HeldErase>> {
        let sql = "SELECT id, noticed FROM erasures JOIN states ON n = entity WHERE held ORDER BY noticed";
        let mut select = self.log.prepare(sql)?;
        let held = select.query_map([], |row| {
            Ok(HeldErase { entity: EntityId(row.get(0)?), due: erasure::due(Time(row.get(1)?)) })
        })?;
        Ok(held.collect::<Result<_, _>>()?)
    }

    /// Whether a full disk, or another process's long read, has kept destroyed content on disk.
    pub fn is_unscrubbed(&self) -> Result<bool> {
        Ok(self.local::<bool>(local::OWN, UNSCRUBBED)?.is_some())
    }

    pub(crate) fn bodies_are_destroyed(&self, entity: &Entity) -> Result<bool> {
        let sql = "SELECT 1 FROM erasures WHERE entity = ? AND NOT held";
        Ok(entity.fold.condition == Condition::Erased
            && self.log.prepare_cached(sql)?.exists([entity.row])?)
    }
}

impl Writer<'_> {
    /// Carries out every held-back erase, and returns how many there were.
    pub fn confirm_erases(&mut self) -> Result<usize> {
        self.carry_out_noticed_by(Time(i64::MAX))
    }

    pub(crate) fn carry_out_due_erases(&mut self) -> Result<usize> {
        self.carry_out_noticed_by(self.now.plus(-erasure::WEEK))
    }

    fn carry_out_noticed_by(&mut self, time: Time) -> Result<usize> {
        let mut select = self
            .view
            .log
            .prepare_cached("SELECT entity FROM erasures WHERE held AND noticed <= ?")?;
        let rows =
            select.query_map([time.0], |row| row.get(0))?.collect::<Result<Vec<Row>, _>>()?;
        rows.iter().try_for_each(|&row| self.destroy_bodies(row))?;
        Ok(rows.len())
    }

    /// Decides about an entity that has just become erased.
    pub(crate) fn notice_erase(&mut self, row: Row) -> Result<()> {
        let costs = self
            .log
            .prepare_cached(concat!("SELECT 1 FROM events WHERE body NOT NULL AND ", of_entity!()))?
            .exists([row])?;
        let at_once = !costs || {
            let sql = "SELECT count(*) FROM erasures WHERE rationed AND noticed > ?";
            let week_ago = self.now.plus(-erasure::WEEK).0;
            self.log.query_row(sql, [week_ago], |row| row.get::<_, u64>(0))?
                < erasure::AT_ONCE_PER_WEEK
        };
        let sql = "REPLACE INTO erasures VALUES (?, ?, TRUE, ?)";
        self.log.prepare_cached(sql)?.execute((row, self.now.0, costs && at_once))?;
        if at_once { self.destroy_bodies(row) } else { Ok(()) }
    }

    /// Carries out an erase on this device's own word, which is never rationed. The entity at
    /// `row` must be erased.
    pub fn carry_out_erase(&mut self, row: Row) -> Result<()> {
        self.log.execute("UPDATE erasures SET rationed = FALSE WHERE entity = ?", [row])?;
        self.destroy_bodies(row)
    }

    /// Forgets an erase that no longer counts. Sync then asks for the bodies that are gone.
    pub(crate) fn void_erase(&mut self, row: Row) -> Result<()> {
        self.log.execute("DELETE FROM erasures WHERE entity = ?", [row])?;
        Ok(())
    }

    pub(crate) fn destroy_bodies(&mut self, row: Row) -> Result<()> {
        let run = |sql| self.log.prepare_cached(sql)?.execute([row]);
        run(concat!(
            "INSERT INTO body_changes (event) SELECT n FROM events WHERE body NOT NULL AND ",
            of_entity!()
        ))?;
        let destroyed =
            run(concat!("UPDATE events SET body = NULL WHERE body NOT NULL AND ", of_entity!()))?;
        run("UPDATE erasures SET held = FALSE WHERE entity = ?")?;
        refold::drop_checkpoints(self.states, row, 0)?;
        self.clear_trouble(self.event_at(row as Position)?.header()?.entity)?;
        if destroyed > 0 { self.scrub_afterwards() } else { Ok(()) }
    }

    /// Has every trace of what this transaction deletes cleared from the database's files.
    pub fn scrub_afterwards(&self) -> Result<()> {
        self.home.drop_stale_draft()?;
        self.put_local(local::OWN, UNSCRUBBED, &true)
    }
}

/// Writes every page afresh and empties the write-ahead log, if a transaction asked for it.
pub(crate) fn scrub(db: &Connection) -> Result<()> {
    let Some(has_old_pages) = local::get(db, local::OWN, UNSCRUBBED)? else { return Ok(()) };
    if has_old_pages {
        // `secure_delete` misses the copy that a row leaves behind when SQLite moves it to another
        // page. The new database is built in a file, which is encrypted, to spare memory.
        let vacuumed = db.execute_batch("PRAGMA temp_store = FILE; VACUUM");
        db.execute_batch("PRAGMA temp_store = MEMORY")?;
        vacuumed?;
        local::put(db, local::OWN, UNSCRUBBED, &false)?;
    }
    // A long read elsewhere blocks this. Writers should not queue behind it for a minute.
    db.execute_batch("PRAGMA busy_timeout = 2000")?;
    let busy = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
    db.execute_batch("PRAGMA busy_timeout = 60000")?;
    if !busy? {
        db.execute("DELETE FROM local WHERE space = ? AND name = ?", (local::OWN, UNSCRUBBED))?;
    }
    Ok(())
}
