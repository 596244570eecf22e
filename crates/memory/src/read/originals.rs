//! Reading what a memory said before it was masked.

use std::collections::BTreeSet;

use meshnode_proto::EntityId;

use super::Reader;
use crate::{Original, Result};

impl Reader<'_> {
    /// The originals that this device has of a memory, newest first. Only the owner may be shown them.
    pub fn originals(&self, id: EntityId) -> Result<Vec<Original>> {
        let mut originals = self.temporaries(id)?;
        originals.reverse();
        let mut seen = BTreeSet::new();
        originals.retain(|original| seen.insert((original.field, original.text.clone())));
        Ok(originals)
    }
}
