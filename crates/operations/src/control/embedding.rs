//! Having another process fill in the vectors of new memories.

use std::process::{Child, Stdio};

use meshnode_error::Result;
use meshnode_session::{Session, meaning::has_model};
use meshnode_store::{Home, Store};

use super::{is_running, spawn_own};

/// Calls [`start_embedding`] if `session` has written or has found vectors missing, unless a daemon
/// is running, which does that itself.
pub fn embed_later(session: &Session) -> Result<()> {
    let has_written = session.store_if_open().is_some_and(Store::has_written);
    let is_due = has_written || session.lacks_vectors;
    if is_due && has_model(&session.home) && !is_running(&session.home) {
        start_embedding(&session.home)?;
    }
    Ok(())
}

/// Starts the process that fills in the vectors. It ends when they are done, and takes the
/// model's memory with it.
pub fn start_embedding(home: &Home) -> Result<Child> {
    spawn_own(home, ["model", "index", "--background"], Stdio::null())
}
