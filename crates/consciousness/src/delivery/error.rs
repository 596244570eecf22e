//! Why a message cannot be taken in or sent.

use std::io;

use meshnode_error::{Class, Explain};
use meshnode_mesh::net::BadAddress;

use crate::message::MAX_ID_BYTES;

/// Why a message cannot be taken in or sent.
#[derive(Debug, thiserror::Error)]
pub enum DeliveryError {
    /// An agent and a contact have the same name.
    #[error("two are named {name:?}; write agent:{lowercase} or contact:{lowercase}")]
    TwoNamed {
        /// The name, as it was typed.
        name: String,
        /// The name, as a peer has it.
        lowercase: String,
    },
    /// A local-only message was addressed to a contact.
    #[error("what is local-only cannot go to another household")]
    LocalOnlyToContact,
    /// This device has not been told how to reach that contact.
    #[error("this device has no way to the contact {0}")]
    NoWay(String),
    /// A sender has as many unanswered messages as it may.
    #[error("100 of your messages to that agent are unanswered")]
    Crowded,
    /// A contact's address cannot be parsed.
    #[error("{0}")]
    BadAddress(BadAddress),
    /// The daemon at this address refused the envelope.
    #[error(
        "{0} did not take it; its household may lack this agent's latest card, or have its loop off"
    )]
    NotTaken(String),
    /// The mailbox's folders cannot be watched, for this reason.
    #[error("it cannot be watched, and is only rescanned: {0}")]
    NotWatched(String),
    /// An adapter gave an id that is empty or too long.
    #[error("an id, a chat or a user must have from 1 to {MAX_ID_BYTES} bytes")]
    BadId,
    /// This channel's adapter is not running.
    #[error("the channel {0} is down")]
    ChannelDown(String),
    /// An adapter's process did not start.
    #[error("its adapter cannot be started: {0}")]
    AdapterNotStarted(io::Error),
    /// An adapter failed, for this reason.
    #[error("{0}")]
    Adapter(String),
}

impl Explain for DeliveryError {
    fn class(&self) -> Class {
        match self {
            Self::TwoNamed { .. } | Self::BadAddress(_) | Self::BadId => Class::Invalid,
            Self::LocalOnlyToContact | Self::NoWay(_) | Self::Crowded => Class::Refused,
            Self::NotTaken(_)
            | Self::NotWatched(_)
            | Self::ChannelDown(_)
            | Self::AdapterNotStarted(_)
            | Self::Adapter(_) => Class::Failed,
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NoWay(_) => {
                "give it one with `meshnode message route NAME`, and --folder or --address"
            }
            Self::Crowded => "`meshnode message list` shows them",
            Self::NotTaken(_)
            | Self::NotWatched(_)
            | Self::ChannelDown(_)
            | Self::AdapterNotStarted(_)
            | Self::Adapter(_) => "`meshnode daemon logs` may say more",
            _ => return None,
        };
        Some(hint.to_owned())
    }

    fn is_misuse(&self) -> bool {
        matches!(self, Self::TwoNamed { .. } | Self::BadAddress(_) | Self::BadId)
    }
}
