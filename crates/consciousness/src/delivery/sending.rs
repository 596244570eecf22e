//! Writing to an agent or a contact.

use meshnode_error::{Noun, Result, UnknownName};
use meshnode_identity::{Agent, Contact, Error as IdentityError};
use meshnode_memory::Lens;
use meshnode_proto::EntityId;
use meshnode_session::Session;
use meshnode_store::{View, Writer};

use super::{
    DeliveryError, Mailbox, Taken,
    carrying::{Carried, Parcel},
    receiving::record,
    transport_for,
};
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
        let lane = lane_to(writer, lens, self.is_from_owner, self.to)?;
        let id = writer.new_id();
        // A message to one of the household's agents is recorded as one that the agent has received.
        let is_outgoing = lane.peer.sort == Sort::Contact;
        if is_outgoing && self.is_local_only {
            return Err(DeliveryError::LocalOnlyToContact.into());
        }
        if is_outgoing && Correspondent::of(writer, &lane.peer)?.is_none() {
            return Err(DeliveryError::NoWay(lane.peer.name).into());
        }
        let post = |view: &View, now| {
            let post = lane.post(view, kept_text(self.text), false, now)?;
            if is_outgoing {
                Ok(Post { is_outgoing, is_local_only: false, stop: None, ..post })
            } else {
                Ok(Post { is_local_only: self.is_local_only || post.is_local_only, ..post })
            }
        };
        match record(writer, id, post)? {
            Taken::Yes => Ok(id),
            Taken::NotYet => Err(DeliveryError::Crowded.into()),
        }
    }
}

/// An agent or a contact that a message may be addressed to.
struct Addressee {
    peer: Peer,
    /// The lane that such a message is recorded in.
    lane: Lane,
    /// Whether it can be written to. A contact cannot, if its card has no key to encrypt to.
    is_reachable: bool,
}

/// All that the caller of `lens` may write to. An agent cannot write to itself.
fn addressees(view: &View, lens: &Lens, is_owner: bool) -> Result<Vec<Addressee>> {
    let sender = if is_owner {
        Peer::new(Sort::Owner, "")
    } else {
        Peer::new(Sort::Agent, &lens.agent_name)
    };
    let mut all = Vec::new();
    for (id, agent) in Agent::all(view)? {
        if is_owner || id != lens.agent {
            let lane = Lane { agent: id, peer: sender.clone() };
            all.push(Addressee {
                peer: Peer::new(Sort::Agent, &agent.name),
                lane,
                is_reachable: true,
            });
        }
    }
    for (_, contact) in Contact::all(view)? {
        let peer = Peer::new(Sort::Contact, &contact.name);
        let lane = Lane { agent: lens.agent, peer: peer.clone() };
        all.push(Addressee { peer, lane, is_reachable: contact.pgp.is_some() });
    }
    Ok(all)
}

/// The lane for what the caller of `lens` writes to `name`.
fn lane_to(view: &View, lens: &Lens, is_owner: bool, name: &str) -> Result<Lane> {
    let all = addressees(view, lens, is_owner)?;
    let lowercase = name.trim().to_lowercase();
    let is_meant = |Addressee { peer, .. }: &&Addressee| {
        peer.name == lowercase || peer.to_string() == lowercase
    };
    let matching: Vec<_> = all.iter().filter(is_meant).collect();
    match matching[..] {
        [only] if only.is_reachable => Ok(only.lane.clone()),
        [only] => Err(IdentityError::CannotEncrypt(only.peer.name.clone()).into()),
        [] => {
            let known = all.into_iter().map(|addressee| addressee.peer.name).collect();
            Err(UnknownName { what: Noun::new("agent or contact"), name: name.to_owned(), known }
                .into())
        }
        _ => Err(DeliveryError::TwoNamed { name: name.to_owned(), lowercase }.into()),
    }
}

/// Whether a daemon's loop is running on this device.
pub fn is_looping(session: &mut Session) -> Result<bool> {
    // The loop shows itself by attending under the id of the roster.
    let attended = session.home.attended();
    let roster = session.read(|view| Ok(Roster::id(view)))?;
    Ok(attended.contains(&roster))
}

/// Sends what is due of the message `id`, unless a daemon will. A failure is kept as its trouble.
pub fn carry_now(session: &mut Session, host: &dyn Host, id: EntityId) -> Result<()> {
    let mailbox = Mailbox::of(session)?;
    let message = session.read(|view| Ok(view.state::<Message>(id)?))?;
    let Some(message) = message.filter(|message| message.post.is_outgoing) else { return Ok(()) };
    let transport = session.read(|view| transport_for(view, &mailbox, &message))?;
    if let Some(part) = message.due()
        && let Some(transport) = transport
        && !is_looping(session)?
    {
        let parcel = Parcel { id, message: &message, part };
        // An outgoing message is to a contact, so it never goes through a channel.
        let _ = parcel.carry(session, host, &transport, |_, _| Ok(Carried::Sent));
    }
    Ok(())
}
