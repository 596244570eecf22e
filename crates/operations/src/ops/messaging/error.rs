//! Why an operation on messages or channels is refused.

use std::path::PathBuf;

use meshnode_error::{Class, Explain};
use meshnode_proto::IdPrefix;

/// Why an operation on messages or their senders is refused.
#[derive(Debug, thiserror::Error)]
pub enum MessagingError {
    /// No message in view has that id.
    #[error("no message has the id {0}")]
    NoSuchMessage(IdPrefix),
    /// A message is empty, or too long.
    #[error("a message must have some text, and at most 64 KiB")]
    BadLength,
    /// A retry was asked for, and the message needs none.
    #[error("that message has its answer")]
    AlreadyAnswered,
    /// Envelopes cannot go to this path.
    #[error("{} is not a folder with a name in UTF-8", .0.display())]
    NotAFolder(PathBuf),
}

impl Explain for MessagingError {
    fn class(&self) -> Class {
        match self {
            Self::NoSuchMessage(_) => Class::NotFound,
            Self::BadLength => Class::Invalid,
            Self::AlreadyAnswered | Self::NotAFolder(_) => Class::Refused,
        }
    }

    fn hint(&self) -> Option<String> {
        match self {
            Self::NoSuchMessage(_) => Some("`meshnode message list` shows them".to_owned()),
            _ => None,
        }
    }

    fn is_misuse(&self) -> bool {
        matches!(self, Self::BadLength)
    }
}

/// Why a channel cannot be added.
#[derive(Debug, thiserror::Error)]
pub enum AddChannelError {
    /// A Telegram channel was given no token.
    #[error("a Telegram channel needs its bot's token")]
    NeedsToken,
    /// Telegram did not confirm the token, for this reason.
    #[error("{0}")]
    BotNotFound(String),
}

impl Explain for AddChannelError {
    fn class(&self) -> Class {
        Class::Refused
    }

    fn hint(&self) -> Option<String> {
        match self {
            Self::NeedsToken => {
                Some("@BotFather gives one; pass it with --token-file FILE".to_owned())
            }
            Self::BotNotFound(_) => None,
        }
    }
}
