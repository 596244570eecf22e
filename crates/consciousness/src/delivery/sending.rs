//! Writing to an agent or a contact.

use meshnode_error::{Noun, Result, UnknownName};
use meshnode_identity::{Agent, Contact, Error as IdentityError};
use meshnode_memory::Lens;
use meshnode_proto::EntityId;
use meshnode_session::Session;
use meshnode_store::{View, Writer};

use super::{DeliveryError, Mailbox, Taken, carrying::carry, receiving::record, transport_for};
use crate::{
    Host,
    message::{Correspondent, Lane, Message, Peer, Post, Roster, Sort, kept_text},
};

/// A message that the owner or an agent has written.
pub struct Outgoing<'a> {
    /// The name of an agent or a contact.
    pub to: &'a str,
    /// The message.
    pub text: String,
    /// Whether only the household's own models may have it.
    pub is_local_only: bool,
    /// Whether the owner wrote it, and not an agent.
    pub is_from_owner: bool,
}

impl Outgoing<'_> {
    /// Puts the message in the log, and gives its id. `lens` is its writer's.
    pub fn record(self, writer: &mut Writer, lens: &Lens) -> Result<EntityId> {
        let (lane, id) = (lane_to(writer, lens, self.is_from_owner, self.to)?, writer.new_id());
        let is_outgoing = lane.peer.sort == Sort::Contact;
        if is_outgoing && self.is_local_only {
            return Err(DeliveryError::LocalOnlyToContact.into());
        } else if is_outgoing && Correspondent::of(writer, &lane.peer)?.is_none() {
            return Err(DeliveryError::NoWay(lane.peer.name).into());
        }
        let post = |view: &View, now| {
            let post = lane.post(view, kept_text(self.text), false, now)?;
            Ok(match is_outgoing {
                true => Post { is_outgoing, is_local_only: false, stop: None, ..post },
                false => Post { is_local_only: self.is_local_only || post.is_local_only, ..post },
            })
        };
        (record(writer, id, post)? == Taken::Yes).then_some(id).ok_or(DeliveryError::Crowded.into())
    }
}

/// The lane for what the caller of `lens` writes to `wish`.
fn lane_to(view: &View, lens: &Lens, is_owner: bool, wish: &str) -> Result<Lane> {
    let sender = if is_owner {
        Peer::new(Sort::Owner, "")
    } else {
        Peer::new(Sort::Agent, &lens.agent_name)
    };
    let agents = Agent::all(view)?.into_iter().filter(|(id, _)| is_owner || *id != lens.agent);
    let agents = agents.map(|(agent, it)| {
        (Peer::new(Sort::Agent, &it.name), Lane { agent, peer: sender.clone() }, true)
    });
    let contacts = Contact::all(view)?.into_iter().map(|(_, it)| {
        let peer = Peer::new(Sort::Contact, &it.name);
        (peer.clone(), Lane { agent: lens.agent, peer }, it.pgp.is_some())
    });
    let (all, typed) = (Vec::from_iter(agents.chain(contacts)), wish.trim().to_lowercase());
    match &Vec::from_iter(all.iter().filter(|(it, ..)| it.name == typed || it.to_string() == typed))
        [..]
    {
        [(_, lane, true)] => Ok(lane.clone()),
        [(it, ..)] => Err(IdentityError::CannotEncrypt(it.name.clone()).into()),
        [] => Err(UnknownName {
            what: Noun::new("agent or contact"),
            name: wish.to_owned(),
            known: all.into_iter().map(|it| it.0.name).collect(),
        }
        .into()),
        _ => Err(DeliveryError::TwoNamed { name: wish.to_owned(), lowercase: typed }.into()),
    }
}

/// Whether a daemon's loop is running on this device.
pub fn is_looping(session: &mut Session) -> Result<bool> {
    Ok(session.home.attended().contains(&session.read(|view| Ok(Roster::id(view)))?))
}

/// Sends what is due of the message `id`, unless a daemon will. A failure is kept as its trouble.
pub fn carry_now(session: &mut Session, host: &dyn Host, id: EntityId) -> Result<()> {
    let mailbox = Mailbox::of(session)?;
    if let Some(message) =
        session.read(|view| Ok(view.state::<Message>(id)?))?.filter(|it| it.post.is_outgoing)
        && let Some((part, transport)) =
            message.due().zip(session.read(|view| transport_for(view, &mailbox, &message))?)
        && !is_looping(session)?
    {
        let _ = carry(session, host, (id, &message), (part, &transport), |_, _| Ok(None));
    }
    Ok(())
}
