//! Preparing an exchange, and recording it in its conversation.

use meshnode_error::Result;
use meshnode_identity::persona::Persona;
use meshnode_inference::{Privacy, Tier, consensus};
use meshnode_memory::Lens;
use meshnode_proto::{EntityId, EventId, cbor};
use meshnode_session::{AccessError, Session, names};

use super::{REMEMBERED, TurnError};
use crate::{Conversation, Exchange, masking::mask};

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

/// Whether the conversation called `name` stays local, having first made it so if `privacy` or the agent asks for that.
pub fn stays_local(session: &mut Session, name: Option<&str>, privacy: Privacy) -> Result<bool> {
    let name = conversation_name(name)?;
    let (lens, tier, is_marked) = session.as_agent(|view, lens| {
        Ok((
            lens.clone(),
            Persona::of(view, lens.agent)?.profile.tier,
            Conversation::within(lens, name.as_deref()).stays_local(view)?,
        ))
    })?;
    let is_asked = privacy > Privacy::Open || tier == Some(Tier::Local);
    if is_asked && !is_marked && name.is_some() {
        session
            .write(|writer| Ok(Conversation::within(&lens, name.as_deref()).keep_local(writer)?))?;
    }
    Ok(is_asked || is_marked)
}

/// `text` as it is sent and kept, and whether a credential in it was masked.
pub(crate) fn cleaned(
    mut text: String,
    unmasked: bool,
    session: &Session,
) -> Result<(String, bool)> {
    if unmasked && !session.caller().is_owner() {
        return Err(AccessError::OwnerOnly.into());
    } else if text.len() > consensus::MAX_BYTES {
        return Err(TurnError::TextTooLong.into());
    }
    let masked = !unmasked && mask(&mut text);
    Ok((text, masked))
}

/// An exchange of the agent of `lens` that stands alone, and has no answer yet.
pub(super) fn begun(lens: &Lens, message: String) -> Exchange {
    let (conversation, turn, answers, tools, verdict, is_local_only, sources, time) =
        Default::default();
    let (agent, context, device) =
        (lens.agent, lens.context.clone(), meshnode_proto::PublicKey([0; 32]));
    Exchange {
        agent,
        conversation,
        context,
        turn,
        message,
        answers,
        tools,
        verdict,
        is_local_only,
        sources,
        device,
        time,
    }
}

/// Gives `exchange` its turn, device and time, and commits it.
pub(super) fn record(session: &mut Session, mut exchange: Exchange) -> Result<Recorded> {
    if cbor::encode(&exchange).len() > Exchange::MAX_BYTES - 1024 {
        return Err(TurnError::ExchangeTooLong.into());
    }
    session.write(|writer| {
        let (name, context) = (exchange.conversation.clone(), exchange.context.clone());
        exchange.turn = Conversation {
            agent: exchange.agent,
            name: name.as_deref(),
            context: context.as_deref(),
        }
        .next_turn(writer)?;
        (exchange.device, exchange.time) = (writer.device, writer.now());
        let (id, remembered) =
            (writer.new_id(), name.map_or(0, |_| REMEMBERED.min(exchange.turn as usize + 1)));
        let event = writer.commit(id, &exchange)?;
        Ok(Recorded { id, event, exchange, remembered })
    })
}
