//! Why something about an identity could not be done.

use meshnode_error::{Class, Explain};
use meshnode_proto::EntityId;

use crate::{Subject, did::Tier, task::Obstacle};

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. None of these leaves anything changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The home failed.
    #[error(transparent)]
    Store(#[from] meshnode_store::Error),
    /// Something that was given is not what it should be.
    #[error("{subject} is not valid: {why}")]
    Invalid {
        /// What was given.
        subject: Subject,
        /// What is wrong with it.
        why: String,
    },
    /// An agent has no key.
    #[error("the agent has no key yet")]
    NoKey,
    /// Its key is one that a removed device has.
    #[error("the agent's key is known to a removed device, and has not been replaced yet")]
    KeyExposed,
    /// No member has sealed the key to this device.
    #[error("this device has not been given the agent's secret key yet")]
    NotSealed,
    /// A secret key was given for a public one.
    #[error("that is a secret key, and meshnode takes only public ones")]
    SecretKey,
    /// A message is for somebody else.
    #[error("the message is not encrypted to any key of this agent")]
    NotAddressed,
    /// There is no key to encrypt to.
    #[error("{0} has no OpenPGP key that can be encrypted to")]
    CannotEncrypt(String),
    /// A signature does not hold.
    #[error("the signature does not hold: {0}")]
    BadSignature(String),
    /// No key of the owner's is attached.
    #[error("the owner's OpenPGP key is not attached")]
    NoOwnerKey,
    /// There is no snapshot.
    #[error("the agent has no bond on record")]
    NoBond,
    /// A contact's key is another than the pinned one.
    #[error(
        "{0} is pinned to another key, and neither that key nor its household's root vouches for this one"
    )]
    Pinned(String),
    /// The policy does not allow a tier.
    #[error("the agent's DID policy is {0}, which does not allow that")]
    Policy(Tier),
    /// A DID names an address that the caller may not reach.
    #[error("{0} is at a private address, which an agent may not fetch from")]
    PrivateAddress(String),
    /// A DID's document could not be fetched.
    #[error("{did} could not be fetched: {why}")]
    Fetch {
        /// The DID.
        did: String,
        /// What went wrong.
        why: String,
    },
    /// A task cannot be changed in that way now.
    #[error("task {} {obstacle}", id.short())]
    Task {
        /// The task.
        id: EntityId,
        /// What stands in the way.
        obstacle: Obstacle,
    },
}

impl Explain for Error {
    fn class(&self) -> Class {
        match self {
            Self::Invalid { .. } | Self::SecretKey | Self::NotAddressed | Self::BadSignature(_) => {
                Class::Invalid
            }
            Self::Policy(_) | Self::PrivateAddress(_) => Class::Forbidden,
            Self::Fetch { .. } | Self::Store(_) => Class::Failed,
            _ => Class::Refused,
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Invalid { subject, .. } => subject.hint()?,
            Self::NoKey | Self::KeyExposed => "`meshnode identity show` makes a new one",
            Self::NotSealed => {
                "run `meshnode sync` on another device, and then here; if there is none, run `meshnode identity rotate --phrase-file FILE`"
            }
            Self::SecretKey => "give what `gpg --armor --export NAME` writes",
            Self::NotAddressed => "if it is for another agent, name that one with --agent",
            Self::CannotEncrypt(_) => {
                "get their present key or card; a bare DID has no key to encrypt to"
            }
            Self::NoOwnerKey => {
                "attach it with `gpg --armor --export NAME | meshnode identity owner -`"
            }
            Self::NoBond => "`meshnode bond record --help` shows how to record one",
            Self::Pinned(_) => {
                "if it is somebody else, give another --name; if not, ask for their latest card, and should that fail too, for one made after `meshnode identity rotate --phrase-file FILE`"
            }
            Self::Policy(_) => "the owner can widen it with `meshnode did policy`",
            Self::PrivateAddress(_) => "the owner can check it with `meshnode did verify`",
            Self::Fetch { .. } => {
                "check the DID, and that its site serves the document over HTTPS without a redirect"
            }
            Self::Task { obstacle: Obstacle::Blocked(_), .. } => "complete that one first",
            Self::Task { obstacle: Obstacle::Held(_), .. } => {
                "the owner can take it back with `meshnode task release --force`"
            }
            Self::Task { .. } => "`meshnode task list` shows the board",
            _ => return None,
        };
        Some(hint.to_owned())
    }

    fn advice(&self) -> Option<&'static str> {
        matches!(self, Self::Invalid { .. }).then_some(meshnode_error::CORRECT_THE_CALL)
    }

    fn inner(&self) -> Option<&dyn Explain> {
        match self {
            Self::Store(error) => Some(error),
            _ => None,
        }
    }
}
