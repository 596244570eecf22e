//! Keeping the device's key and the agents' keys in order before anything is written or synced.

use meshnode_error::{Error, Result};
use meshnode_identity::{Connection, Error as IdentityError, key};
use meshnode_mesh::{Backend, Use};
use meshnode_store::{DeviceKey, Error as StoreError};

use crate::Session;

impl Session {
    /// Gives a copied or restored home a key of its own. All that writes or syncs starts here.
    pub fn claim_home(&mut self) -> Result<()> {
        let store = self.store()?;
        let former_device = store.key().id();
        if !store.take_own_key()? {
            return Ok(());
        }
        // The clients that used the home are still bound to their stacks and contexts.
        store.write("copy", |writer| {
            for access in Connection::open_on(writer, former_device)? {
                Connection::open(writer, access)?;
            }
            Ok::<_, Error>(())
        })?;
        // The old key is kept only to read the seeds that were addressed to it.
        if store.read(|view| Backend::all(view, Use::Sync))?.is_empty() {
            return self.drop_former_keys();
        }
        Ok(())
    }

    /// Drops the keys that this home had before its own, once nothing is sealed to them alone.
    pub fn drop_former_keys(&mut self) -> Result<()> {
        keep_keys(self, None)?;
        let device = self.store()?.key().id();
        Ok(self.home.drop_keys_before(device)?)
    }
}

/// Seals the agents' keys to members that lack them, and replaces any that a removed device knows.
/// `recovery` opens seals that this device cannot. Says whether anything was written.
pub fn keep_keys(session: &mut Session, recovery: Option<DeviceKey>) -> Result<bool> {
    let store = session.store()?;
    let mut openers = store.home().keys()?;
    openers.extend(recovery);
    if !store.read(|view| key::is_upkeep_due(view, &openers))? {
        return Ok(false);
    }
    match store.write("keys", |writer| key::upkeep(writer, &openers)) {
        Ok(_) => Ok(true),
        // What a newer version wrote, or has yet to arrive, must not stop a sync.
        Err(IdentityError::Store(StoreError::ReadOnly(..) | StoreError::Removed)) => Ok(false),
        Err(error) => Err(error.into()),
    }
}
