//! The last error that this device met with an entity, such as a message that it could not deliver.
//!
//! The error may quote the entity, so erasing the entity deletes the error too.

use meshnode_proto::{EntityId, fold::Condition};

use crate::{Result, View, Writer};

/// The space of local records that holds the errors. Its name covers only undelivered messages, but
/// it is stored in existing homes, and so must stay.
pub const TROUBLE_SPACE: &str = "undelivered";

impl View<'_> {
    /// What last went wrong here with entity `id`.
    pub fn trouble(&self, id: EntityId) -> Result<Option<String>> {
        self.local(TROUBLE_SPACE, &id.to_string())
    }
}

impl Writer<'_> {
    /// Keeps `why` as the [trouble](View::trouble) with entity `id`, unless that was erased
    /// meanwhile.
    pub fn note_trouble(&self, id: EntityId, why: &str) -> Result<()> {
        match self.entity(id)?.map(|entity| entity.fold.condition) {
            Some(Condition::Erased) => Ok(()),
            _ => self.put_local(TROUBLE_SPACE, &id.to_string(), &why),
        }
    }

    /// Drops the [trouble](View::trouble) with entity `id`.
    pub fn clear_trouble(&self, id: EntityId) -> Result<()> {
        self.delete_local(TROUBLE_SPACE, &id.to_string())?;
        Ok(())
    }
}
