//! Why an operation failed, and what to do about it.

use std::{io, path::PathBuf};

use meshnode_memory::Error as MemoryError;
use meshnode_mesh::Error as MeshError;
use meshnode_proto::{IdPrefix, MAX_NAME_BYTES, TicketError, fold::Condition, pairing::Refusal};
use meshnode_store::Error as StoreError;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed operation.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The home failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A memory could not be read or changed.
    #[error(transparent)]
    Memory(MemoryError),
    /// A backend failed.
    #[error(transparent)]
    Mesh(MeshError),
    /// The ticket cannot be read.
    #[error(transparent)]
    Ticket(#[from] TicketError),
    /// The ticket is too old by this device's clock.
    #[error("the ticket has expired")]
    TicketExpired,
    /// The inviter said no.
    #[error("this device was not admitted: {0}")]
    Refused(Refusal),
    /// The home has only asked to join so far.
    #[error("this device has asked to join a household, and has not been admitted yet")]
    StillJoining,
    /// The household's first events have not arrived.
    #[error("the household's memory has not arrived on this device yet")]
    NotCloned,
    /// The ticket is for the household that this device is in.
    #[error("this device is already a member of that household")]
    AlreadyMember,
    /// Some memories could not be carried to another household.
    #[error("this home holds changes from a newer meshnode, which joining would lose")]
    CannotCarry,
    /// There is no way to reach other devices.
    #[error("this device has no folder to sync through")]
    NoBackend,
    /// Nothing of that name exists.
    #[error("no {what} is named {name:?}")]
    NoSuchName {
        /// What was looked for.
        what: &'static str,
        /// The name given.
        name: String,
        /// The names that exist.
        known: Vec<String>,
    },
    /// A name for something new is not usable.
    #[error("a name must have 1 to {MAX_NAME_BYTES} bytes, and no control characters")]
    BadName,
    /// Nothing has that id.
    #[error("no event or memory has the id {0}")]
    NoSuchEvent(IdPrefix),
    /// The memory was made later than the moment asked about.
    #[error("memory {0} did not exist at that time")]
    NotYet(IdPrefix),
    /// The owner already has the phrase.
    #[error("the recovery phrase is not kept on this device")]
    NoPhrase,
    /// An agent called what only the owner may.
    #[error("only the household's owner may do that")]
    OwnerOnly,
    /// `config.toml` is not valid.
    #[error("{path}, line {line}: {problem}")]
    Config {
        /// The file.
        path: PathBuf,
        /// The line, from 1.
        line: usize,
        /// What is wrong there.
        problem: String,
    },
    /// The caller's input or output failed.
    #[error(transparent)]
    Stream(#[from] io::Error),
}

// A failure of the home is one case, whichever crate met it.
impl From<MemoryError> for Error {
    fn from(error: MemoryError) -> Self {
        if let MemoryError::Store(error) = error { Self::Store(error) } else { Self::Memory(error) }
    }
}

impl From<MeshError> for Error {
    fn from(error: MeshError) -> Self {
        if let MeshError::Store(error) = error { Self::Store(error) } else { Self::Mesh(error) }
    }
}

impl Error {
    /// What to do next, where the message alone does not say.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Store(error) => store_hint(error)?,
            Self::Memory(error) => memory_hint(error)?,
            Self::Mesh(MeshError::Unmounted(_)) => {
                "mount it and sync again; if it has moved, use `meshnode sync add-backend` and `remove-backend`"
            }
            Self::Mesh(MeshError::Nested(_)) => {
                "choose a folder apart from the home, which holds this device's keys"
            }
            Self::Ticket(TicketError::Unreadable(_)) => "upgrade meshnode on this device",
            Self::Ticket(_) => "copy the whole ticket that `meshnode invite` printed",
            Self::TicketExpired => {
                "check this device's clock, or run `meshnode invite` on a member for a new ticket"
            }
            Self::Refused(Refusal::Full) => {
                "remove a device that is no longer used, and invite again"
            }
            Self::Refused(_) => {
                "run `meshnode invite` on a member for a new ticket, and join with that"
            }
            Self::StillJoining | Self::NotCloned => {
                "run `meshnode sync` on the inviting device, and then here"
            }
            Self::AlreadyMember => {
                "run `meshnode join` on the new device, or give it a home of its own with --home"
            }
            Self::CannotCarry => "upgrade meshnode on this device first",
            Self::NoBackend => {
                "give one with `meshnode invite --folder DIR` or `meshnode sync add-backend folder DIR`"
            }
            Self::NoSuchName { name, known, .. } => return suggestion(name, known),
            Self::NoSuchEvent(_) => {
                "`meshnode log` lists events; one from another device needs `meshnode sync` first"
            }
            Self::NotYet(_) => "`meshnode history ID` shows when it was written",
            Self::NoPhrase => "it was shown once, on the device where `meshnode init` ran",
            Self::Config { .. } => "correct or delete that line",
            _ => return None,
        };
        Some(hint.to_owned())
    }
}

fn suggestion(name: &str, known: &[String]) -> Option<String> {
    let likeness = |other: &&String| {
        (100.0 * strsim::jaro(&name.to_lowercase(), &other.to_lowercase())) as u32
    };
    Some(match known.iter().max_by_key(likeness)? {
        best if likeness(&best) > 75 => format!("did you mean {best:?}?"),
        _ => format!("choose from: {}", known.join(", ")),
    })
}

fn store_hint(error: &StoreError) -> Option<&'static str> {
    Some(match error {
        StoreError::NoHome(_) => {
            "start a household with `meshnode init`, or add this device to one with `meshnode join`"
        }
        StoreError::HomeExists(_) => {
            "nothing was changed; `meshnode status` shows it, and --home DIR makes another"
        }
        StoreError::NotEmpty(_) => "give --home a new or empty directory",
        StoreError::NewerHome(_) | StoreError::ReadOnly(_, Condition::Unknown) => {
            "upgrade meshnode on this device"
        }
        StoreError::WrongKey(_) => {
            "put back this home's own device.key, or join again from a new home"
        }
        StoreError::Damaged(_) => {
            "check that device.key is this home's own; if it is, move the home aside and join again to get back all that was synced"
        }
        StoreError::DiskFull => {
            "free some space and try again; nothing that was acknowledged is lost"
        }
        StoreError::Removed => {
            "`meshnode join` with a new ticket brings it back, with its memories"
        }
        StoreError::ReadOnly(_, Condition::Incomplete) => "run `meshnode sync`",
        StoreError::Ambiguous(_) => "type more of the id",
        StoreError::Io { .. } => "check that the path exists and that you may use it",
        _ => return None,
    })
}

fn memory_hint(error: &MemoryError) -> Option<&'static str> {
    Some(match error {
        MemoryError::Invalid(meshnode_memory::Invalid::TextTooLong) => {
            "split it into several memories"
        }
        MemoryError::NotFound(_) => {
            "`meshnode search` and `meshnode list` show ids; one from another device needs `meshnode sync` first"
        }
        MemoryError::NotArrived(_) => "run `meshnode sync`",
        MemoryError::NoConflict(_) | MemoryError::NoSuchVersion(_) => {
            "`meshnode conflicts` lists them"
        }
        MemoryError::NotJsonLines(_) => {
            "each line must be like {\"text\": \"…\"}; `jq -c '.[]' FILE` turns a JSON list into such lines"
        }
        _ => return None,
    })
}
