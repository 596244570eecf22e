//! How far a message has got.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

/// How far a message has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "MessageStatus")]
pub enum Status {
    /// It waits for one of the household's models.
    Pending,
    /// It has an answer.
    Answered,
    /// The circuit breaker has stopped it.
    Paused,
    /// It is a program's own answer, so it gets none.
    Kept,
    /// Nothing more is done with it.
    Dropped,
    /// It has yet to go to its contact.
    Unsent,
    /// It has gone to its contact.
    Sent,
    /// Its contact has confirmed that it arrived.
    Received,
}

impl Status {
    /// The word that the user sees, and that the table of messages stores.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Answered => "answered",
            Self::Paused => "paused",
            Self::Kept => "kept",
            Self::Dropped => "dropped",
            Self::Unsent => "unsent",
            Self::Sent => "sent",
            Self::Received => "received",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
