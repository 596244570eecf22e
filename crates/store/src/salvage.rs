//! Replacing a damaged database with one that is built from what can be read or fetched again.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
};

use meshnode_proto::{
    DeviceId, EntityId, RawEvent, Time,
    erasure::GraceWeek,
    fold::Condition,
    sync::{BATCH_BYTES, Replica},
};
use rusqlite::Connection;

use crate::{Error, Home, Position, Progress, Result, Store, View, Writer, database, local, log};

/// A row of `sealed_bodies`: its entity, events, length and ciphertext.
type SealedRow = (Vec<u8>, Vec<u8>, i64, Vec<u8>);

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

    /// The values in the first column of `sql`, unless they cannot be read.
    fn numbers(&mut self, sql: &str) -> Result<Vec<i64>> {
        let numbers = self.get(|db| {
            let mut select = db.prepare(sql)?;
            Ok(select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })?;
        Ok(numbers.unwrap_or_default())
    }

    /// Its erases that can be read, each with its week unless that is over.
    fn erasures(&mut self) -> Result<BTreeMap<EntityId, Option<GraceWeek>>> {
        let mut all = BTreeMap::new();
        for row in self.numbers("SELECT entity FROM erasures")? {
            all.extend(self.get(|db| {
                let sql = "SELECT noticed, held, restarted FROM erasures WHERE entity = ?";
                let (start, is_held, is_restarted): (i64, bool, bool) =
                    db.query_row(sql, [row], |row| row.try_into())?;
                let week = is_held.then_some(GraceWeek { start: Time(start), is_restarted });
                Ok((log::at(db, row as Position)?.header()?.entity, week))
            })?);
        }
        Ok(all)
    }

    /// Copies its sealed bodies that can be read into `draft`.
    fn copy_sealed_bodies(&mut self, draft: &Connection) -> Result<()> {
        for number in self.numbers("SELECT n FROM sealed_bodies")? {
            let sql = "SELECT entity, events, length, sealed FROM sealed_bodies WHERE n = ?";
            let columns: Option<SealedRow> =
                self.get(|db| Ok(db.query_row(sql, [number], |row| row.try_into())?))?;
            if let Some(columns) = columns {
                let sql = "INSERT INTO sealed_bodies VALUES (NULL, ?, ?, ?, ?)";
                draft.prepare_cached(sql)?.execute(columns)?;
            }
        }
        Ok(())
    }
}

impl Store {
    /// Starts a new database with all of this one's events that can be read and are genuine.
    pub fn salvage(&mut self, progress: Progress) -> Result<Salvage> {
        let leftovers = Leftovers(self.home.draft(), self.home.lock(LOCK)?);
        remove_with_journal(&leftovers.0, &["", "-wal", "-shm"])
            .map_err(Error::at(self.home.path()))?;
        let mut fresh = self.reopen()?;
        let (registry, ambient, membership) =
            (self.registry.clone(), self.ambient.fork(), fresh.membership()?);
        let draft = Self::create(
            leftovers.0.clone(),
            registry,
            ambient,
            fresh.device(),
            &membership,
            |_| Ok::<_, Error>(()),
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
        self.draft.write("doctor", |writer| {
            let mut wreck = Wreck::open(&home)?;
            wreck.copy_sealed_bodies(writer.log)?;
            let erasures = wreck.erasures()?;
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
        erasures: BTreeMap<EntityId, Option<GraceWeek>>,
    ) -> Result<()> {
        self.log.execute_batch("DELETE FROM local")?;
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
