//! What stops a sync or a join.

use std::path::PathBuf;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of a whole backend. One bad file is only a [`Trouble`](crate::Trouble).
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The home failed, or a file operation did.
    #[error(transparent)]
    Store(#[from] meshnode_store::Error),
    /// The folder is gone, or another disk's empty directory is in its place.
    #[error("the sync folder {0} is missing, or its disk is not mounted")]
    Unmounted(PathBuf),
    /// Syncing that folder would copy the home's keys, or the home would take in the folder.
    #[error("the sync folder {0} and this device's home lie one inside the other")]
    Nested(PathBuf),
    /// The path cannot be stored as text.
    #[error("the path {0} is not valid UTF-8")]
    NotText(PathBuf),
}
