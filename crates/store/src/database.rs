//! Opening SQLCipher databases, and the tables of the log.

use std::{path::Path, sync::Mutex};

use meshnode_proto::Digest;
use rusqlite::{Connection, OpenFlags, config::DbConfig};

use crate::{Error, Result};

/// The tables that cannot be rebuilt. The projections' tables are in `projection.rs`.
pub(crate) const SCHEMA: &str = "
CREATE TABLE certificates (n INTEGER PRIMARY KEY, received INTEGER NOT NULL, bytes BLOB NOT NULL);

-- Rows are in order of arrival, which always puts an event after its predecessors.
CREATE TABLE events (
    n INTEGER PRIMARY KEY,
    key INTEGER NOT NULL,     -- the first 48 bits of its id
    branch INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    entity INTEGER NOT NULL,  -- the n of its entity's first event
    received INTEGER NOT NULL,
    header BLOB NOT NULL,     -- less the prefix of its branch
    signature BLOB NOT NULL,
    body BLOB
);
CREATE INDEX events_by_key ON events (n >> 16, key);
CREATE INDEX events_by_place ON events (branch, seq);
CREATE INDEX events_by_entity ON events (entity) WHERE entity != n;

CREATE TABLE branches (
    n INTEGER PRIMARY KEY, parent INTEGER, first INTEGER NOT NULL,
    author BLOB NOT NULL, last INTEGER NOT NULL, tip BLOB NOT NULL
);

-- How all headers of a branch start: with their version, household and author.
CREATE TABLE prefixes (of_branch INTEGER PRIMARY KEY, prefix BLOB NOT NULL);

-- Bodies destroyed or regained, so that the seeds that cover them can be written again.
CREATE TABLE body_changes (n INTEGER PRIMARY KEY, event INTEGER NOT NULL);

-- Each erased entity, and the week that began when this device carried out the erase.
CREATE TABLE erasures (
    entity INTEGER PRIMARY KEY, noticed INTEGER NOT NULL,
    held INTEGER NOT NULL,     -- the week is not over
    restarted INTEGER NOT NULL -- it began again after the clock had leapt forward
);
CREATE INDEX erasures_held ON erasures (noticed) WHERE held;

-- Bodies that other devices' erases took, sealed to the recovery key.
CREATE TABLE sealed_bodies (
    n INTEGER PRIMARY KEY,
    entity BLOB NOT NULL,     -- its id
    events BLOB NOT NULL,     -- the ids of the events, end to end
    length INTEGER NOT NULL,  -- of the age file, without its padding
    sealed BLOB NOT NULL
);
CREATE INDEX sealed_bodies_by_entity ON sealed_bodies (entity);

CREATE TABLE annexes (n INTEGER PRIMARY KEY AUTOINCREMENT, entity INTEGER NOT NULL UNIQUE, value BLOB);
CREATE INDEX annexes_held ON annexes (entity) WHERE value NOT NULL;

CREATE TABLE local (
    space TEXT NOT NULL, name TEXT NOT NULL, value BLOB NOT NULL, UNIQUE (space, name)
);
";

/// Every table of [`SCHEMA`] that belongs to one household.
pub(crate) const HOUSEHOLD_TABLES: [&str; 8] = [
    "certificates",
    "events",
    "branches",
    "prefixes",
    "body_changes",
    "erasures",
    "sealed_bodies",
    "annexes",
];

/// The most pages, of 4 KiB, that a connection keeps in memory.
const CACHE_PAGES: u32 = 8192;
/// The fewest pages that [`limit_cache`] leaves it.
const MIN_CACHE_PAGES: u32 = 512;

fn connect(path: &Path, key: &Digest, settings: &str) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = {
        // The first opening sets SQLCipher up, and another thread could otherwise set a key
        // before that ends.
        static OPENING: Mutex<()> = Mutex::new(());
        let _one_at_a_time = OPENING.lock();
        // SQLite takes a relative path that starts with "file:" for a URI.
        Connection::open_with_flags(std::path::absolute(path).map_err(Error::at(path))?, flags)?
    };
    db.set_prepared_statement_cache_capacity(128);
    // The only triggers are those that a migration leaves to stop older processes.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
    // The copy that `VACUUM` makes has the same key, but the default algorithm.
    db.execute_batch(&format!(
        "PRAGMA cipher_log_level = NONE; PRAGMA cipher_default_hmac_algorithm = HMAC_SHA256;
         PRAGMA key = \"x'{key}'\"; PRAGMA busy_timeout = 60000;
         PRAGMA cache_size = {CACHE_PAGES}; {settings}"
    ))?;
    Ok(db)
}

/// Opens a home's database, whose file must exist.
pub(crate) fn open(path: &Path, key: &Digest) -> Result<Connection> {
    let settings = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
                    PRAGMA journal_size_limit = 16777216;";
    connect(path, key, settings)
}

/// Holds the page cache to about a quarter of the database.
pub(crate) fn limit_cache(db: &Connection) -> Result<()> {
    let pages: u32 = db.pragma_query_value(None, "page_count", |row| row.get(0))?;
    Ok(db.pragma_update(None, "cache_size", (pages / 4).clamp(MIN_CACHE_PAGES, CACHE_PAGES))?)
}

/// A database under a throw-away `key`, in a file that has already lost its name.
pub(crate) fn scratch(directory: &Path, key: &Digest) -> Result<Connection> {
    let file = tempfile::NamedTempFile::new_in(directory).map_err(Error::at(directory))?;
    connect(file.path(), key, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;")
}
