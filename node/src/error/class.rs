//! The few sorts of failure that a program tells apart.

use meshnode_memory::Error as MemoryError;
use meshnode_store::Error as StoreError;

use super::{Error, identity, inference, jobs, world};

/// What sort of failure an [`Error`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// The input is wrong.
    Invalid,
    /// The caller has not shown who it is.
    Unauthenticated,
    /// The caller may not do that.
    Forbidden,
    /// What was named is not there, or may not be seen.
    NotFound,
    /// It cannot be done as things stand.
    Refused,
    /// The disk, the network or another program failed.
    Failed,
}

impl Class {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        ["invalid", "unauthenticated", "forbidden", "not_found", "refused", "failed"][self as usize]
    }
}

impl Error {
    /// Whether the arguments are wrong, whatever the home holds.
    pub(crate) fn is_misuse(&self) -> bool {
        use meshnode_jobs::Error as Job;
        matches!(
            self,
            Self::BadInput(_)
                | Self::BadName
                | Self::Memory(MemoryError::Invalid(meshnode_memory::Invalid::Backwards))
                | Self::Job(Job::NoZone(_) | Job::Never(_) | Job::Invalid(..))
        )
    }

    /// What sort of failure it is.
    pub fn class(&self) -> Class {
        use MemoryError as Memory;
        match self {
            Self::BadInput(_)
            | Self::BadName
            | Self::NeedsKey(_)
            | Self::Credential(_)
            | Self::BadStack(_)
            | Self::NoSuchName { what: "property", .. }
            | Self::Store(StoreError::Ambiguous(_))
            | Self::Memory(
                Memory::Invalid(_)
                | Memory::QueryTooLong
                | Memory::NoSuchVersion(_)
                | Memory::NotJsonLines(_)
                | Memory::NotImportable(_),
            ) => Class::Invalid,
            Self::Identity(error) => identity::class(error),
            Self::Job(error) => jobs::class(error),
            Self::Model(error) => inference::class(error),
            Self::World(error) => world::class(error),
            Self::NoToken => Class::Unauthenticated,
            Self::OwnerOnly
            | Self::ReadOnly
            | Self::ForeignSite
            | Self::InContext(_)
            | Self::NotForContext(..)
            | Self::WidensPolicy
            | Self::NotItsOwn
            | Self::Memory(
                Memory::OnlyShared(_)
                | Memory::Widens(_)
                | Memory::Untrusted(..)
                | Memory::OwnerProtected(_)
                | Memory::OwnerForgot,
            ) => Class::Forbidden,
            Self::NoSuchName { .. }
            | Self::NoSuchEvent(_)
            | Self::NoSuchId(..)
            | Self::NoSuchPath
            | Self::NoProject(_)
            | Self::NoSuchTask(_)
            | Self::NoSuchSuggestion(_)
            | Self::NoSuchMessage(_)
            | Self::NoTransition
            | Self::NotYet(_)
            | Self::Memory(
                Memory::NotFound(_)
                | Memory::NotAMemory(..)
                | Memory::NotNamed(..)
                | Memory::Erased(_),
            ) => Class::NotFound,
            Self::Store(StoreError::NoHome(_) | StoreError::Removed | StoreError::ReadOnly(..)) => {
                Class::Refused
            }
            Self::Store(_)
            | Self::Mesh(_)
            | Self::Stream(_)
            | Self::Daemon(_)
            | Self::Service(_)
            | Self::NoConsensus(_)
            | Self::FailedAfterTools(..)
            | Self::Plugin(..)
            | Self::BrokeOff(..)
            | Self::Memory(Memory::Embedding(_) | Memory::Read(_)) => Class::Failed,
            _ => Class::Refused,
        }
    }
}
