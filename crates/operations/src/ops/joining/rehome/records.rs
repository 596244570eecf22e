//! What becomes of the device's local records. Each record is kept, with its ids and names
//! translated, unless [`drop_stale`] deletes it.
//!
//! This is part of *rehoming*: moving a device's data into the household that the device joins.

use meshnode_error::Result;
use meshnode_identity::challenge::CHALLENGES_SPACE;
use meshnode_mesh::{
    ADDRESSES_SPACE, Backend, PEERS_SPACE, Use, VAULT_KEEPERS_SPACE, VAULTS_PUSHED_SPACE,
};
use meshnode_session::kept_phrase;
use meshnode_store::{Home, INCIDENTS_SPACE, TROUBLE_SPACE, Writer};

use super::translation::{Options, Translation};

/// The spaces whose records tell of the former household's devices, or of its log as it was here.
const OF_THE_HOUSEHOLD: [&str; 7] = [
    PEERS_SPACE,
    ADDRESSES_SPACE,
    VAULT_KEEPERS_SPACE,
    VAULTS_PUSHED_SPACE,
    TROUBLE_SPACE,
    INCIDENTS_SPACE,
    CHALLENGES_SPACE,
];

/// Deletes the records that would be wrong in another household.
pub(super) fn drop_stale(writer: &Writer, home: &Home) -> Result<()> {
    for space in OF_THE_HOUSEHOLD {
        writer.clear_locals(space)?;
    }
    for backend in Backend::all(writer, Use::Sync)? {
        backend.forget_files(writer, home)?;
    }
    kept_phrase::discard(writer)
}

/// Puts the new ids and names into the local records that are kept.
pub(super) fn translate(writer: &Writer, translation: &Translation) -> Result<()> {
    for space in writer.local_spaces()? {
        for (name, former) in writer.locals::<ciborium::Value>(&space)? {
            let mut value = former.clone();
            translation.apply(&mut value, Options::default());
            let new_name = translation.reference(&name).unwrap_or(name.clone());
            if new_name != name || value != former {
                writer.delete_local(&space, &name)?;
                writer.put_local(&space, &new_name, &value)?;
            }
        }
    }
    Ok(())
}
