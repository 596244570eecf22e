//! Listing, writing and deleting a folder's files.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use meshnode_platform::file::{self, Timestamp};
use meshnode_proto::{DeviceId, Time, millis::SECOND};
use meshnode_store::{Error, Result, View};
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::Folder;

/// Hex digits of a device's id that name its subfolder.
const SUBFOLDER_DIGITS: usize = 16;
/// The prefix and the suffix of a temporary file's name. Syncthing leaves such names alone.
const TEMPORARY: (&str, &str) = (".syncthing.", ".tmp");

/// A file's size and modification time. They change whenever its content does, except by damage
/// and its repair.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub size: u64,
    /// Seconds since 1970, and nanoseconds.
    pub modified: (i64, i64),
}

impl Stamp {
    /// The stamp of the regular file at `path`. Reading a pipe or a device might never end.
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file)?;
        let Timestamp { seconds, nanoseconds } = file::modified(&metadata);
        Some(Self { size: metadata.len(), modified: (seconds, nanoseconds) })
    }

    /// The modification time, to the millisecond.
    pub fn modified_time(&self) -> Time {
        let (seconds, nanoseconds) = self.modified;
        Time(Timestamp { seconds, nanoseconds }.as_millis())
    }

    /// The modification time, rounded down to a whole second.
    pub fn modified_second(&self) -> Time {
        let (seconds, _) = self.modified;
        Time(seconds * SECOND)
    }
}

/// The name of the subfolder in which `device` writes.
pub(crate) fn subfolder(device: DeviceId) -> String {
    device.to_string()[..SUBFOLDER_DIGITS].to_owned()
}

/// Whether `name` could be some device's [`subfolder`].
pub(crate) fn is_subfolder(name: &str) -> bool {
    name.len() == SUBFOLDER_DIGITS && name.bytes().all(|b| b.is_ascii_hexdigit())
}

/// The names in `directory` that are neither hidden nor Syncthing's conflict copies, sorted.
fn names_in(directory: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(directory)? {
        if let Ok(name) = entry?.file_name().into_string() {
            names.push(name);
        }
    }
    names.retain(|name| !name.starts_with('.') && !name.contains(".sync-conflict-"));
    names.sort();
    Ok(names)
}

impl Folder {
    /// The subfolders of the households that this home has left. Its backends came along, so their
    /// files are to be expected, and are of no use here.
    pub(crate) fn former_subfolders(view: &View) -> Result<Vec<String>> {
        let devices = view.former_households()?.into_iter().flat_map(|former| former.devices);
        Ok(devices
            .filter(|device| view.membership.device(*device).is_none())
            .map(subfolder)
            .collect())
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Whether some device has a subfolder here.
    pub(crate) fn is_in_use(&self) -> bool {
        names_in(&self.root).is_ok_and(|names| names.iter().any(|name| is_subfolder(name)))
    }

    /// The files that end in `suffix`, one level down, as `subfolder/name`, sorted.
    pub(super) fn list(&self, suffix: &str) -> Result<Vec<(String, Stamp)>> {
        let mut files = Vec::new();
        for directory in names_in(&self.root).map_err(Error::at(&self.root))? {
            files.extend(self.list_in(&directory, suffix));
        }
        files.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(files)
    }

    /// Like [`Folder::list`] for one subfolder. What is not a readable directory has no files.
    pub(super) fn list_in(&self, directory: &str, suffix: &str) -> Vec<(String, Stamp)> {
        let Some(path) = self.real_directory(directory) else { return Vec::new() };
        let mut files = Vec::new();
        for name in names_in(&path).unwrap_or_default() {
            if !name.ends_with(suffix) {
                continue;
            }
            let name = format!("{directory}/{name}");
            if let Some(stamp) = Stamp::of(&self.path(&name)) {
                files.push((name, stamp));
            }
        }
        files
    }

    /// The subfolder, unless it is missing or a link that would lead out of the folder.
    fn real_directory(&self, name: &str) -> Option<PathBuf> {
        let path = self.path(name);
        let is_directory = fs::symlink_metadata(&path).is_ok_and(|found| found.is_dir());
        is_directory.then_some(path)
    }

    /// A new, empty file in `device`'s subfolder, which is deleted unless it is given a name.
    pub fn temporary(&self, device: DeviceId) -> Result<TempPath> {
        let directory = self.path(&subfolder(device));
        let create = || {
            if self.real_directory(&subfolder(device)).is_none() {
                fs::create_dir(&directory)?;
                file::sync_folder(&self.root)?;
            }
            // The carrier may run as another user, and the file is encrypted.
            let mut builder = tempfile::Builder::new();
            builder.prefix(TEMPORARY.0).suffix(TEMPORARY.1).permissions(file::permissions(0o666));
            builder.tempfile_in(&directory)
        };
        Ok(create().map_err(Error::at(&directory))?.into_temp_path())
    }

    /// Durably gives a [temporary](Folder::temporary) file its name, and returns `subfolder/name`.
    pub(super) fn finish(&self, file: TempPath, device: DeviceId, name: &str) -> Result<String> {
        let directory = self.path(&subfolder(device));
        let finish = || {
            File::open(&file)?.sync_all()?;
            file.persist(directory.join(name))?;
            file::sync_folder(&directory)
        };
        finish().map_err(Error::at(&directory))?;
        Ok(format!("{}/{name}", subfolder(device)))
    }

    /// Durably puts a whole file in `device`'s subfolder, and returns `subfolder/name`.
    pub(super) fn publish(&self, device: DeviceId, name: &str, bytes: &[u8]) -> Result<String> {
        let file = self.temporary(device)?;
        fs::write(&file, bytes).map_err(Error::at(&self.root))?;
        self.finish(file, device, name)
    }

    /// Deletes a file, which the carrier or another member may already have done.
    pub(super) fn delete(&self, name: &str) -> Result<()> {
        match fs::remove_file(self.path(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            deleted => deleted.map_err(Error::at(&self.path(name))),
        }
    }

    /// Deletes what a killed process left half written in `device`'s subfolder.
    pub(super) fn delete_temporaries(&self, device: DeviceId) {
        let Some(directory) = self.real_directory(&subfolder(device)) else { return };
        let Ok(entries) = fs::read_dir(directory) else { return };
        let (prefix, suffix) = TEMPORARY;
        let is_temporary = |name: &str| name.starts_with(prefix) && name.ends_with(suffix);
        for entry in entries.flatten() {
            if entry.file_name().to_str().is_some_and(is_temporary) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
