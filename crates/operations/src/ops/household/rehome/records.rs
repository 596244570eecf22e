//! The device's local records. Each comes along unless it is named here.

use meshnode_error::Result;
use meshnode_mesh::{Backend, Use};
use meshnode_store::{Home, Writer};

use super::translation::{Options, Translation};
use crate::ops::household::phrase;

/// The spaces whose records tell of the former household's devices, or of its log as it was here.
const OF_THE_HOUSEHOLD: [&str; 7] = [
    "peers",
    "addresses",
    "vault keepers",
    "vaults pushed",
    "undelivered",
    "incidents",
    "challenges",
];

/// Deletes the records that would be wrong in another household.
pub(super) fn drop_stale(writer: &Writer, home: &Home) -> Result<()> {
    for space in OF_THE_HOUSEHOLD {
        writer.clear_locals(space)?;
    }
    for backend in Backend::all(writer, Use::Sync)? {
        backend.forget_files(writer, home)?;
    }
    phrase::discard(writer)
}

/// Puts the new ids and names into the others.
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
