//! Taking in what is said on a channel, and saying things there.

use std::collections::{BTreeMap, VecDeque};

use meshnode_error::Result;
use meshnode_proto::EntityId;
use meshnode_session::Session;
use meshnode_store::View;

use super::{DeliveryError, Taken, receiving::record};
use crate::{
    channel::{
        Adapter, Channel, ChannelEvent, Program, split,
        wire::{Down, Heard},
    },
    masking::secrets_of,
    message::{Lane, MAX_ID_BYTES, Message, Part, Peer, Post, Sort, kept_text},
};

/// Deals with a message on the channel `name`, and gives what its adapter is told.
pub fn take_from_channel(session: &mut Session, name: &str, heard: Heard) -> Result<Down> {
    if [&heard.id, &heard.chat, &heard.user]
        .iter()
        .any(|id| !(1..=MAX_ID_BYTES).contains(&id.len()))
    {
        return Err(DeliveryError::BadId.into());
    }
    let (reply, secret) = session.write(|writer| {
        let (mut channel, id) = (
            Channel::named(writer, name)?,
            writer.keyed_id::<Message>(&(name, &heard.chat, &heard.id, &heard.text)),
        );
        if channel.guard.is_repeat(&heard) || writer.entity(id)?.is_some() {
            return Ok((None, false));
        }
        let mut it = channel.guard.admit(&heard, writer.now());
        let peer = match it.deed {
            ChannelEvent::OwnerMessage => Some(Peer::new(Sort::Login, name)),
            // What a user said in private is no part of a group's conversation. Ids keep their letter case.
            ChannelEvent::PublicMessage if heard.chat == heard.user => {
                Some(Peer { sort: Sort::Public, name: format!("{name}/{}", heard.user) })
            }
            ChannelEvent::PublicMessage => Some(Peer {
                sort: Sort::Public,
                name: format!("{name}/{}/{}", heard.user, heard.chat),
            }),
            _ => None,
        };
        if let Some(lane) = peer.map(|peer| Lane { agent: channel.agent, peer }) {
            let post = |view: &View, now| {
                Ok(Post {
                    thread: Some(heard.chat.clone()),
                    ..lane.post(view, kept_text(heard.text.clone()), false, now)?
                })
            };
            if record(writer, id, post)? == Taken::NotYet {
                (it.deed, it.reply) = (
                    ChannelEvent::Refused,
                    Some("Too many of your messages are waiting. Send this one later."),
                );
            }
        }
        channel.note(
            writer,
            it.deed,
            Some(&heard.user),
            (it.deed <= ChannelEvent::PublicMessage).then_some(id),
        )?;
        Ok((it.reply.map(str::to_owned), it.is_secret))
    })?;
    Ok(Down::Received { id: heard.id, chat: heard.chat, reply, secret })
}

/// Sends `part`, or what is `left` of it, on the channel `name`, and gives the reason if that can never be done.
pub(super) fn say(
    session: &mut Session,
    name: &str,
    adapter: Option<&Adapter>,
    (id, message, part): (EntityId, &Message, Part),
    left: &mut VecDeque<String>,
) -> Result<Option<String>> {
    let Some(channel) = session.read(|view| Ok(Channel::of(view, name)?))? else {
        return Ok(Some("its channel was removed".to_owned()));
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
                Ok(Some(why))
            } else {
                Err(DeliveryError::Adapter(why).into())
            };
        }
        left.pop_front();
    }
    session.write(|writer| {
        Ok(Channel::named(writer, name)?.note(writer, ChannelEvent::Sent, None, Some(id))?)
    })?;
    Ok(None)
}

/// Starts the adapter `program`, with the secrets that it is to have.
pub fn start_adapter(session: &mut Session, program: &Program) -> Result<Adapter> {
    let secrets = match program {
        Program::Other { secrets, .. } => secrets_of(session, secrets)?,
        Program::Telegram(_) => BTreeMap::new(),
    };
    Ok(Adapter::start(program, &secrets).map_err(DeliveryError::AdapterNotStarted)?)
}
