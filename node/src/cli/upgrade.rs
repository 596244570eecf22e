//! What the first command after an upgrade does for the programs that are still running.

use meshnode_session::Session;

use super::{Failure, Ui};
use crate::daemon;

/// Migrates a home of an earlier format. Its daemon can then no longer write, so it is restarted.
pub(super) fn migrate_if_due(session: &mut Session, ui: &mut Ui) -> Result<(), Failure> {
    if !session.home.is_due_for_migration() {
        return Ok(());
    }
    let has_clients = !session.home.attended().is_empty();
    // Opening the store migrates it.
    session.store()?;
    if has_clients {
        ui.warn("this home was upgraded; restart the clients and programs that are using it");
    }
    // A daemon whose status cannot be read may still be running.
    let is_stopped = matches!(daemon::status(&session.home), Ok(None));
    if is_stopped {
        return Ok(());
    }
    if let Err(error) = daemon::restart(session, daemon::Flags::default()) {
        ui.warn(&format!("this home was upgraded, and its daemon did not restart: {error}"));
    }
    Ok(())
}
