//! The changes to a message.

use std::collections::BTreeSet;

use meshnode_proto::{AnyRule, Dice, EntityId, Header, Rule, cbor};
use serde::{Deserialize, Serialize};

use super::{MAX_ID_BYTES, MAX_TEXT_BYTES, Message, Part, Peer, Post, Response, Sort, Stop};

const MAX_ANSWERS: usize = 8;
/// A peer's name may join three ids: `CHANNEL/USER/CHAT`.
const MAX_PEER_BYTES: usize = 3 * MAX_ID_BYTES;
const MAX_RESPONSE_BYTES: usize = 2 * MAX_TEXT_BYTES;
const MAX_PROGRESS_BYTES: usize = 4 * MAX_TROUBLE_BYTES;
/// The longest account of what went wrong.
pub const MAX_TROUBLE_BYTES: usize = 1000;

pub(super) fn all() -> Vec<AnyRule> {
    vec![AnyRule::of::<Post>(), AnyRule::of::<Response>(), AnyRule::of::<Progress>()]
}

impl Rule for Post {
    type State = Message;
    const NAME: &'static str = "message.post";

    /// Several devices may take in one file. The first counts.
    fn apply(self, state: Option<Message>, header: &Header) -> Option<Message> {
        let mut ids = self.foreign_id.iter().chain(&self.thread);
        let fits = self.text.len() <= MAX_TEXT_BYTES
            && self.peer.name.len() <= MAX_PEER_BYTES
            && ids.all(|id| id.len() <= MAX_ID_BYTES);
        if state.is_some() || !fits {
            return None;
        }
        Some(Message {
            post: self,
            device: header.author,
            time: header.time,
            protocols: None,
            attempts: 0,
            is_stalled: false,
            is_passed: false,
            trouble: None,
            answers: Vec::new(),
            sent: BTreeSet::new(),
            is_acknowledged: false,
        })
    }

    fn example(_: Option<&Message>, dice: &mut Dice) -> Self {
        let sort = [Sort::Owner, Sort::Contact, Sort::Public][dice.roll(3) as usize];
        Self {
            agent: EntityId::PLACEHOLDER,
            peer: Peer::new(sort, &dice.word()),
            is_outgoing: dice.flip(),
            foreign_id: dice.flip().then(|| dice.word().repeat(dice.roll(50) as usize)),
            thread: None,
            text: dice.word(),
            is_local_only: dice.flip(),
            turn: dice.roll(3),
            stop: dice.flip().then_some(Stop::Tripped),
        }
    }
}

impl Rule for Response {
    type State = Message;
    const NAME: &'static str = "message.answer";

    fn apply(self, state: Option<Message>, header: &Header) -> Option<Message> {
        let mut message = state?;
        let is_new = message.answers.iter().all(|(.., other)| *other != self);
        let fits =
            cbor::encode(&self).len() <= MAX_RESPONSE_BYTES && message.answers.len() < MAX_ANSWERS;
        if !is_new || !fits {
            return None;
        }
        message.answers.push((header.author, header.time, self));
        message.trouble = None;
        Some(message)
    }

    fn example(_: Option<&Message>, dice: &mut Dice) -> Self {
        Self { text: dice.word(), is_local_only: dice.flip(), ..Self::default() }
    }
}

/// Any other step on a message's way.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Progress {
    /// The message has moved the identity vector, and called for these protocols.
    Begun(Vec<String>),
    /// A device could not answer. The fields are:
    ///
    /// 1. the reason;
    /// 2. whether that device was the last to try;
    /// 3. whether the fault lies in the message itself.
    Failed(String, bool, bool),
    /// A part has been sent. With a reason, it never can be.
    Sent(Part, Option<String>),
    /// The peer has the message, and may have said why no answer comes.
    Acknowledged(Option<String>),
    /// The owner wants it answered, now.
    Retried,
    /// The owner wants nothing more done with it.
    Dropped,
}

impl Rule for Progress {
    type State = Message;
    const NAME: &'static str = "message.progress";

    fn apply(self, state: Option<Message>, _: &Header) -> Option<Message> {
        let mut message = state?;
        if cbor::encode(&self).len() > MAX_PROGRESS_BYTES {
            return None;
        }
        match self {
            Self::Begun(protocols) => {
                message.protocols.get_or_insert(protocols);
            }
            Self::Failed(why, is_last_device, is_own_fault) => {
                if !message.is_pending() {
                    return None;
                }
                message.attempts = message.attempts.saturating_add(1);
                message.trouble = Some(why);
                message.is_stalled |= is_last_device;
                message.is_passed |= is_last_device && is_own_fault;
            }
            Self::Sent(part, why) => {
                message.sent.insert(part);
                if why.is_some() {
                    message.trouble = why;
                }
            }
            Self::Acknowledged(notice) => {
                message.is_acknowledged = true;
                if notice.is_some() && message.answers.is_empty() {
                    message.trouble = notice;
                }
            }
            Self::Retried => {
                message.post.stop = None;
                message.is_stalled = false;
                message.attempts = 0;
            }
            Self::Dropped => message.post.stop = Some(Stop::Dropped),
        }
        Some(message)
    }

    fn example(_: Option<&Message>, dice: &mut Dice) -> Self {
        match dice.roll(6) {
            0 => Self::Begun(vec![dice.word()]),
            1 => Self::Failed(dice.word(), dice.flip(), dice.flip()),
            2 => Self::Sent(
                [Part::Text, Part::Ack][dice.roll(2) as usize],
                dice.flip().then(|| dice.word()),
            ),
            3 => Self::Acknowledged(dice.flip().then(|| dice.word())),
            4 => Self::Retried,
            _ => Self::Dropped,
        }
    }
}
