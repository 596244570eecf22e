//! Replacing a damaged database with one that is built from what can be read or fetched again.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
};

use meshnode_proto::{
    DeviceId, EntityId, RawEvent, Time, erasure,
    sync::{BATCH_BYTES, Replica},
};
use rusqlite::Connection;

use crate::{Error, Home, Position, Progress, Result, Store, View, Writer, database, local, log};

/// The local record of how often the database was replaced.
const SALVAGES: &str = "salvages";
const LOCK: &str = "salvage";

/// A new database, on its way to taking a damaged one's place. Dropping it changes nothing.
pub struct Salvage {
    /// The new one. Give it whatever else holds the household's events.
    pub draft: Store,
    damaged: Home,
    /// How many of the old log's events are known to be in the draft.
    copied: Position,
    _leftovers: Leftovers,
}

/// Deletes a draft's files. It holds the lock that keeps a second salvage out.
struct Leftovers(Home, #[expect(dead_code, reason = "it is only held")] File);

fn remove_with_journal(home: &Home, endings: &[&str]) -> io::Result<()> {
    endings.iter().try_for_each(|ending| {
        let mut path = home.database().into_os_string();
        path.push(ending);
        fs::remove_file(path)
            .or_else(|why| (why.kind() == io::ErrorKind::NotFound).then_some(()).ok_or(why))
    })
}

impl Home {
    /// Deletes the draft that a killed salvage has left, and says whether there was one.
    pub fn drop_stale_draft(&self) -> Result<bool> {
        let lock = self.draft().exists().then(|| self.lock_file(LOCK)).transpose()?;
        Ok(lock
            .filter(|lock| lock.try_lock().is_ok())
            .map(|lock| Leftovers(self.draft(), lock))
            .is_some())
    }
}

impl Drop for Leftovers {
    fn drop(&mut self) {
        let _ = remove_with_journal(&self.0, &["", "-wal", "-shm"]);
    }
}

/// A damaged database. A connection that has met a bad page reads nothing more, so it is replaced.
struct Wreck<'a>(&'a Home, Connection);

impl<'a> Wreck<'a> {
    fn open(home: &'a Home) -> Result<Self> {
        Ok(Self(home, database::open(&home.database(), &home.database_key()?)?))
    }

    /// What `read` gives, unless it fails.
    fn get<T>(&mut self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<Option<T>> {
        let found = read(&self.1).ok();
        if found.is_none() {
            *self = Self::open(self.0)?;
        }
        Ok(found)
    }

    fn event_count(&self) -> Result<u64> {
        Ok(log::chains(&self.1)?.event_count())
    }

    /// Its erases that can be read: when each was noticed, and whether it is held back or rationed.
    fn erasures(&mut self) -> Result<BTreeMap<EntityId, (Time, bool, bool)>> {
        let rows = self.get(|db| {
            let mut select = db.prepare("SELECT entity, noticed, held, rationed FROM erasures")?;
            let rows = select.query_map([], |row| {
                Ok((row.get(0)?, (Time(row.get(1)?), row.get(2)?, row.get(3)?)))
            })?;
            Ok(rows.collect::<Result<Vec<_>, _>>()?)
        })?;
        let mut all = BTreeMap::new();
        for (row, state) in rows.unwrap_or_default() {
            all.extend(self.get(|db| Ok((log::at(db, row)?.header()?.entity, state)))?);
        }
        Ok(all)
    }
}

impl Store {
    /// Starts a new database with all of this one's events that can be read and are genuine.
    pub fn salvage(&mut self, progress: Progress) -> Result<Salvage> {
        let leftovers = Leftovers(self.home.draft(), self.home.lock(LOCK)?);
        remove_with_journal(&leftovers.0, &["", "-wal", "-shm"])
            .map_err(Error::at(self.home.path()))?;
        let mut fresh = self.reopen()?;
        // Every erase is held back at first, since the ration would not fall as it did before.
        let use_up_ration = |writer: &mut Writer| {
            let sql = "INSERT INTO erasures VALUES (-?, ?, FALSE, TRUE)";
            (1..=erasure::AT_ONCE_PER_WEEK)
                .try_for_each(|n| writer.log.execute(sql, (n, i64::MAX)).map(drop))?;
            Ok::<_, Error>(())
        };
        let (registry, ambient, membership) =
            (self.registry.clone(), self.ambient.fork(), fresh.membership()?);
        let draft = Self::create(
            leftovers.0.clone(),
            registry,
            ambient,
            fresh.device(),
            &membership,
            use_up_ration,
        )?;
        let mut salvage =
            Salvage { draft, damaged: self.home.clone(), copied: 0, _leftovers: leftovers };
        salvage.copy(progress).map(|()| salvage)
    }
}

impl Salvage {
    /// Gives the draft what it may lack of the old log, with each event's time of arrival.
    fn copy(&mut self, progress: Progress) -> Result<()> {
        let mut wreck = Wreck::open(&self.damaged)?;
        let (total, mut next, mut is_whole) = (wreck.event_count()?, self.copied + 1, true);
        while next <= total {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while next <= total && bytes < BATCH_BYTES {
                let logged = wreck.get(|db| log::at(db, next))?;
                bytes += logged.as_ref().map_or(0, |logged| logged.raw.size());
                batch.push((next, logged));
                next += 1;
            }
            let events = batch.iter().filter_map(|(_, logged)| Some(logged.as_ref()?.raw.clone()));
            self.draft.ingest(events.collect::<Vec<RawEvent>>())?;
            self.draft.write("doctor", |writer| {
                for (position, logged) in batch {
                    let found = logged
                        .as_ref()
                        .map(|it| log::find(writer.log, it.raw.id()))
                        .transpose()?
                        .flatten();
                    is_whole &= found.is_some();
                    self.copied = if is_whole { position } else { self.copied };
                    if let Some((found, logged)) = found.zip(logged) {
                        let sql = "UPDATE events SET received = ? WHERE n = ?";
                        writer
                            .log
                            .prepare_cached(sql)?
                            .execute((logged.received.0, found.position))?;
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
        for tip in log::chains(&Wreck::open(&self.damaged)?.1)?.tips() {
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
        self.draft
            .add_certificates(old.device(), old.membership()?.certificates().cloned().collect())?;
        if !self.is_whole(&mut |_, _| {})? {
            return Ok(false);
        }
        let erasures = Wreck::open(&home)?.erasures()?;
        self.draft.write("doctor", |writer| {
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
        drop((self.draft, old));
        let swap = || {
            remove_with_journal(&home, &["-wal", "-shm"])?;
            fs::rename(draft, home.database())?;
            File::open(home.path())?.sync_all()
        };
        swap().map_err(Error::at(home.path()))?;
        home.announce_write();
        Ok(true)
    }
}

impl View<'_> {
    /// Changes whenever a position or a row may come to stand for something else.
    pub fn numbering(&self) -> Result<(DeviceId, u64)> {
        Ok((self.device, self.local(local::OWN, SALVAGES)?.unwrap_or(0)))
    }
}

impl Writer<'_> {
    /// Takes over all that `old` knows besides its events.
    fn take_records(
        &mut self,
        old: &Connection,
        erasures: BTreeMap<EntityId, (Time, bool, bool)>,
    ) -> Result<()> {
        self.log.execute_batch("DELETE FROM local; DELETE FROM erasures WHERE entity < 0")?;
        let mut select = old.prepare("SELECT space, name, value FROM local")?;
        for row in select.query_map([], |row| <(String, String, Vec<u8>)>::try_from(row))? {
            self.log.prepare_cached("INSERT INTO local VALUES (?, ?, ?)")?.execute(row?)?;
        }
        self.put_local(local::OWN, SALVAGES, &(self.numbering()?.1 + 1))?;
        let mut select = old.prepare("SELECT received, bytes FROM certificates")?;
        for row in select.query_map([], |row| <(i64, Vec<u8>)>::try_from(row))? {
            self.log
                .prepare_cached("UPDATE certificates SET received = ? WHERE bytes = ?")?
                .execute(row?)?;
        }
        for (id, (noticed, is_held, is_rationed)) in erasures {
            let Some(entity) = self.entity(id)? else { continue };
            let sql = "UPDATE erasures SET noticed = ?, rationed = ? WHERE entity = ?";
            if self.log.execute(sql, (noticed.0, is_rationed, entity.row))? > 0 && !is_held {
                self.destroy_bodies(entity.row)?;
            }
        }
        Ok(())
    }
}
