//! An open home, and its transactions.

use std::{cell::RefCell, fs, sync::Arc};

use meshnode_platform::file;
use meshnode_proto::{
    Certificate, DeviceId, HouseholdId, Membership, ShortDigest, SigningKey, Waiting, cbor,
};
use rusqlite::{Connection, Transaction, TransactionBehavior};
use serde::{Deserialize, Serialize};

use crate::{
    Ambient, DeviceKey, Error, Home, Registry, Result, View, Writer, database, erase, local, log,
    lookup::BloomFilter, migration, projection,
};

/// The name of the local record that holds the [`HomeIdentity`].
const IDENTITY_RECORD: &str = "seat";

/// Whose home this is. Another process may change it, so each transaction reads it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct HomeIdentity {
    pub household: HouseholdId,
    pub device: DeviceId,
    /// The fingerprint of the registry that built the projections.
    pub projections: ShortDigest,
    /// The birthmark of the home that this key is for, or `None` once its chain was seen to fork.
    pub birthmark: Option<(u64, Option<u128>)>,
}

impl HomeIdentity {
    pub fn load(db: &Connection) -> Result<Self> {
        local::get(db, local::OWN, IDENTITY_RECORD)?
            .ok_or(Error::Damaged("it names no household".into()))
    }

    pub fn save(&self, db: &Connection) -> Result<()> {
        local::put(db, local::OWN, IDENTITY_RECORD, self)
    }
}

/// What stays the same from one transaction to the next, unless it is seen to change.
pub(crate) struct Cache {
    pub identity: HomeIdentity,
    pub membership: Arc<Membership>,
    pub key: DeviceKey,
    pub signing: SigningKey,
    filter: RefCell<BloomFilter>,
}

impl Cache {
    fn load(db: &Connection, home: &Home) -> Result<Self> {
        let identity = HomeIdentity::load(db)?;
        let mut keys = home.keys()?.into_iter().rev().map(|key| (key.signing(), key));
        let own = keys.find(|(signing, _)| signing.public() == identity.device);
        let (signing, key) = own.ok_or_else(|| Error::WrongKey(home.key_file()))?;
        let mut select = db.prepare_cached("SELECT bytes FROM certificates")?;
        let read = |row: &rusqlite::Row| Ok(cbor::decode_own(&row.get::<_, Vec<u8>>(0)?)?);
        let held = select.query_and_then([], read)?.collect::<Result<Vec<Certificate>>>()?;
        let membership = Membership::new(identity.household, held).into();
        Ok(Self { identity, membership, key, signing, filter: RefCell::default() })
    }

    /// Loads everything again if the identity has changed, or a certificate has been added.
    pub fn refresh(&mut self, db: &Connection, home: &Home) -> Result<()> {
        let mut count = db.prepare_cached("SELECT coalesce(max(n), 0) FROM certificates")?;
        let count: usize = count.query_row([], |row| row.get(0))?;
        if count != self.membership.certificates().len() || HomeIdentity::load(db)? != self.identity
        {
            *self = Self::load(db, home)?;
        }
        Ok(())
    }

    fn view<'a>(&self, db: &'a Connection, registry: &'a Registry) -> Result<View<'a>> {
        let chains = log::chains(db)?;
        let standing = self.membership.standing_events(&chains, |id| log::locate(db, id))?;
        Ok(View {
            log: db,
            states: db,
            backlog: RefCell::default(),
            filter: None,
            registry,
            membership: self.membership.clone(),
            device: self.identity.device,
            chains,
            standing,
            past: None,
        })
    }
}

/// The identity of what is now at the database's path.
fn file_behind(home: &Home) -> Option<file::Identity> {
    fs::metadata(home.database()).ok().map(|metadata| file::identity(&metadata))
}

/// Gives a new database its empty tables and its identity.
fn create_tables(db: &Connection, registry: &Registry, identity: HomeIdentity) -> Result<()> {
    db.execute_batch(&format!("PRAGMA journal_mode = MEMORY; BEGIN; {}", database::SCHEMA))?;
    migration::mark_current(db)?;
    projection::reset(db, registry)?;
    identity.save(db)?;
    Ok(db.execute_batch("COMMIT")?)
}

/// One process's handle on a home.
pub struct Store {
    pub(crate) home: Home,
    pub(crate) db: Connection,
    /// The file that `db` has open.
    file: Option<file::Identity>,
    pub(crate) cache: Cache,
    /// Received events whose predecessors have not arrived yet.
    pub(crate) waiting: Waiting,
    pub(crate) registry: Arc<Registry>,
    /// The fingerprint of `registry`.
    fingerprint: ShortDigest,
    /// The clock and the randomness that this handle runs on.
    pub ambient: Ambient,
}

impl Store {
    /// Opens an existing home, and migrates it if it is in an earlier format.
    pub fn open(home: Home, registry: Arc<Registry>, ambient: Ambient) -> Result<Self> {
        let format = home.format()?;
        if !home.exists() {
            return Err(Error::NoHome(home.path().to_owned()));
        }
        // If the file is replaced in between, the handle must count as stale.
        let file = file_behind(&home);
        let db = database::open(&home.database(), &home.database_key()?)?;
        let mut store = Self { file, ..Self::from_connection(home, db, registry, ambient)? };
        if format < migration::FORMAT {
            store.upgrade()?;
            store.home.mark_current()?;
        }
        Ok(store)
    }

    /// Runs the migrations and the rebuild of the projections that are due, as any write does
    /// first.
    fn upgrade(&mut self) -> Result<()> {
        self.write("upgrade", |_| Ok(()))
    }

    fn from_connection(
        home: Home,
        db: Connection,
        registry: Arc<Registry>,
        ambient: Ambient,
    ) -> Result<Self> {
        let cache = Cache::load(&db, &home)?;
        let fingerprint = registry.fingerprint();
        let file = file_behind(&home);
        let waiting = Waiting::default();
        Ok(Self { home, db, file, cache, waiting, registry, fingerprint, ambient })
    }

    /// Makes a home for `device`, whose key is already in the key file. It appears whole, with
    /// what `first` writes, or not at all.
    pub fn create<E: From<Error>>(
        home: Home,
        registry: Arc<Registry>,
        mut ambient: Ambient,
        device: DeviceId,
        membership: &Membership,
        first: impl FnOnce(&mut Writer) -> Result<(), E>,
    ) -> Result<Self, E> {
        let _only_creator = home.lock("create")?;
        if home.exists() {
            return Err(Error::HomeExists(home.path().to_owned()).into());
        }
        // The database is built under a temporary name, and takes its own only when it is whole.
        let file = tempfile::NamedTempFile::new_in(home.path()).map_err(Error::at(home.path()))?;
        let file = file.into_temp_path();
        let db = database::open(&file, &home.database_key()?)?;
        let identity = HomeIdentity {
            household: membership.household(),
            device,
            projections: registry.fingerprint(),
            birthmark: Some(home.birthmark()?),
        };
        create_tables(&db, &registry, identity)?;
        let mut draft = Self::from_connection(home.clone(), db, registry.clone(), ambient.fork())?;
        draft.write("init", |writer| {
            writer.keep_certificates(membership.certificates().cloned().collect())?;
            first(writer)
        })?;
        draft.db.execute_batch("PRAGMA journal_mode = WAL").map_err(Error::from)?;
        drop(draft);
        let publish = || {
            file.persist_noclobber(home.database())?;
            file::sync_folder(home.path())
        };
        publish().map_err(Error::at(home.path()))?;
        Ok(Self::open(home, registry, ambient)?)
    }

    /// Another handle on the same home, for another thread.
    pub fn reopen(&mut self) -> Result<Self> {
        Self::open(self.home.clone(), self.registry.clone(), self.ambient.fork())
    }

    /// Moves this home, which nobody else has open, into the prepared but empty `target`.
    pub fn move_to(mut self, target: Home) -> Result<Self> {
        let _only_creator = target.lock("create")?;
        if target.exists() {
            return Err(Error::HomeExists(target.path().to_owned()));
        }
        HomeIdentity { birthmark: Some(target.birthmark()?), ..self.cache.identity }
            .save(&self.db)?;
        self.db.close().map_err(|(_, error)| error)?;
        let moved = || {
            fs::rename(self.home.key_file(), target.key_file())?;
            fs::rename(self.home.database(), target.database())?;
            file::sync_folder(target.path())
        };
        moved().map_err(Error::at(target.path()))?;
        Self::open(target, self.registry, self.ambient.fork())
    }

    /// Whether the home was moved away, deleted or replaced since this handle opened it. The
    /// handle then has the old log and the new home's keys, and refuses to write either.
    pub fn is_stale(&self) -> bool {
        file_behind(&self.home) != self.file
    }

    /// Frees this handle's caches.
    pub fn release_memory(&self) {
        self.cache.filter.take();
        let _ = self.db.execute_batch("PRAGMA shrink_memory");
    }

    /// Holds this handle's cache to a quarter of the home, which is room for its indexes. Bulk work
    /// needs more, so this is for a handle that stays open to answer small calls.
    pub fn limit_memory(&self) {
        let _ = database::limit_cache(&self.db);
    }

    /// Whether this handle has changed the home.
    pub fn has_written(&self) -> bool {
        self.db.total_changes() > 0
    }

    /// The home's directory.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// This device's key, as of the last transaction.
    pub fn key(&self) -> &DeviceKey {
        &self.cache.key
    }

    /// Runs `read` on one consistent state of the home. Never waits for a writer.
    pub fn read<T, E: From<Error>>(
        &mut self,
        read: impl FnOnce(&View) -> Result<T, E>,
    ) -> Result<T, E> {
        loop {
            let snapshot = self.db.unchecked_transaction().map_err(Error::from)?;
            let is_migrated = migration::format_of(&self.db)? == migration::FORMAT;
            self.cache.refresh(&self.db, &self.home)?;
            if is_migrated && self.cache.identity.projections == self.fingerprint {
                return read(&self.cache.view(&self.db, &self.registry)?);
            }
            drop(snapshot);
            self.upgrade()?;
        }
    }

    /// Runs `write` as the home's only writer. All that it did is durable once this returns
    /// `Ok`, and none of it happened otherwise. Its events record `trigger` as their cause.
    pub fn write<T, E: From<Error>>(
        &mut self,
        trigger: &str,
        write: impl FnOnce(&mut Writer) -> Result<T, E>,
    ) -> Result<T, E> {
        let _turn = self.home.write_turn()?;
        let changes_before = self.db.total_changes();
        if self.is_stale() {
            return Err(Error::Replaced(self.home.path().to_owned()).into());
        }
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate);
        let transaction = transaction.map_err(Error::from)?;
        let has_migrated = migration::run_due(&self.db)?;
        self.cache.refresh(&self.db, &self.home)?;
        let view =
            View { filter: Some(&self.cache.filter), ..self.cache.view(&self.db, &self.registry)? };
        let mut writer =
            Writer::new(view, &self.home, &mut self.ambient, self.cache.signing.clone(), trigger);
        if has_migrated || self.cache.identity.projections != self.fingerprint {
            // Another version built them, and may have known other rules.
            writer.rebuild(&mut |_, _| {})?;
        }
        self.cache.filter.borrow_mut().begin(&self.db, writer.last)?;
        let output = write(&mut writer)?;
        let rekeyed = writer.device != self.cache.identity.device;
        writer.finish()?;
        transaction.commit().map_err(Error::from)?;
        if rekeyed {
            self.cache.refresh(&self.db, &self.home)?;
        }
        // The write stands whether or not this works, and the next one tries again.
        let _ = erase::scrub(&self.db);
        if self.db.total_changes() != changes_before {
            self.home.announce_write();
        }
        Ok(output)
    }
}
