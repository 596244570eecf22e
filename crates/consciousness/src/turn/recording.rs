//! Preparing an exchange, and recording it in its conversation.

use meshnode_error::Result;
use meshnode_identity::persona::Persona;
use meshnode_inference::{Privacy, Tier, consensus};
use meshnode_memory::Lens;
use meshnode_proto::{EntityId, EventId, PublicKey, Time, cbor};
use meshnode_session::{Session, names};

use super::{REMEMBERED, TurnError};
use crate::{Conversation, Exchange, masking::mask};

/// Room that is left in an event for what is filled in after its length is checked.
const SPARE_BYTES: usize = 1024;

/// An exchange that has just been recorded.
pub struct Recorded {
    /// Its id.
    pub id: EntityId,
    /// The event that records it.
    pub event: EventId,
    /// The exchange.
    pub exchange: Exchange,
    /// How many exchanges the next prompt of its conversation has at most.
    pub remembered: usize,
}

/// A conversation's name as it is kept.
pub fn conversation_name(name: Option<&str>) -> Result<Option<String>> {
    name.map(|name| names::checked(&name.to_lowercase())).transpose()
}

/// Whether the conversation called `name` stays local.
///
/// It is first marked as local, if `privacy` or the agent's profile asks for that.
pub fn stays_local(session: &mut Session, name: Option<&str>, privacy: Privacy) -> Result<bool> {
    let name = conversation_name(name)?;
    let (lens, usual_tier, is_marked) = session.read_as_agent(|view, lens| {
        let usual_tier = Persona::of(view, lens.agent)?.profile.tier;
        let is_marked = Conversation::within(lens, name.as_deref()).stays_local(view)?;
        Ok((lens.clone(), usual_tier, is_marked))
    })?;
    let is_asked = privacy > Privacy::Open || usual_tier == Some(Tier::Local);
    // An exchange that stands alone has no conversation to mark.
    if is_asked && !is_marked && name.is_some() {
        let conversation = Conversation::within(&lens, name.as_deref());
        session.write(|writer| Ok(conversation.keep_local(writer)?))?;
    }
    Ok(is_asked || is_marked)
}

/// A message or an answer, as it is sent and kept.
pub(crate) struct Cleaned {
    pub text: String,
    /// Whether a credential in it was masked.
    pub was_masked: bool,
}

/// Whether what looks like a credential is masked.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Masking {
    On,
    Off,
}

/// Checks the length of `text`, and masks its credentials.
pub(crate) fn cleaned(mut text: String, masking: Masking) -> Result<Cleaned> {
    if text.len() > consensus::MAX_BYTES {
        return Err(TurnError::TextTooLong.into());
    }
    let was_masked = masking == Masking::On && mask(&mut text);
    Ok(Cleaned { text, was_masked })
}

/// An exchange of the agent of `lens` that stands alone, and has no answer yet.
pub(super) fn new_exchange(lens: &Lens, message: String) -> Exchange {
    Exchange {
        agent: lens.agent,
        conversation: None,
        context: lens.context.clone(),
        message,
        answers: Vec::new(),
        tools: Vec::new(),
        verdict: None,
        is_local_only: false,
        sources: Vec::new(),
        // `record` fills these three in.
        turn: 0,
        device: PublicKey([0; 32]),
        time: Time::default(),
    }
}

/// Gives `exchange` its turn, device and time, and commits it.
pub(super) fn record(session: &mut Session, mut exchange: Exchange) -> Result<Recorded> {
    if cbor::encode(&exchange).len() > Exchange::MAX_BYTES - SPARE_BYTES {
        return Err(TurnError::ExchangeTooLong.into());
    }
    session.write(|writer| {
        let conversation = Conversation {
            agent: exchange.agent,
            name: exchange.conversation.as_deref(),
            context: exchange.context.as_deref(),
        };
        exchange.turn = conversation.next_turn(writer)?;
        exchange.device = writer.device;
        exchange.time = writer.now();
        let id = writer.new_id();
        let event = writer.commit(id, &exchange)?;
        let remembered = match exchange.conversation {
            Some(_) => REMEMBERED.min(exchange.turn as usize + 1),
            None => 0,
        };
        Ok(Recorded { id, event, exchange, remembered })
    })
}
