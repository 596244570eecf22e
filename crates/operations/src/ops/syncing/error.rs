//! Why a sync or a backup cannot be done.

use meshnode_error::{Class, Error, Explain};
use serde::Serializer;

/// Why events could not be traded.
#[derive(Debug, thiserror::Error)]
pub enum SyncError {
    /// There is no other device and no backend.
    #[error("this device has nothing to sync with")]
    NoBackend,
    /// There are other members, but none answered, and there is no backend.
    #[error("no other device could be reached")]
    Unreachable,
    /// A live round broke off.
    #[error("the sync with {device} broke off: {why}")]
    BrokeOff {
        /// The other device's name.
        device: String,
        /// What went wrong.
        why: String,
    },
}

impl Explain for SyncError {
    fn class(&self) -> Class {
        match self {
            Self::NoBackend | Self::Unreachable => Class::Refused,
            Self::BrokeOff { .. } => Class::Failed,
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NoBackend => {
                "add a device with `meshnode invite`, or a place with `meshnode sync add-backend`"
            }
            Self::Unreachable => {
                "run `meshnode daemon start` on another device, or add a folder with `meshnode sync add-backend`"
            }
            Self::BrokeOff { .. } => "`meshnode sync` goes on from where it stopped",
        };
        Some(hint.to_owned())
    }
}

/// Why a place for vaults cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum VaultError {
    /// There is nowhere to put or find vaults.
    #[error("this device has no place for vaults")]
    NoPlace,
    /// The device that was named is this one, or is no longer a member.
    #[error("only another current member can keep this device's vaults")]
    NotAKeeper,
}

impl Explain for VaultError {
    fn class(&self) -> Class {
        Class::Refused
    }

    fn hint(&self) -> Option<String> {
        match self {
            Self::NoPlace => {
                Some("add one with `meshnode sync vault add-backend folder DIR`".to_owned())
            }
            Self::NotAKeeper => None,
        }
    }
}

/// For `serialize_with`: writes a list of errors as their messages.
pub(super) fn messages<S: Serializer>(errors: &[Error], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(errors.iter().map(Error::to_string))
}
