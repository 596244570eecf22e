//! What stops a sync or a join.

use std::path::PathBuf;

use meshnode_error::{Class, Explain};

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
    /// `git` is missing, or failed.
    #[error("git failed: {0}")]
    Git(String),
    /// The network, or another device, failed.
    #[error("{0}")]
    Network(String),
    /// The home took another key while this was running.
    #[error("this device has a new key")]
    Rekeyed,
    /// The inviter answered, but has no invitation that the request fits.
    #[error("the inviting device does not know this ticket")]
    UnknownTicket,
    /// A vault that was asked for cannot be used.
    #[error("the vault {0} cannot be used: {1}")]
    BadVault(PathBuf, crate::seed::SeedError),
    /// There is no vault to pull.
    #[error("there is no vault in {0}")]
    NoVault(String),
    /// Nothing there opens with the phrase and is of its household.
    #[error("{0} holds nothing of this recovery phrase's household")]
    NothingToRestore(String),
    /// The path cannot be stored as text.
    #[error("the path {0} is not valid UTF-8")]
    NotText(PathBuf),
}

/// Failures of files name their paths, and become `Store`. What is left is a stream's.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Network(error.to_string())
    }
}

impl Explain for Error {
    fn class(&self) -> Class {
        Class::Failed
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Unmounted(_) => {
                "mount it and sync again; if it has moved, use `meshnode sync add-backend` and `remove-backend`"
            }
            Self::Nested(_) => {
                "choose a folder apart from the home, which holds this device's keys"
            }
            Self::Git(_) => {
                "check that `git ls-remote` reaches that remote without asking for a password"
            }
            Self::UnknownTicket => {
                "run `meshnode invite` there again, and join with the new ticket"
            }
            Self::BadVault(_, crate::seed::SeedError::NotAddressed) => {
                "give this household's recovery phrase with --phrase-file"
            }
            Self::BadVault(..) => "nothing was changed; try another copy, or an older vault",
            Self::NothingToRestore(_) => {
                "give the folder that the devices synced through, or a vault, and check the phrase"
            }
            _ => return None,
        };
        Some(hint.to_owned())
    }

    fn inner(&self) -> Option<&dyn Explain> {
        match self {
            Self::Store(error) => Some(error),
            _ => None,
        }
    }
}
