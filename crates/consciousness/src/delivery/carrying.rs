//! Getting a message, its answer or a notice to its peer. Each goes at least once.

use std::{fs, path::Path};

use meshnode_error::{Noun, Result};
use meshnode_identity::{Agent, Contact, key::Keyring};
use meshnode_memory::local_only;
use meshnode_mesh::net;
use meshnode_platform::file;
use meshnode_proto::{EntityId, Salt};
use meshnode_session::{Authority, Session};
use meshnode_store::{DeviceKey, Error as StoreError, View, write_atomically};

use super::{DeliveryError, Mailbox};
use crate::{
    Host,
    message::{
        Correspondent, Destination, Message, Part, Sort,
        envelope::{Envelope, SUFFIX},
        rules::Progress,
        trouble,
    },
};

/// How this device reaches a message's peer.
#[derive(Clone, PartialEq)]
pub enum Transport {
    /// With envelopes, which are sealed for a contact.
    Post(Destination),
    /// Through the channel of this name.
    Channel(String),
}

/// How this device reaches the peer of `message`, if it can.
pub fn transport_for(
    view: &View,
    mailbox: &Mailbox,
    message: &Message,
) -> Result<Option<Transport>> {
    let (peer, is_own) = (&message.post.peer, message.device == view.device);
    Ok(match (peer.sort, Correspondent::of(view, peer)?) {
        (_, Some(Correspondent { way: Some(way), .. })) => Some(Transport::Post(way)),
        // A sender looks for its answer beside where it left its message.
        (Sort::File, allowed) if is_own || allowed.is_some() && !mailbox.is_private => {
            Some(Transport::Post(Destination::Folder(mailbox.outbox())))
        }
        _ => peer.channel().filter(|_| is_own).map(|name| Transport::Channel(name.to_owned())),
    })
}

/// The envelope for a contact, and its file's name. Only the recipient's fingerprint can be read of it.
fn sealed(
    session: &mut Session,
    host: &dyn Host,
    (id, message): (EntityId, &Message),
    part: Part,
) -> Result<(Envelope, String)> {
    host.ready_key(session)?;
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
    let content = host.encrypt(session, peer.to_string(), data)?;
    let name = format!("{theirs}.{}", Salt::random(&mut session.ambient.rng));
    Ok((Envelope::sealed(content, theirs), name))
}

fn write_into(folder: &Path, name: &str, envelope: &Envelope) -> Result<()> {
    let file = folder.join(format!("{name}{SUFFIX}"));
    write_atomically(&file, &envelope.to_bytes())?;
    // Whoever may read the folder may read this.
    let mode = file::mode(&fs::metadata(folder).map_err(StoreError::at(folder))?);
    let _ = file::set_mode(&file, mode & 0o644);
    Ok(())
}

fn post(
    session: &mut Session,
    host: &dyn Host,
    (id, message): (EntityId, &Message),
    part: Part,
    way: &Destination,
) -> Result<()> {
    let (envelope, name) = match message.post.peer.sort {
        Sort::Contact => session.as_if(message.post.agent, Authority::Owner, None, |session| {
            sealed(session, host, (id, message), part)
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
        Destination::Folder(folder) => {
            if *folder == Mailbox::of(session)?.outbox() && !folder.exists() {
                fs::create_dir(folder).map_err(StoreError::at(folder))?;
            }
            write_into(folder, &name, &envelope)
        }
        Destination::Address(address) => {
            let (to, key) = (
                address.parse().map_err(DeliveryError::BadAddress)?,
                DeviceKey::generate(&mut session.ambient.rng),
            );
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let is_taken = runtime.block_on(net::post(&key, to, &envelope.to_bytes()))?;
            if !is_taken {
                return Err(DeliveryError::NotTaken(address.clone()).into());
            }
            Ok(())
        }
    }
}

/// Sends `part` by `transport`, and records that, or else why not. A channel's goes by `send`, which gives the reason if it never can.
pub(super) fn carry(
    session: &mut Session,
    host: &dyn Host,
    (id, message): (EntityId, &Message),
    (part, transport): (Part, &Transport),
    send: impl FnOnce(&mut Session, &str) -> Result<Option<String>>,
) -> Result<()> {
    let has_turned_local = part == Part::Answer
        && !message.is_local_only()
        && session.read(|view| Ok(local_only::applies_to(view, id)?))?;
    let sent = match transport {
        _ if has_turned_local => Ok(Some("its answer drew on what is now local-only".to_owned())),
        Transport::Post(way) => post(session, host, (id, message), part, way).map(|()| None),
        Transport::Channel(name) => send(session, name),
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
