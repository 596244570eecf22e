//! The identity, times and permissions of files.
//!
//! A *mode* is a set of Unix permission bits, such as `0o600`. A system that has none maps them to
//! its nearest equivalent.

#[cfg(unix)]
mod unix;

use std::{fs, io, path::Path};

pub use system::{
    NULL_DEVICE, STDIN_PATH, changed, create_private_folder, free_bytes, identity, is_executable,
    mode, modified, open_without_following, permissions, private_options, symlink, sync_folder,
};
#[cfg(unix)]
use unix as system;

/// The mode of a file that only its owner may read and write.
pub const PRIVATE_FILE: u32 = 0o600;
/// The mode of a folder that only its owner may use.
pub const PRIVATE_FOLDER: u32 = 0o700;

/// What tells one file from another. A rename keeps it, and a copy gets a new one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Identity {
    /// The volume that holds the file: its device number, on Unix.
    pub volume: u64,
    /// The file's number on that volume: its inode, on Unix.
    pub number: u64,
}

/// A time that the file system has recorded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timestamp {
    /// Whole seconds since 1970, which are negative before then.
    pub seconds: i64,
    /// Nanoseconds after `seconds`.
    pub nanoseconds: i64,
}

impl Timestamp {
    /// Milliseconds since 1970.
    pub fn as_millis(self) -> i64 {
        self.seconds * 1000 + self.nanoseconds / 1_000_000
    }

    /// Nanoseconds since 1970.
    pub fn as_nanos(self) -> i128 {
        i128::from(self.seconds) * 1_000_000_000 + i128::from(self.nanoseconds)
    }
}

/// Gives the file or folder at `path` this `mode`.
pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, permissions(mode))
}

#[test]
fn identity_follows_a_rename_but_not_a_copy() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let identity_of = |name| identity(&fs::metadata(path(name)).unwrap());
    fs::write(path("first"), "text").unwrap();
    let original = identity_of("first");
    fs::copy(path("first"), path("copy")).unwrap();
    fs::rename(path("first"), path("renamed")).unwrap();
    assert_eq!(identity_of("renamed"), original);
    assert_ne!(identity_of("copy"), original);
}
