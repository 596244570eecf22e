//! Bringing a home from an earlier format to the present one.
//!
//! The database's `user_version` is the truth about its format. All due migrations, and the rebuild
//! of the projections, are one transaction, so a crash or a full disk leaves the home as it was.
//! The `format` file is changed afterwards. It lets an older program refuse the home unopened.

use rusqlite::Connection;

use crate::{Error, Result};

/// The first format that was released. It did not set `user_version`.
pub(crate) const OLDEST_FORMAT: u64 = 2;
/// The format that this build writes.
pub(crate) const FORMAT: u64 = OLDEST_FORMAT + MIGRATIONS.len() as u64;

type Migration = fn(&Connection) -> Result<()>;

/// Each leads from one format to the next, starting at [`OLDEST_FORMAT`]. A released one never
/// changes.
const MIGRATIONS: &[Migration] = &[from_2_to_3];

fn from_2_to_3(db: &Connection) -> Result<()> {
    // A process of format 2 looks at the format only as it opens the home. These triggers stop one
    // that is still running. Later formats turn triggers off, so only such a process fires them.
    for table in ["certificates", "events", "local"] {
        for change in ["INSERT", "UPDATE", "DELETE"] {
            db.execute_batch(&format!(
                "CREATE TRIGGER stop_format_2_{table}_{change} BEFORE {change} ON {table} BEGIN
                    SELECT RAISE(ABORT, 'meshnode was upgraded while this was running, so restart it');
                 END"
            ))?;
        }
    }
    // Format 2 held some erases back with their bodies in the log. With the table emptied, the
    // rebuild that follows carries out every erase again: it seals those bodies, and starts a week.
    db.execute_batch(
        "DELETE FROM erasures;
         ALTER TABLE erasures RENAME COLUMN rationed TO restarted;
         CREATE TABLE sealed_bodies (
             n INTEGER PRIMARY KEY, entity BLOB NOT NULL, events BLOB NOT NULL,
             length INTEGER NOT NULL, sealed BLOB NOT NULL
         );
         CREATE INDEX sealed_bodies_by_entity ON sealed_bodies (entity);",
    )?;
    Ok(())
}

/// The format of `db`. Every transaction asks, since a newer program may have migrated the home.
pub(crate) fn format_of(db: &Connection) -> Result<u64> {
    let mut select = db.prepare_cached("PRAGMA user_version")?;
    let version: u64 = select.query_row([], |row| row.get(0))?;
    if version > FORMAT {
        return Err(Error::Upgraded);
    }
    Ok(version.max(OLDEST_FORMAT))
}

/// Records that `db` is in the present format.
pub(crate) fn mark_current(db: &Connection) -> Result<()> {
    Ok(db.pragma_update(None, "user_version", FORMAT)?)
}

/// Runs the migrations that `db` is due, in the caller's transaction. Says whether there were any.
pub(crate) fn run_due(db: &Connection) -> Result<bool> {
    let done = (format_of(db)? - OLDEST_FORMAT) as usize;
    let due = &MIGRATIONS[done..];
    if due.is_empty() {
        return Ok(false);
    }
    for migration in due {
        migration(db)?;
    }
    mark_current(db)?;
    Ok(true)
}
