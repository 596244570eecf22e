//! The changes to a message.

use std::collections::BTreeSet;

use meshnode_proto::{EntityId, Header, cbor};
use meshnode_store::{AnyRule, Dice, Rule};
use serde::{Deserialize, Serialize};

use super::{MAX_ID_BYTES, MAX_TEXT_BYTES, Message, Part, Peer, Post, Response, Sort, Stop};

const MAX_ANSWERS: usize = 8;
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
            && self.peer.name.len() <= 3 * MAX_ID_BYTES
            && ids.all(|id| id.len() <= MAX_ID_BYTES);
        (state.is_none() && fits).then_some(Message {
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
            agent: EntityId([0; 16]),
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
            cbor::encode(&self).len() <= 2 * MAX_TEXT_BYTES && message.answers.len() < MAX_ANSWERS;
        message.answers.push((header.author, header.time, self));
        (is_new && fits).then_some(Message { trouble: None, ..message })
    }

    fn example(_: Option<&Message>, dice: &mut Dice) -> Self {
        Self { text: dice.word(), is_local_only: dice.flip(), ..Self::default() }
    }
}

/// Any other step on a message's way.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Progress {
    /// It has moved the vector, and called for these protocols.
    Begun(Vec<String>),
    /// A device had no answer for this reason, whether it was the last to try, and whether the reason is the message's own.
    Failed(String, bool, bool),
    /// A part has gone, or never can for this reason.
    Sent(Part, Option<String>),
    /// Its peer has it, and perhaps says why no answer comes.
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
        let mut it = state.filter(|_| cbor::encode(&self).len() <= 4 * MAX_TROUBLE_BYTES)?;
        match self {
            Self::Begun(protocols) => it.protocols = it.protocols.or(Some(protocols)),
            Self::Failed(why, is_last, is_own) if it.is_pending() => {
                (it.attempts, it.trouble) = (it.attempts.saturating_add(1), Some(why));
                (it.is_stalled, it.is_passed) =
                    (it.is_stalled || is_last, it.is_passed || is_last && is_own);
            }
            Self::Failed(..) => return None,
            Self::Sent(part, why) => {
                it.sent.insert(part);
                it.trouble = why.or(it.trouble);
            }
            Self::Acknowledged(notice) => {
                it.is_acknowledged = true;
                it.trouble = notice.filter(|_| it.answers.is_empty()).or(it.trouble);
            }
            Self::Retried => (it.post.stop, it.is_stalled, it.attempts) = (None, false, 0),
            Self::Dropped => it.post.stop = Some(Stop::Dropped),
        }
        Some(it)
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
