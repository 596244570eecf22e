//! Writing to an agent or a contact, and overruling what became of a message.

use meshnode_consciousness::message::{
    Correspondent, Lane, MAX_TEXT_BYTES, Message, Peer, Post, Roster, Sort, rules::Progress,
};
use meshnode_error::{Noun, Result, UnknownName};
use meshnode_identity::{Agent, Contact, Error as IdentityError};
use meshnode_memory::Lens;
use meshnode_proto::{EntityId, IdPrefix};
use meshnode_session::{AccessError, Authority, Checked, Effect, Operation, Reach, Session};
use meshnode_store::View;

use super::{
    Mailbox, MessageEntry, ShowMessage, Taken,
    arriving::record,
    carry, cleaned,
    listing::{find, outside_context},
    road_for,
};
use crate::Legacy;

/// Sends a message to one of the household's agents, or signed and encrypted to a contact.
#[derive(Debug, clap::Args)]
pub struct SendMessage {
    /// An agent or a contact; `agent:NAME` or `contact:NAME` if there are both
    pub to: String,
    /// The message, of up to 64 KiB; `-` reads standard input
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    /// Let only the household's own models have it
    #[arg(long)]
    pub local_only: bool,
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
        _ => Err(Legacy::BadInput(format!(
            "two are named {wish:?}; write agent:{typed} or contact:{typed}"
        ))
        .into()),
    }
}

/// Whether a daemon's loop is running on this device.
pub(super) fn is_looping(session: &mut Session) -> Result<bool> {
    Ok(session.home.attended().contains(&session.read(|view| Ok(Roster::id(view)))?))
}

/// Sends what is due of the message `id`, unless a daemon will. A failure shows in its entry.
fn carry_now(session: &mut Session, id: EntityId) -> Result<MessageEntry> {
    let mailbox = Mailbox::of(session)?;
    if let Some(message) =
        session.read(|view| Ok(view.state::<Message>(id)?))?.filter(|it| it.post.is_outgoing)
        && let Some((part, road)) =
            message.due().zip(session.read(|view| road_for(view, &mailbox, &message))?)
        && !is_looping(session)?
    {
        let _ = carry(session, (id, &message), (part, &road), |_, _| Ok(None));
    }
    session.call(ShowMessage { id: id.into() })
}

impl Operation for SendMessage {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    const REACH: Reach = Reach::Model;
    type Output = MessageEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<MessageEntry> {
        let (wish, is_owner) = (session.scope_request(), session.caller().is_owner());
        if self.text.trim().is_empty() || self.text.len() > MAX_TEXT_BYTES {
            return Err(Legacy::BadInput(
                "a message must have some text, and at most 64 KiB".into(),
            )
            .into());
        } else if self.local_only && !is_owner {
            return Err(AccessError::OwnerOnly.into());
        }
        let id = session.write(|writer| {
            let lens = outside_context(wish.scope(writer)?.lens)?;
            let (lane, id) = (lane_to(writer, &lens, is_owner, &self.to)?, writer.new_id());
            let is_outgoing = lane.peer.sort == Sort::Contact;
            if is_outgoing && self.local_only {
                return Err(Legacy::Cannot(
                    "what is local-only cannot go to another household".into(),
                )
                .into());
            } else if is_outgoing && Correspondent::of(writer, &lane.peer)?.is_none() {
                return Err(Legacy::NoWay(lane.peer.name).into());
            }
            let post = |view: &View, now| {
                let post = lane.post(view, cleaned(self.text), false, now)?;
                Ok(match is_outgoing {
                    true => Post { is_outgoing, is_local_only: false, stop: None, ..post },
                    false => Post { is_local_only: self.local_only || post.is_local_only, ..post },
                })
            };
            (record(writer, id, post)? == Taken::Yes).then_some(id).ok_or(Legacy::Crowded.into())
        })?;
        carry_now(session, id)
    }
}

/// Has a message answered or sent after all, or else dropped.
#[derive(Debug, clap::Args)]
pub struct RetryMessage {
    /// Its id, or its first digits
    pub id: IdPrefix,
    /// Whether nothing more is to be done with it.
    #[arg(skip)]
    pub drops: bool,
}

impl Operation for RetryMessage {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const REACH: Reach = Reach::Model;
    type Output = MessageEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<MessageEntry> {
        let id = session.write(|writer| {
            let (id, message) = find(writer, &self.id)?;
            if !self.drops && message.status() == "answered" && message.post.stop.is_none() {
                return Err(Legacy::Cannot("that message has its answer".into()).into());
            }
            writer.commit(id, if self.drops { &Progress::Dropped } else { &Progress::Retried })?;
            Ok(id)
        })?;
        carry_now(session, id)
    }
}
