//! Taking the bodies of erased entities out of the log, and the grace week that follows.
//!
//! [`meshnode_proto::erasure`] says what the week is for.

use std::collections::BTreeSet;

use meshnode_proto::{
    EntityId, Event, Time,
    erasure::{self, CLOCK_LEAP, Grace, GraceWeek, WEEK},
    fold::Condition,
};
use rusqlite::Connection;

use crate::{Entity, Position, Result, Row, View, Writer, local, log::of_entity, refold, sealed};

/// A local record that is set while destroyed content may still be on disk. It is true until the
/// pages have been written afresh, and false while only the write-ahead log has the old ones.
const UNSCRUBBED: &str = "unscrubbed";

/// An erase by another device whose content is still here, sealed to the recovery key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HeldErase {
    /// The erased entity.
    pub entity: EntityId,
    /// When its content goes, unless the erase turns void first.
    pub due: Time,
}

impl View<'_> {
    /// The valid erases that can still be undone here, oldest first.
    pub fn held_erases(&self) -> Result<Vec<HeldErase>> {
        let mut select = self.log.prepare_cached(
            "SELECT id, noticed FROM erasures JOIN states ON n = erasures.entity
             WHERE held AND EXISTS (SELECT 1 FROM sealed_bodies WHERE sealed_bodies.entity = id)
             ORDER BY noticed, n",
        )?;
        let held = select.query_map([], |row| {
            Ok(HeldErase { entity: EntityId(row.get(0)?), due: Time(row.get(1)?).plus(WEEK) })
        })?;
        Ok(held.collect::<Result<_, _>>()?)
    }

    /// The erased entities whose week is over.
    pub fn erased_for_good(&self) -> Result<BTreeSet<EntityId>> {
        let sql = "SELECT id FROM erasures JOIN states ON n = entity WHERE NOT held";
        let mut select = self.log.prepare_cached(sql)?;
        let ids = select.query_map([], |row| row.get(0).map(EntityId))?;
        Ok(ids.collect::<Result<_, _>>()?)
    }

    /// Whether a write at `now` would end the week of some erase, or start it again.
    pub fn has_due_erases(&self, now: Time) -> Result<bool> {
        Ok(!self.due_weeks(now)?.is_empty())
    }

    /// The weeks that are not simply running at `now`, each with its entity's row.
    fn due_weeks(&self, now: Time) -> Result<Vec<(Row, GraceWeek)>> {
        let mut select = self.log.prepare_cached(
            "SELECT entity, noticed, restarted FROM erasures WHERE held AND noticed <= ?1
             UNION ALL SELECT entity, noticed, restarted FROM erasures WHERE held AND noticed > ?2",
        )?;
        let weeks = select.query_map((now.plus(-WEEK).0, now.plus(CLOCK_LEAP).0), |row| {
            Ok((row.get(0)?, GraceWeek { start: Time(row.get(1)?), is_restarted: row.get(2)? }))
        })?;
        Ok(weeks.collect::<Result<_, _>>()?)
    }

    /// Whether a full disk, or another process's long read, has kept destroyed content on disk.
    pub fn is_unscrubbed(&self) -> Result<bool> {
        Ok(self.local::<bool>(local::OWN, UNSCRUBBED)?.is_some())
    }
}

impl Writer<'_> {
    /// Ends the week of every erase now. Returns how many of them had sealed content.
    pub fn confirm_erases(&mut self) -> Result<usize> {
        let mut dropped = 0;
        for row in self.rows("SELECT entity FROM erasures WHERE held")? {
            let had_content = self.end_week(row)?;
            if had_content {
                dropped += 1;
            }
        }
        Ok(dropped)
    }

    fn rows(&self, sql: &str) -> Result<Vec<Row>> {
        let mut select = self.log.prepare_cached(sql)?;
        Ok(select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// Ends the weeks that are over, and starts those again whose clock is in doubt.
    pub(crate) fn end_due_weeks(&mut self) -> Result<()> {
        for (row, week) in self.due_weeks(self.now)? {
            match week.at(self.now) {
                Grace::Running => {}
                Grace::Restarted(week) => self.start_week(row, week)?,
                Grace::Over => {
                    self.end_week(row)?;
                }
            }
        }
        Ok(())
    }

    pub(crate) fn start_week(&self, row: Row, week: GraceWeek) -> Result<()> {
        let sql = "REPLACE INTO erasures VALUES (?, ?, TRUE, ?)";
        self.log.prepare_cached(sql)?.execute((row, week.start.0, week.is_restarted))?;
        Ok(())
    }

    /// Ends the entity's week, and destroys its sealed content. Says whether it had any.
    pub(crate) fn end_week(&self, row: Row) -> Result<bool> {
        let sql = "UPDATE erasures SET held = FALSE WHERE entity = ?";
        self.log.prepare_cached(sql)?.execute([row])?;
        self.drop_seals(self.entity_at(row)?.id)
    }

    /// Carries out the erase of an entity that has just become erased. It seals whatever bodies
    /// are still in the log, which after this device's own erase are none.
    pub(crate) fn notice_erase(&mut self, row: Row) -> Result<()> {
        let events = sealed::events_with_content(self.log, row)?;
        sealed::seal(self.log, &self.membership, self.entity_at(row)?.id, &events)?;
        self.start_week(row, GraceWeek { start: self.now, is_restarted: false })?;
        self.destroy_bodies(row)
    }

    /// Keeps the body of an `event` that arrives after the erase of its `entity`, if the bodies
    /// that came before it are still kept. Its author may not have heard of the erase.
    pub(crate) fn seal_late_body(&mut self, entity: &Entity, event: &Event) -> Result<()> {
        if event.body().is_none() || event.header().rule == erasure::RULE {
            return Ok(());
        }
        let sql = "SELECT 1 FROM sealed_bodies WHERE entity = ?";
        if self.log.prepare_cached(sql)?.exists([entity.id.0])? {
            self.to_seal.entry(entity.id).or_default().push(event.raw().clone());
        }
        Ok(())
    }

    /// Forgets an erase that no longer counts. With no week to end, what is sealed stays. Sync
    /// asks for the bodies too, since another member may still have them.
    pub(crate) fn void_erase(&mut self, row: Row) -> Result<()> {
        self.log.execute("DELETE FROM erasures WHERE entity = ?", [row])?;
        Ok(())
    }

    /// Makes the erasures fit states that were folded afresh. An earlier build may have differed
    /// on which erases stand, and a migration may leave some to be carried out again.
    pub(crate) fn reconcile_erasures(&mut self) -> Result<()> {
        let condition = Condition::Erased as u8;
        let erased =
            format!("SELECT n FROM states WHERE condition > 0 AND condition = {condition}");
        self.log.execute(&format!("DELETE FROM erasures WHERE entity NOT IN ({erased})"), [])?;
        for row in self.rows(&format!("{erased} EXCEPT SELECT entity FROM erasures"))? {
            self.notice_erase(row)?;
        }
        Ok(())
    }

    /// Takes all of an entity's bodies out of the log, with the local records that may quote them.
    pub(crate) fn destroy_bodies(&mut self, row: Row) -> Result<()> {
        let run = |sql| self.log.prepare_cached(sql)?.execute([row]);
        run(concat!(
            "INSERT INTO body_changes (event) SELECT n FROM events WHERE body NOT NULL AND ",
            of_entity!()
        ))?;
        let destroyed =
            run(concat!("UPDATE events SET body = NULL WHERE body NOT NULL AND ", of_entity!()))?;
        refold::drop_checkpoints(self.states, row, 0)?;
        let first_event = self.event_at(row as Position)?;
        self.clear_trouble(first_event.header()?.entity)?;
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
