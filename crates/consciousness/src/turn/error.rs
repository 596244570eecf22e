//! Why a turn fails.

use meshnode_error::{Class, Explain};
use meshnode_inference::Failure;

/// Why a message got no answer that could be recorded.
#[derive(Debug, thiserror::Error)]
pub enum TurnError {
    /// The message has no text.
    #[error("the message is empty")]
    EmptyMessage,
    /// One text is too long.
    #[error("a message or an answer may have 256 KiB")]
    TextTooLong,
    /// The exchange would not fit in an event.
    #[error("a message and its answers may have 1 MiB together")]
    ExchangeTooLong,
    /// There are too few or too many models for a consensus.
    #[error("a consensus takes from two to eight models; `meshnode model list` shows them")]
    ConsensusSize,
    /// These failures left fewer than two answers to compare.
    #[error("fewer than two models answered: {}", .0.join("; "))]
    NoConsensus(Vec<String>),
    /// A model gave no answer, but its calls have had their effects.
    #[error("{model} gave no answer after it had used tools: {why}")]
    FailedAfterTools {
        /// The model's name.
        model: String,
        /// How it failed.
        why: Failure,
    },
}

impl Explain for TurnError {
    fn class(&self) -> Class {
        match self {
            Self::EmptyMessage | Self::TextTooLong => Class::Invalid,
            Self::ExchangeTooLong | Self::ConsensusSize => Class::Refused,
            Self::NoConsensus(_) | Self::FailedAfterTools { .. } => Class::Failed,
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NoConsensus(_) => "nothing was recorded; `meshnode model test` tries each",
            Self::FailedAfterTools { .. } => {
                "what its tools did stands, and the exchange was not recorded"
            }
            _ => return None,
        };
        Some(hint.to_owned())
    }

    fn is_misuse(&self) -> bool {
        matches!(self, Self::EmptyMessage | Self::TextTooLong)
    }
}
