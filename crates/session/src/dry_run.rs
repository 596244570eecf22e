//! Writes that can be tried out, and then rolled back.

use meshnode_error::{Error, Result};
use meshnode_store::Writer;

use crate::Session;

/// Why a transaction ends with nothing written.
enum Rollback {
    DryRun,
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Rollback {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// Runs `write`, and keeps what it wrote unless it is a `dry_run`. Its events record `trigger`.
pub fn write_unless(
    dry_run: bool,
    session: &mut Session,
    trigger: &str,
    write: impl FnOnce(&mut Writer) -> Result<()>,
) -> Result<()> {
    let written = session.store()?.write(trigger, |writer| {
        write(writer)?;
        if dry_run { Err(Rollback::DryRun) } else { Ok(()) }
    });
    match written {
        Ok(()) | Err(Rollback::DryRun) => Ok(()),
        Err(Rollback::Failed(error)) => Err(error),
    }
}
