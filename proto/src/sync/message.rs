//! What two devices say to each other.

use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use crate::{Certificate, EventId, HouseholdId, RawEvent, Tip};

/// A batch of events is closed once it holds this much.
pub const BATCH_BYTES: usize = 2 << 20;
/// The largest encoded message: a full batch that ends with the largest event fits.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// The most missing bodies that one round asks for.
pub const MAX_WANTED: usize = 100_000;

/// The first message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Hello {
    /// The sender's household.
    pub household: HouseholdId,
    /// All that the sender holds, if it takes the receiver for a member.
    pub certificates: Vec<Certificate>,
}

/// What the sender holds and lacks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Have {
    /// The ends of its chains.
    pub tips: Vec<Tip>,
    /// Events that it holds without their bodies.
    pub wanted: Vec<EventId>,
    /// False if it asks for no events in this round.
    pub fetch: bool,
}

/// One step of a round.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Message {
    /// The first message.
    Hello(Hello),
    /// Certificates that were not in the `Hello`.
    Certificates(Vec<Certificate>),
    /// What the sender holds and lacks.
    Have(Have),
    /// Which of these events do you hold?
    Ask(Vec<EventId>),
    /// The answer to `Ask`, in its order.
    Held(Vec<bool>),
    /// Events, predecessors first.
    Events(Vec<RawEvent>),
    /// The sender has no more events to send.
    Done,
}
