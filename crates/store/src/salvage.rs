//! Replacing a damaged database with one that is built from what can be read or fetched again.

mod damaged;

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use meshnode_platform::file;
use meshnode_proto::{
    DeviceId,
    fold::Condition,
    sync::{BATCH_BYTES, Replica},
};
use rusqlite::Connection;

use self::damaged::{DamagedDatabase, Erasures};
use crate::{Error, Home, Logged, Position, Progress, Result, Store, View, Writer, local, log};

/// The local record of how often the database was replaced.
const SALVAGES: &str = "salvages";
const LOCK: &str = "salvage";

/// A new database, on its way to taking a damaged one's place. Dropping it changes nothing.
pub struct Salvage {
    /// The new database. Give it whatever else holds the household's events.
    pub draft: Store,
    damaged: Home,
    /// How many of the old log's events are known to be in the draft.
    copied: Position,
    _guard: DraftGuard,
}

/// Holds the lock that keeps a second salvage out, and deletes the draft's files when dropped.
struct DraftGuard {
    draft: Home,
    _lock: File,
}

impl Drop for DraftGuard {
    fn drop(&mut self) {
        let _ = remove_database(&self.draft);
    }
}

/// Deletes the database of `home`, with its journal.
fn remove_database(home: &Home) -> io::Result<()> {
    remove_if_present(&home.database())?;
    remove_journal(home)
}

/// Deletes the files that SQLite keeps beside the database of `home`.
fn remove_journal(home: &Home) -> io::Result<()> {
    for ending in ["-wal", "-shm"] {
        let mut path = home.database().into_os_string();
        path.push(ending);
        remove_if_present(Path::new(&path))?;
    }
    Ok(())
}

fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

impl Home {
    /// Deletes the draft that a killed salvage has left, and says whether there was one.
    pub fn drop_stale_draft(&self) -> Result<bool> {
        let draft = self.draft();
        if !draft.exists() {
            return Ok(false);
        }
        let lock = self.lock_file(LOCK)?;
        if lock.try_lock().is_err() {
            // A salvage is still at work on it.
            return Ok(false);
        }
        let _ = remove_database(&draft);
        Ok(true)
    }
}

impl Store {
    /// Starts a new database with all of this one's events that can be read and are genuine.
    pub fn salvage(&mut self, progress: Progress) -> Result<Salvage> {
        let guard = DraftGuard { draft: self.home.draft(), _lock: self.home.lock(LOCK)? };
        remove_database(&guard.draft).map_err(Error::at(self.home.path()))?;
        // This handle may have met a bad page, after which it reads nothing more.
        let mut fresh = self.reopen()?;
        let ambient = self.ambient.fork();
        let membership = fresh.membership()?;
        let draft = Self::create(
            guard.draft.clone(),
            self.registry.clone(),
            ambient,
            fresh.device(),
            &membership,
            |_| Ok::<_, Error>(()),
        )?;
        let mut salvage = Salvage { draft, damaged: self.home.clone(), copied: 0, _guard: guard };
        salvage.copy(progress)?;
        Ok(salvage)
    }
}

impl Salvage {
    /// Gives the draft what it may lack of the old log, with each event's time of arrival.
    fn copy(&mut self, progress: Progress) -> Result<()> {
        let mut damaged = DamagedDatabase::open(&self.damaged)?;
        let total = damaged.chains()?.event_count();
        let mut next = self.copied + 1;
        // `copied` stops before the first event that the draft lacks, so that the next call tries
        // it again.
        let mut has_gap = false;
        while next <= total {
            let mut batch = Vec::new();
            let mut bytes = 0;
            while next <= total && bytes < BATCH_BYTES {
                let logged = damaged.event_at(next)?;
                bytes += logged.as_ref().map_or(0, |logged| logged.raw.size());
                batch.push((next, logged));
                next += 1;
            }
            let readable = batch.iter().filter_map(|(_, logged)| logged.as_ref());
            self.draft.ingest(readable.map(|logged| logged.raw.clone()).collect())?;
            self.draft.write("doctor", |writer| {
                for (position, logged) in batch {
                    let is_in_draft = match logged {
                        Some(logged) => writer.restore_arrival_time(&logged)?,
                        None => false,
                    };
                    has_gap |= !is_in_draft;
                    if !has_gap {
                        self.copied = position;
                    }
                }
                Ok::<_, Error>(())
            })?;
            progress(next - 1, total);
        }
        Ok(())
    }

    /// Whether the draft has every event that the old log had, once it is given those that can
    /// still be read.
    pub fn is_whole(&mut self, progress: Progress) -> Result<bool> {
        self.copy(progress)?;
        let old_chains = DamagedDatabase::open(&self.damaged)?.chains()?;
        for tip in old_chains.tips() {
            if self.draft.locate(tip.id)?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Puts the draft in the old one's place, if it is whole, and says whether it did. The local
    /// records come along, and `adjust` must drop those that go by an event's position.
    pub fn finish<E: From<Error>>(
        mut self,
        adjust: impl FnOnce(&mut Writer) -> Result<(), E>,
    ) -> Result<bool, E> {
        let home = self.damaged.clone();
        let _nobody_writes = home.write_turn()?;
        let mut old =
            Store::open(home.clone(), self.draft.registry.clone(), self.draft.ambient.fork())?;
        let certificates = old.membership()?.certificates().cloned().collect();
        self.draft.add_certificates(old.device(), certificates)?;
        if !self.is_whole(&mut |_, _| {})? {
            return Ok(false);
        }
        self.draft.write("doctor", |writer| {
            let mut damaged = DamagedDatabase::open(&home)?;
            damaged.copy_sealed_bodies(writer.log)?;
            let erasures = damaged.erasures()?;
            writer.take_records(&old.db, erasures)?;
            adjust(writer)
        })?;
        // The old one's journal must be empty, since it would otherwise be applied to the new one.
        for db in [&self.draft.db, &old.db] {
            let is_busy = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
            if is_busy.map_err(Error::from)? {
                return Err(Error::Damaged("another process is still reading it".into()).into());
            }
        }
        let draft = self.draft.home.database();
        drop(self.draft);
        drop(old);
        let swap = || {
            remove_journal(&home)?;
            fs::rename(draft, home.database())?;
            file::sync_folder(home.path())
        };
        swap().map_err(Error::at(home.path()))?;
        home.announce_write();
        Ok(true)
    }
}

impl View<'_> {
    /// A value that changes whenever a position or a row may come to stand for something else.
    pub fn numbering(&self) -> Result<(DeviceId, u64)> {
        Ok((self.device, self.local(local::OWN, SALVAGES)?.unwrap_or(0)))
    }
}

impl Writer<'_> {
    /// Gives the copy of the `old` event its first time of arrival. Says whether there is a copy.
    fn restore_arrival_time(&self, old: &Logged) -> Result<bool> {
        let Some(copy) = log::find(self.log, old.raw.id())? else { return Ok(false) };
        let sql = "UPDATE events SET received = ? WHERE n = ?";
        self.log.prepare_cached(sql)?.execute((old.received.0, copy.position))?;
        Ok(true)
    }

    /// Takes over all that `old` knows besides its events.
    fn take_records(&mut self, old: &Connection, erasures: Erasures) -> Result<()> {
        self.log.execute_batch("DELETE FROM local")?;
        let mut select = old.prepare("SELECT space, name, value FROM local")?;
        for row in select.query_map([], |row| <(String, String, Vec<u8>)>::try_from(row))? {
            self.log.prepare_cached("INSERT INTO local VALUES (?, ?, ?)")?.execute(row?)?;
        }
        let (_, salvages) = self.numbering()?;
        self.put_local(local::OWN, SALVAGES, &(salvages + 1))?;
        let mut select = old.prepare("SELECT received, bytes FROM certificates")?;
        for row in select.query_map([], |row| <(i64, Vec<u8>)>::try_from(row))? {
            self.log
                .prepare_cached("UPDATE certificates SET received = ? WHERE bytes = ?")?
                .execute(row?)?;
        }
        for (id, week) in erasures {
            let erased =
                self.entity(id)?.filter(|entity| entity.fold.condition == Condition::Erased);
            let Some(entity) = erased else { continue };
            match week {
                Some(week) => self.start_week(entity.row, week)?,
                None => {
                    self.end_week(entity.row)?;
                }
            }
        }
        Ok(())
    }
}
