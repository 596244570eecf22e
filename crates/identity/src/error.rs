//! Why something about an identity could not be done.

use std::fmt::Display;

use meshnode_error::{Class, Explain};
use meshnode_proto::EntityId;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. None of these leaves anything changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The home failed.
    #[error(transparent)]
    Store(#[from] meshnode_store::Error),
    /// Something that was given is not what it should be.
    #[error("{0} is not valid: {1}")]
    Invalid(&'static str, String),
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
    Policy(crate::did::Tier),
    /// A DID names an address that the caller may not reach.
    #[error("{0} is at a private address, which an agent may not fetch from")]
    PrivateAddress(String),
    /// A DID's document could not be fetched.
    #[error("{0} could not be fetched: {1}")]
    Fetch(String, String),
    /// A task cannot be changed in that way now.
    #[error("task {} {}", .0.short(), .1)]
    Task(EntityId, crate::task::Obstacle),
}

impl Error {
    /// For `map_err`: says that `what` is not valid, and why.
    pub(crate) fn invalid<E: Display>(what: &'static str) -> impl Fn(E) -> Self {
        move |why| Self::Invalid(what, why.to_string())
    }
}

/// Fails unless `text`, which is `what`, has at most `most` bytes.
pub(crate) fn within(what: &'static str, text: impl AsRef<[u8]>, most: usize) -> Result<()> {
    match text.as_ref().len() <= most {
        true => Ok(()),
        false => Err(Error::Invalid(what, format!("it has more than {most} bytes"))),
    }
}

impl Explain for Error {
    fn class(&self) -> Class {
        match self {
            Self::Invalid(..) | Self::SecretKey | Self::NotAddressed | Self::BadSignature(_) => {
                Class::Invalid
            }
            Self::Policy(_) | Self::PrivateAddress(_) => Class::Forbidden,
            Self::Fetch(..) | Self::Store(_) => Class::Failed,
            _ => Class::Refused,
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Invalid("the card", _) => {
                "nothing was changed; ask for a new one, from `meshnode did card`"
            }
            Self::Invalid("the OpenPGP message", _) => {
                "a detached signature's file goes after that of what it signs"
            }
            Self::Invalid("the OpenPGP key", _) => {
                "nothing was changed; `gpg --armor --export NAME` writes one public key"
            }
            Self::Invalid("the soul" | "the skill" | "the team blueprint", _) => {
                "nothing was changed; correct that file. YAML needs plain spaces, and quotes around a value with `: `"
            }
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
            Self::Fetch(..) => {
                "check the DID, and that its site serves the document over HTTPS without a redirect"
            }
            Self::Task(_, crate::task::Obstacle::Blocked(_)) => "complete that one first",
            Self::Task(_, crate::task::Obstacle::Held(_)) => {
                "the owner can take it back with `meshnode task release --force`"
            }
            Self::Task(..) => "`meshnode task list` shows the board",
            _ => return None,
        };
        Some(hint.to_owned())
    }

    fn advice(&self) -> Option<&'static str> {
        matches!(self, Self::Invalid(..)).then_some(meshnode_error::CORRECT_THE_CALL)
    }

    fn inner(&self) -> Option<&dyn Explain> {
        match self {
            Self::Store(error) => Some(error),
            _ => None,
        }
    }
}
