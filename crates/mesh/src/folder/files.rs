//! Listing, writing and deleting a folder's files.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use meshnode_proto::DeviceId;
use meshnode_store::{Error, Result};
use serde::{Deserialize, Serialize};

use super::Folder;

/// Hex digits of a device's id that name its subfolder.
const SUBFOLDER_DIGITS: usize = 16;
/// Syncthing leaves names of the form `.syncthing.NAME.tmp` alone.
const TEMPORARY: (&str, &str) = (".syncthing.", ".tmp");

/// Changes whenever a file's content does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub size: u64,
    modified: (i64, i64),
}

impl Stamp {
    /// The stamp of the regular file at `path`. Reading a pipe or a device might never end.
    pub fn of(path: &Path) -> Option<Self> {
        let file = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some(Self { size: file.len(), modified: (file.mtime(), file.mtime_nsec()) })
    }
}

pub(super) fn subfolder(device: DeviceId) -> String {
    device.to_string()[..SUBFOLDER_DIGITS].to_owned()
}

/// The names in `directory` that are neither hidden nor Syncthing's conflict copies, sorted.
fn names_in(directory: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(directory)? {
        names.extend(entry?.file_name().into_string());
    }
    names.retain(|name| !name.starts_with('.') && !name.contains(".sync-conflict-"));
    names.sort();
    Ok(names)
}

impl Folder {
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Whether some device has a subfolder here.
    pub(crate) fn is_in_use(&self) -> bool {
        let is_device = |name: &String| {
            name.len() == SUBFOLDER_DIGITS && name.bytes().all(|b| b.is_ascii_hexdigit())
        };
        names_in(&self.root).is_ok_and(|names| names.iter().any(is_device))
    }

    /// The files that end in `suffix`, one level down, as `subfolder/name`, sorted.
    pub(super) fn list(&self, suffix: &str) -> Result<Vec<(String, Stamp)>> {
        let mut files = Vec::new();
        for directory in names_in(&self.root).map_err(Error::at(&self.root))? {
            files.extend(self.list_in(&directory, suffix));
        }
        files.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(files)
    }

    /// Like [`Folder::list`] for one subfolder. What is not a readable directory has no files.
    pub(super) fn list_in(&self, directory: &str, suffix: &str) -> Vec<(String, Stamp)> {
        let names = names_in(&self.path(directory)).unwrap_or_default().into_iter();
        let names =
            names.filter(|name| name.ends_with(suffix)).map(|name| format!("{directory}/{name}"));
        names.filter_map(|name| Stamp::of(&self.path(&name)).map(|stamp| (name, stamp))).collect()
    }

    /// Durably puts a whole file in `device`'s subfolder, and returns `subfolder/name`.
    pub(super) fn publish(&self, device: DeviceId, name: &str, bytes: &[u8]) -> Result<String> {
        let directory = self.path(&subfolder(device));
        let temporary = directory.join(format!("{}{name}{}", TEMPORARY.0, TEMPORARY.1));
        let write = || {
            if !directory.is_dir() {
                fs::create_dir(&directory)?;
                File::open(&self.root)?.sync_all()?;
            }
            let mut file = File::create_new(&temporary)?;
            file.write_all(bytes)?;
            file.sync_all()?;
            fs::rename(&temporary, directory.join(name))?;
            File::open(&directory)?.sync_all()
        };
        write()
            .inspect_err(|_| drop(fs::remove_file(&temporary)))
            .map_err(Error::at(&directory))?;
        Ok(format!("{}/{name}", subfolder(device)))
    }

    /// Deletes a file, which the carrier or another member may already have done.
    pub(super) fn delete(&self, name: &str) -> Result<()> {
        match fs::remove_file(self.path(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            deleted => deleted.map_err(Error::at(&self.path(name))),
        }
    }

    /// Deletes what a killed process left half written in `device`'s subfolder.
    pub(super) fn sweep(&self, device: DeviceId) {
        for entry in fs::read_dir(self.path(&subfolder(device))).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if name
                .to_str()
                .is_some_and(|name| name.starts_with(TEMPORARY.0) && name.ends_with(TEMPORARY.1))
            {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
