//! Getting a message, its answer or a notice to its peer. Each goes at least once.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use meshnode_consciousness::message::{
    Correspondent, Message, Part, Sort, Way,
    envelope::{Envelope, SUFFIX},
    rules::Progress,
};
use meshnode_error::{Noun, Result};
use meshnode_identity::{Agent, Contact, key::Keyring};
use meshnode_memory::local_only;
use meshnode_mesh::net;
use meshnode_proto::{EntityId, Salt};
use meshnode_session::{Authority, Session};
use meshnode_store::{DeviceKey, Error as StoreError, View, write_atomically};

use super::{Mailbox, trouble};
use crate::{
    Legacy, live,
    ops::{Encrypt, ReadyKey},
};

/// How this device reaches a message's peer.
#[derive(Clone, PartialEq)]
pub enum Road {
    /// With envelopes, which are sealed for a contact.
    Post(Way),
    /// Through the channel of this name.
    Channel(String),
}

pub fn road_for(view: &View, mailbox: &Mailbox, message: &Message) -> Result<Option<Road>> {
    let (peer, is_own) = (&message.post.peer, message.device == view.device);
    Ok(match (peer.sort, Correspondent::of(view, peer)?) {
        (_, Some(Correspondent { way: Some(way), .. })) => Some(Road::Post(way)),
        // A sender looks for its answer beside where it left its message.
        (Sort::File, allowed) if is_own || allowed.is_some() && !mailbox.is_private => {
            Some(Road::Post(Way::Folder(mailbox.outbox())))
        }
        _ => peer.channel().filter(|_| is_own).map(|name| Road::Channel(name.to_owned())),
    })
}

/// The envelope for a contact, and its file's name. Only the recipient's fingerprint can be read of it.
fn sealed(
    session: &mut Session,
    (id, message): (EntityId, &Message),
    part: Part,
) -> Result<(Envelope, String)> {
    session.call(ReadyKey { secret: true })?;
    let peer = &message.post.peer;
    let (own, (_, contact)) = session.read(|view| {
        let own = Keyring::of(view, message.post.agent)?.current()?.key.public.fingerprint.clone();
        Ok((
            own,
            Noun::new("contact").added_by("contact add").find(
                &peer.name,
                Contact::all(view)?,
                |(_, it)| &it.name,
            )?,
        ))
    })?;
    let (theirs, _) = contact.pgp.ok_or(meshnode_identity::Error::CannotEncrypt(contact.name))?;
    let data = Envelope::of((id, message), part, [own, theirs.clone()]).to_bytes();
    let content =
        session.call(Encrypt { data, to: vec![peer.to_string()], keys: Vec::new() })?.message;
    let name = format!("{theirs}.{}", Salt::random(&mut session.ambient.rng));
    Ok((Envelope::sealed(content, theirs), name))
}

fn write_into(folder: &Path, name: &str, envelope: &Envelope) -> Result<()> {
    let file = folder.join(format!("{name}{SUFFIX}"));
    write_atomically(&file, &envelope.to_bytes())?;
    // Whoever may read the folder may read this.
    let mode = fs::metadata(folder).map_err(StoreError::at(folder))?.permissions().mode();
    let _ = fs::set_permissions(&file, fs::Permissions::from_mode(mode & 0o644));
    Ok(())
}

fn post(
    session: &mut Session,
    (id, message): (EntityId, &Message),
    part: Part,
    way: &Way,
) -> Result<()> {
    let (envelope, name) = match message.post.peer.sort {
        Sort::Contact => session.as_if(message.post.agent, Authority::Owner, None, |session| {
            sealed(session, (id, message), part)
        })?,
        _ => {
            let agent = session
                .read(|view| Ok(view.state::<Agent>(message.post.agent)?))?
                .map(|it| it.name);
            let envelope = Envelope::of(
                (id, message),
                part,
                [agent.unwrap_or_default(), message.post.peer.name.clone()],
            );
            let name = envelope.envelope_id.clone().unwrap_or_default();
            (envelope, name)
        }
    };
    match way {
        Way::Folder(folder) => {
            if *folder == Mailbox::of(session)?.outbox() && !folder.exists() {
                fs::create_dir(folder).map_err(StoreError::at(folder))?;
            }
            write_into(folder, &name, &envelope)
        }
        Way::Address(address) => {
            let (to, key) = (
                address
                    .parse()
                    .map_err(|why: net::BadAddress| Legacy::BadInput(why.to_string()))?,
                DeviceKey::generate(&mut session.ambient.rng),
            );
            let is_taken = live::runtime()?.block_on(net::post(&key, to, &envelope.to_bytes()))?;
            let why = "did not take it; its household may lack this agent's latest card, or have its loop off";
            Ok(is_taken.then_some(()).ok_or_else(|| Legacy::Daemon(format!("{address} {why}")))?)
        }
    }
}

/// Sends `part` by `road`, and records that, or else why not. A channel's goes by `send`, which gives the reason if it never can.
pub fn carry(
    session: &mut Session,
    (id, message): (EntityId, &Message),
    (part, road): (Part, &Road),
    send: impl FnOnce(&mut Session, &str) -> Result<Option<String>>,
) -> Result<()> {
    let has_turned_local = part == Part::Answer
        && !message.is_local_only()
        && session.read(|view| Ok(local_only::applies_to(view, id)?))?;
    let sent = match road {
        _ if has_turned_local => Ok(Some("its answer drew on what is now local-only".to_owned())),
        Road::Post(way) => post(session, (id, message), part, way).map(|()| None),
        Road::Channel(name) => send(session, name),
    };
    session.write(|writer| {
        match &sent {
            Err(why) => writer.note_trouble(id, &trouble(&why.to_string()))?,
            Ok(never) => {
                writer.clear_trouble(id)?;
                if writer.state::<Message>(id)?.is_some_and(|it| !it.sent.contains(&part)) {
                    writer.commit(id, &Progress::Sent(part, never.as_deref().map(trouble)))?;
                }
            }
        }
        Ok(())
    })?;
    sent.map(drop)
}
