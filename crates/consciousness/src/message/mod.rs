//! A message between an agent and someone else, with all that became of it.

mod correspondent;
pub mod envelope;
mod lane;
mod peer;
mod roster;
pub mod rules;
mod status;
mod text;
mod turns;

use std::collections::BTreeSet;

pub use correspondent::{Correspondent, Destination};
pub use lane::{Lane, MAX_PENDING};
use meshnode_inference::Tokens;
use meshnode_proto::{DeviceId, EntityId, Time};
pub use peer::{Peer, Sort};
pub use roster::Roster;
use serde::{Deserialize, Serialize};
pub use status::Status;
pub(crate) use text::kept_text;
pub use text::trouble;
pub use turns::{Order, Turns, pause_after};

/// The longest message or answer.
pub const MAX_TEXT_BYTES: usize = 64 << 10;
/// The longest id of an envelope, a thread or a chat.
pub const MAX_ID_BYTES: usize = 200;

/// What is known of a message from the start.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Post {
    /// The agent that it is for, or from.
    pub agent: EntityId,
    /// The other side.
    pub peer: Peer,
    /// Whether it is from the agent.
    pub is_outgoing: bool,
    /// The id that the sender gave the message.
    pub foreign_id: Option<String>,
    /// The thread or chat that its answer goes to.
    pub thread: Option<String>,
    /// The message's text.
    pub text: String,
    /// Whether only the household's own models may have it.
    pub is_local_only: bool,
    /// Its place in its [`Lane`]: after all that its device knew of, whatever the clocks say.
    pub turn: u32,
    /// Why it is not to be answered.
    pub stop: Option<Stop>,
}

/// Why a message is not answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// It tripped the breaker, which its sender is told.
    Tripped,
    /// The breaker had tripped already.
    Paused,
    /// It says that it is a program's own answer.
    Automatic,
    /// The owner dropped it.
    Dropped,
}

/// An answer to a message.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Response {
    /// The answer's text.
    pub text: String,
    /// The model's name, unless a contact answered.
    pub model: Option<String>,
    /// The tokens that the model used.
    pub tokens: Tokens,
    /// Whether its prompt held anything local-only.
    pub is_local_only: bool,
    /// The memory that was made of the exchange.
    pub memory: Option<EntityId>,
    /// The memories and messages that its prompt and its tools showed the model. It is local-only too
    /// once any of these sources is.
    pub sources: Vec<EntityId>,
}

/// Something that goes to a message's peer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    /// The message itself.
    Text,
    /// An acknowledgement that the message has arrived.
    Ack,
    /// A notice that no model has answered yet.
    Delay,
    /// A notice that the circuit breaker has tripped.
    Pause,
    /// The message's answer.
    Answer,
}

/// A message's state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// The message as it was first recorded.
    pub post: Post,
    /// The device that took it in.
    pub device: DeviceId,
    /// When it was taken in.
    pub time: Time,
    /// The protocols that it called for, once it has moved the vector.
    pub protocols: Option<Vec<String>>,
    /// How often a device has passed it on unanswered.
    pub attempts: u32,
    /// Whether every device that answers has tried in vain.
    pub is_stalled: bool,
    /// Whether it stalled through a fault of its own, so that the sender's later messages may pass it.
    pub is_passed: bool,
    /// What last went wrong.
    pub trouble: Option<String>,
    /// Its answers, with where and when each was recorded. Devices that were apart may each give one.
    pub answers: Vec<(DeviceId, Time, Response)>,
    /// The parts that need no more sending.
    pub sent: BTreeSet<Part>,
    /// Whether the peer has confirmed that it arrived.
    pub is_acknowledged: bool,
}

impl Message {
    /// Whether it waits for one of the household's models.
    pub fn is_pending(&self) -> bool {
        !self.post.is_outgoing && self.post.stop.is_none() && self.answers.is_empty()
    }

    /// Whether it or an answer is kept to the household's own models.
    pub fn is_local_only(&self) -> bool {
        self.post.is_local_only || self.answers.iter().any(|(.., answer)| answer.is_local_only)
    }

    /// How far the message has got.
    pub fn status(&self) -> Status {
        match self.post.stop {
            _ if !self.answers.is_empty() => Status::Answered,
            Some(Stop::Tripped | Stop::Paused) => Status::Paused,
            Some(Stop::Automatic) => Status::Kept,
            Some(Stop::Dropped) => Status::Dropped,
            None if !self.post.is_outgoing => Status::Pending,
            None if self.is_acknowledged => Status::Received,
            None if self.sent.contains(&Part::Text) => Status::Sent,
            None => Status::Unsent,
        }
    }

    /// The part that has to go to the peer next, if any.
    pub fn due(&self) -> Option<Part> {
        let if_unsent = |part: Part| (!self.sent.contains(&part)).then_some(part);
        let sort = self.post.peer.sort;
        // The household's own owner and agents read the log, so nothing is sent to them.
        if matches!(sort, Sort::Owner | Sort::Agent) {
            return None;
        }
        match self.post.stop {
            Some(Stop::Tripped) => return if_unsent(Part::Pause),
            Some(_) => return None,
            None => {}
        }
        if self.post.is_outgoing {
            return if_unsent(Part::Text);
        }
        let expects_ack = matches!(sort, Sort::Contact | Sort::File);
        if expects_ack && !self.sent.contains(&Part::Ack) {
            Some(Part::Ack)
        } else if !self.answers.is_empty() {
            if_unsent(Part::Answer)
        } else if self.is_stalled {
            if_unsent(Part::Delay)
        } else {
            None
        }
    }

    /// The text of `part`. A notice gives no reason, since that would describe the household.
    pub fn words(&self, part: Part) -> &str {
        match part {
            Part::Text => &self.post.text,
            Part::Ack => "Received.",
            Part::Delay => {
                "Notice: no model can answer now. Your message is kept, and is answered once one can."
            }
            Part::Pause => {
                "Notice: this has gone back and forth many times, so answers are paused. Send that again in an hour."
            }
            Part::Answer => self.answers.first().map_or("", |(.., answer)| &answer.text),
        }
    }
}
