//! Taking in what is said on a channel, and saying things there.

use std::collections::{BTreeMap, VecDeque};

use meshnode_error::Result;
use meshnode_session::Session;
use meshnode_store::{View, Writer};

use super::{
    DeliveryError, Taken,
    carrying::{Carried, Parcel},
    receiving::record,
};
use crate::{
    channel::{
        Adapter, Admission, Channel, ChannelEvent, Program, split,
        wire::{Down, Heard},
    },
    masking::secrets_of,
    message::{Lane, MAX_ID_BYTES, Message, Peer, Post, Sort, kept_text},
};

/// Deals with a message on the channel `name`, and gives what its adapter is told.
pub fn take_from_channel(session: &mut Session, name: &str, heard: Heard) -> Result<Down> {
    let ids = [&heard.id, &heard.chat, &heard.user];
    if ids.iter().any(|id| !(1..=MAX_ID_BYTES).contains(&id.len())) {
        return Err(DeliveryError::BadId.into());
    }
    let admission = session.write(|writer| admit(writer, name, &heard))?;
    Ok(Down::Received {
        id: heard.id,
        chat: heard.chat,
        reply: admission.and_then(|admission| admission.reply).map(str::to_owned),
        secret: admission.is_some_and(|admission| admission.is_secret),
    })
}

/// Has the channel's guard decide on `heard`, and records it if it is let in. A repeat gives `None`.
fn admit(writer: &mut Writer, name: &str, heard: &Heard) -> Result<Option<Admission>> {
    let mut channel = Channel::named(writer, name)?;
    let id = writer.keyed_id::<Message>(&(name, &heard.chat, &heard.id, &heard.text));
    if channel.guard.is_repeat(heard) || writer.entity(id)?.is_some() {
        return Ok(None);
    }
    let mut admission = channel.guard.admit(heard, writer.now());
    let mut recorded = None;
    if let Some(peer) = peer_of(name, heard, admission.deed) {
        let lane = Lane { agent: channel.agent, peer };
        let post = |view: &View, now| {
            let post = lane.post(view, kept_text(heard.text.clone()), false, now)?;
            Ok(Post { thread: Some(heard.chat.clone()), ..post })
        };
        match record(writer, id, post)? {
            Taken::Yes => recorded = Some(id),
            Taken::NotYet => {
                admission.deed = ChannelEvent::Refused;
                admission.reply =
                    Some("Too many of your messages are waiting. Send this one later.");
            }
        }
    }
    channel.note(writer, admission.deed, Some(&heard.user), recorded)?;
    Ok(Some(admission))
}

/// Who `heard` is from on the channel `name`, if it counts as a message for the agent.
fn peer_of(name: &str, heard: &Heard, counts_as: ChannelEvent) -> Option<Peer> {
    let Heard { user, chat, .. } = heard;
    match counts_as {
        ChannelEvent::OwnerMessage => Some(Peer::new(Sort::Login, name)),
        ChannelEvent::PublicMessage => {
            // What a user said in private is no part of a group's conversation.
            let name = if chat == user {
                format!("{name}/{user}")
            } else {
                format!("{name}/{user}/{chat}")
            };
            // `Peer::new` would lose the letter case of the ids.
            Some(Peer { sort: Sort::Public, name })
        }
        _ => None,
    }
}

/// Sends a part of a message on the channel `name`, in pieces that the service takes.
///
/// `left` holds the pieces that an earlier try did not get to, and is left with those of this one.
pub(super) fn say(
    session: &mut Session,
    name: &str,
    adapter: Option<&Adapter>,
    parcel: Parcel,
    left: &mut VecDeque<String>,
) -> Result<Carried> {
    let Parcel { id, message, part } = parcel;
    let Some(channel) = session.read(|view| Ok(Channel::of(view, name)?))? else {
        return Ok(Carried::Never("its channel was removed".to_owned()));
    };
    let adapter = adapter.ok_or_else(|| DeliveryError::ChannelDown(name.to_owned()))?;
    if left.is_empty() {
        left.extend(split(message.words(part), channel.limit).into_iter().map(str::to_owned));
    }
    while let Some(piece) = left.front() {
        let receipt = adapter.send(message.post.thread.as_deref().unwrap_or_default(), piece);
        if let Some(why) = receipt.error {
            let why = session.read(|view| Ok(meshnode_jobs::secrets::masked(view, why)?))?;
            return if receipt.permanent {
                Ok(Carried::Never(why))
            } else {
                Err(DeliveryError::Adapter(why).into())
            };
        }
        left.pop_front();
    }
    session.write(|writer| {
        Ok(Channel::named(writer, name)?.note(writer, ChannelEvent::Sent, None, Some(id))?)
    })?;
    Ok(Carried::Sent)
}

/// Starts the adapter `program`, with the secrets that it is to have.
pub fn start_adapter(session: &mut Session, program: &Program) -> Result<Adapter> {
    let secrets = match program {
        Program::Other { secrets, .. } => secrets_of(session, secrets)?,
        Program::Telegram(_) => BTreeMap::new(),
    };
    Ok(Adapter::start(program, &secrets).map_err(DeliveryError::AdapterNotStarted)?)
}
