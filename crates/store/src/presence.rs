//! Which entities some process of this device is acting for. None of it is an event.
//!
//! Each such process holds a lock on a file, so its presence ends with it, however it ends.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    path::{Path, PathBuf},
};

use meshnode_proto::EntityId;
use tempfile::NamedTempFile;

use crate::{Error, Home, Result};

const FOLDER: &str = "running";

/// Shows that this process acts for an entity, until it is dropped.
pub struct Presence {
    _locked: NamedTempFile,
}

/// Whether some process has `file` locked.
fn is_held(file: &Path) -> bool {
    File::open(file).is_ok_and(|file| file.try_lock_shared().is_err())
}

impl Home {
    fn presence_files(&self) -> impl Iterator<Item = PathBuf> {
        // A folder that is missing or cannot be read counts as empty.
        let entries = fs::read_dir(self.path().join(FOLDER)).into_iter().flatten();
        entries.flatten().map(|entry| entry.path())
    }

    /// Says that this process acts for `entity`.
    pub fn attend(&self, entity: EntityId) -> Result<Presence> {
        let folder = self.path().join(FOLDER);
        // Without this lock, another process could take the new file for stale before it is locked.
        let _turn = self.lock(FOLDER)?;
        let create = || {
            fs::create_dir_all(&folder)?;
            for stale in self.presence_files().filter(|file| !is_held(file)) {
                let _ = fs::remove_file(stale);
            }
            let file = NamedTempFile::with_prefix_in(format!("{entity}."), &folder)?;
            file.as_file().lock().map(|()| file)
        };
        let presence = Presence { _locked: create().map_err(Error::at(&folder))? };
        self.announce_write();
        Ok(presence)
    }

    /// The entities that some process is acting for now.
    pub fn attended(&self) -> BTreeSet<EntityId> {
        let entity = |file: PathBuf| file.file_stem()?.to_str()?.parse().ok();
        self.presence_files().filter(|file| is_held(file)).filter_map(entity).collect()
    }
}
