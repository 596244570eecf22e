//! What can go wrong with a home.

use std::{
    io,
    path::{Path, PathBuf},
};

use meshnode_error::{Class, Explain};
use meshnode_proto::{EntityId, EventError, RemoveError, cbor::DecodeError, fold::Condition};
use rusqlite::ErrorCode;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to read or change a home.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No household has been created or joined there.
    #[error("there is no meshnode home in {0}")]
    NoHome(PathBuf),
    /// The home is no longer the one that was opened.
    #[error("the home in {0} was moved or replaced while this was running")]
    Replaced(PathBuf),
    /// A later version migrated the home after this handle opened it.
    #[error("meshnode was upgraded while this was running")]
    Upgraded,
    /// A home is already there.
    #[error("{0} already holds a meshnode home")]
    HomeExists(PathBuf),
    /// The directory holds files that are not meshnode's.
    #[error("{0} already holds other files")]
    NotEmpty(PathBuf),
    /// A later version wrote the home.
    #[error("this home is in format {0}, and this meshnode reads only up to format {current}", current = crate::migration::FORMAT)]
    NewerHome(u64),
    /// A version from before the first released format wrote the home.
    #[error("this home is in format {0}, which was never released")]
    OlderHome(u64),
    /// The key file is missing or unreadable, or does not fit.
    #[error("{0} does not hold this home's key")]
    WrongKey(PathBuf),
    /// The keys are under a passphrase, and none was to be had.
    #[error("this home's keys are locked with a passphrase")]
    Locked,
    /// The passphrase does not open the key file.
    #[error("that passphrase does not open this home's keys")]
    WrongPassphrase,
    /// The system's keyring is absent or locked, or has lost the secret.
    #[error("the system's keyring cannot be used: {0}")]
    Keyring(String),
    /// The database does not decrypt or decode.
    #[error("this home's data is damaged: {0}")]
    Damaged(String),
    /// There is no room to write. Nothing was changed.
    #[error("the disk is full")]
    DiskFull,
    /// This device is no longer a member.
    #[error("this device was removed from its household, so it no longer writes")]
    Removed,
    /// The entity is not whole.
    #[error("{} cannot be changed: {}", .0.short(), match .1 {
        Condition::Erased => "it was erased",
        Condition::Unknown => "a newer meshnode has changed it",
        _ => "part of its history has not arrived yet",
    })]
    ReadOnly(EntityId, Condition),
    /// The rule would do nothing to the entity, or the event breaks a limit.
    #[error("the change is not valid: {0}")]
    Invalid(#[from] EventError),
    /// Several ids start with what was typed.
    #[error("more than one id starts with {0}")]
    Ambiguous(String),
    /// A key may not remove the device that it was asked to.
    #[error(transparent)]
    Remove(#[from] RemoveError),
    /// The system refused a file operation.
    #[error("{path}: {source}")]
    Io {
        /// The file or directory.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// Any other database failure.
    #[error("the database failed: {0}")]
    Database(rusqlite::Error),
}

impl Error {
    /// For `map_err`: names the path that an operation failed on.
    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| match source.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::Io { path: path.to_owned(), source },
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ffi::SQLITE_IOERR_SHMSIZE;
        match error.sqlite_error().map(|e| (e.code, e.extended_code)) {
            Some((ErrorCode::DiskFull, _) | (_, SQLITE_IOERR_SHMSIZE)) => Self::DiskFull,
            Some((ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase, _)) => {
                Self::Damaged("a page of the database does not decrypt".into())
            }
            _ => Self::Database(error),
        }
    }
}

impl From<DecodeError> for Error {
    fn from(error: DecodeError) -> Self {
        Self::Damaged(format!("a stored record cannot be read: {error}"))
    }
}

impl Explain for Error {
    fn class(&self) -> Class {
        match self {
            Self::Ambiguous(_) => Class::Invalid,
            Self::NoHome(_) | Self::Removed | Self::ReadOnly(..) => Class::Refused,
            _ => Class::Failed,
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Replaced(_) => "start it again",
            Self::Upgraded => "restart it, or the client that started it",
            Self::NoHome(_) => {
                "start a household with `meshnode init`, or add this device to one with `meshnode join`"
            }
            Self::HomeExists(_) => {
                "nothing was changed; `meshnode status` shows it, and --home DIR makes another"
            }
            Self::NotEmpty(_) => "give --home a new or empty directory",
            Self::NewerHome(_) => "upgrade meshnode on this device, and restart what uses it",
            Self::ReadOnly(_, Condition::Unknown) => "upgrade meshnode on this device",
            Self::OlderHome(_) => {
                "run `export` with the meshnode that made it, and `import` that into a new home"
            }
            Self::WrongKey(_) => {
                "put back this home's own device.key, or join again from a new home"
            }
            Self::Damaged(_) => {
                "check that device.key is this home's own, and run `meshnode doctor`"
            }
            Self::DiskFull => {
                "free some space and try again; nothing that was acknowledged is lost"
            }
            Self::Removed => "`meshnode join` with a new ticket brings it back, with its memories",
            Self::ReadOnly(_, Condition::Incomplete) => "run `meshnode sync`",
            Self::Locked => {
                "run this on a terminal, or name a file that holds it in MESHNODE_PASSPHRASE_FILE"
            }
            Self::WrongPassphrase => {
                "if it is lost, join again from a new home, or use `meshnode restore`"
            }
            Self::Keyring(_) => {
                "the keyring needs an unlocked desktop session, which SSH does not have"
            }
            Self::Remove(RemoveError::NoAuthority) => {
                "do it on a device above that one, or give the recovery phrase with --phrase-file"
            }
            Self::Remove(RemoveError::NoRoom) => "give the recovery phrase with --phrase-file",
            Self::Database(_) => {
                "check the disk and its free space; nothing that was acknowledged is lost"
            }
            Self::Ambiguous(_) => "type more of the id",
            Self::Io { .. } => "check that the path exists and that you may use it",
            _ => return None,
        };
        Some(hint.to_owned())
    }
}
