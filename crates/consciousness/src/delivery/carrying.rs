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
    let peer = &message.post.peer;
    let came_here = message.device == view.device;
    Ok(match (peer.sort, Correspondent::of(view, peer)?) {
        (_, Some(Correspondent { way: Some(way), .. })) => Some(Transport::Post(way)),
        // A sender looks for its answer beside where it left its message.
        (Sort::File, allowed) if came_here || (allowed.is_some() && !mailbox.is_private) => {
            Some(Transport::Post(Destination::Folder(mailbox.outbox())))
        }
        _ => peer.channel().filter(|_| came_here).map(|name| Transport::Channel(name.to_owned())),
    })
}

/// One part of a message, on its way to the peer.
#[derive(Clone, Copy)]
pub(super) struct Parcel<'a> {
    /// The message's id.
    pub id: EntityId,
    pub message: &'a Message,
    pub part: Part,
}

/// How a try at sending ended, if no other is needed.
pub(super) enum Carried {
    Sent,
    /// It can never be sent, for this reason.
    Never(String),
}

/// An envelope, and the name for its file.
struct Letter {
    envelope: Envelope,
    file_stem: String,
}

impl Parcel<'_> {
    /// Sends the part by `transport`, and records that, or else why it failed.
    ///
    /// For a channel, `say` does the sending. It is given the channel's name.
    pub fn carry(
        self,
        session: &mut Session,
        host: &dyn Host,
        transport: &Transport,
        say: impl FnOnce(&mut Session, &str) -> Result<Carried>,
    ) -> Result<()> {
        let Self { id, message, part } = self;
        let has_turned_local = part == Part::Answer
            && !message.is_local_only()
            && session.read(|view| Ok(local_only::applies_to(view, id)?))?;
        let carried = match transport {
            _ if has_turned_local => {
                Ok(Carried::Never("its answer drew on what is now local-only".to_owned()))
            }
            Transport::Post(way) => self.post(session, host, way).map(|()| Carried::Sent),
            Transport::Channel(name) => say(session, name),
        };
        let why_never = match carried {
            Ok(Carried::Sent) => None,
            Ok(Carried::Never(why)) => Some(trouble(&why)),
            Err(why) => {
                session.write(|writer| Ok(writer.note_trouble(id, &trouble(&why.to_string()))?))?;
                return Err(why);
            }
        };
        session.write(|writer| {
            writer.clear_trouble(id)?;
            // Another device may have sent it meanwhile.
            if writer.state::<Message>(id)?.is_some_and(|current| !current.sent.contains(&part)) {
                writer.commit(id, &Progress::Sent(part, why_never))?;
            }
            Ok(())
        })
    }

    /// Puts the part in an envelope, and sends that to a folder or an address.
    fn post(self, session: &mut Session, host: &dyn Host, way: &Destination) -> Result<()> {
        let post = &self.message.post;
        let letter = if post.peer.sort == Sort::Contact {
            session.acting_as_agent(post.agent, Authority::Owner, None, |session| {
                self.sealed_letter(session, host)
            })?
        } else {
            self.plain_letter(session)?
        };
        match way {
            Destination::Folder(folder) => write_into(session, folder, &letter),
            Destination::Address(address) => send_to(session, address, &letter.envelope),
        }
    }

    /// The letter for a sender of unsigned files.
    fn plain_letter(self, session: &mut Session) -> Result<Letter> {
        let Self { id, message, part } = self;
        let agent = session.read(|view| Ok(view.state::<Agent>(message.post.agent)?))?;
        let sender = agent.map(|agent| agent.name).unwrap_or_default();
        let envelope = Envelope::of((id, message), part, [sender, message.post.peer.name.clone()]);
        let file_stem = envelope.envelope_id.clone().unwrap_or_default();
        Ok(Letter { envelope, file_stem })
    }

    /// The letter for a contact. Only the recipient's fingerprint can be read of it.
    fn sealed_letter(self, session: &mut Session, host: &dyn Host) -> Result<Letter> {
        let Self { id, message, part } = self;
        let peer = &message.post.peer;
        host.ready_key(session)?;
        let (sender, contact) = session.read(|view| {
            let keys = Keyring::of(view, message.post.agent)?;
            let sender = keys.current()?.key.public.fingerprint.clone();
            let noun = Noun::new("contact").added_by("contact add");
            let (_, contact) =
                noun.find(&peer.name, Contact::all(view)?, |(_, contact)| &contact.name)?;
            Ok((sender, contact))
        })?;
        let (recipient, _) =
            contact.pgp.ok_or(meshnode_identity::Error::CannotEncrypt(contact.name))?;
        let inner = Envelope::of((id, message), part, [sender, recipient.clone()]);
        let content = host.encrypt(session, peer.to_string(), inner.to_bytes())?;
        let file_stem = format!("{recipient}.{}", Salt::random(&mut session.ambient.rng));
        Ok(Letter { envelope: Envelope::sealed(content, recipient), file_stem })
    }
}

fn write_into(session: &mut Session, folder: &Path, letter: &Letter) -> Result<()> {
    // Only the outbox is made here. Any other folder may be on a disk that is not mounted.
    if folder == Mailbox::of(session)?.outbox() && !folder.exists() {
        fs::create_dir(folder).map_err(StoreError::at(folder))?;
    }
    let file = folder.join(format!("{}{SUFFIX}", letter.file_stem));
    write_atomically(&file, &letter.envelope.to_bytes())?;
    // Whoever may read the folder may read this.
    let mode = file::mode(&fs::metadata(folder).map_err(StoreError::at(folder))?);
    let _ = file::set_mode(&file, mode & 0o644);
    Ok(())
}

/// Hands `envelope` to the daemon at `address`.
fn send_to(session: &mut Session, address: &str, envelope: &Envelope) -> Result<()> {
    let to = address.parse().map_err(DeliveryError::BadAddress)?;
    // A throwaway key keeps the other household from learning which device this is.
    let key = DeviceKey::generate(&mut session.ambient.rng);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let is_taken = runtime.block_on(net::post(&key, to, &envelope.to_bytes()))?;
    if !is_taken {
        return Err(DeliveryError::NotTaken(address.to_owned()).into());
    }
    Ok(())
}
