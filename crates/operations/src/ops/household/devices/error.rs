//! Why a device cannot be renamed or removed.

use meshnode_error::{Class, Explain};

/// A refusal to rename or remove a device.
#[derive(Debug, thiserror::Error)]
pub enum DeviceError {
    /// Another member has this name.
    #[error("another device is already named {0:?}")]
    NameTaken(String),
    /// A removal would leave the household with no device.
    #[error("that would leave the household with no device")]
    LastDevice,
    /// The change to undo was made neither by the removed device nor by one below it.
    #[error("--undo takes a change that the other device made; `meshnode log` lists them")]
    NotItsChange,
}

impl Explain for DeviceError {
    fn class(&self) -> Class {
        match self {
            Self::NameTaken(_) | Self::LastDevice => Class::Refused,
            Self::NotItsChange => Class::Invalid,
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::LastDevice => {
                "nothing was changed; add another with `meshnode invite`, or name one that stays with --keep"
            }
            Self::NameTaken(_) | Self::NotItsChange => return None,
        };
        Some(hint.to_owned())
    }

    fn is_misuse(&self) -> bool {
        matches!(self, Self::NotItsChange)
    }
}
