//! Reading messages, the files that wait for the owner, and the loop's figures.

use std::{collections::BTreeMap, path::PathBuf};

use meshnode_consciousness::{
    channel::Channel,
    delivery::{DeliveryError, Mailbox, SenderVerifier, is_looping, transport_for},
    message::{Message, Peer, Roster, Sort, envelope},
};
use meshnode_error::Result;
use meshnode_identity::Agent;
use meshnode_inference::Tokens;
use meshnode_memory::{Lens, timestamp};
use meshnode_proto::{EntityId, IdPrefix, Time};
use meshnode_session::{AccessError, Authority, Checked, Effect, Operation, Scoping, names::Names};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Legacy;

/// One answer to a message.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ResponseEntry {
    /// What it says.
    pub text: String,
    /// The model that gave it, unless a contact did.
    pub model: Option<String>,
    /// The device that recorded it.
    pub device: String,
    /// When.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub time: Time,
    /// What it took.
    pub tokens: Tokens,
    /// The memory of the exchange.
    pub memory: Option<EntityId>,
}

/// One message.
#[derive(Debug, Serialize, JsonSchema)]
pub struct MessageEntry {
    /// Its id, by which it can be erased.
    pub id: EntityId,
    /// When it was taken in.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub time: Time,
    /// On which device.
    pub device: String,
    /// Its sender.
    pub from: String,
    /// Its recipient.
    pub to: String,
    /// What it says.
    pub text: String,
    /// `pending`, `answered`, `paused`, `kept` or `dropped`; or of one to a contact, also `unsent`, `sent` or `received`.
    pub status: &'static str,
    /// Whether something has yet to go to its peer.
    pub undelivered: bool,
    /// Whether every device that answers has tried in vain, so far.
    pub stalled: bool,
    /// What last went wrong.
    pub trouble: Option<String>,
    /// Whether it is kept from agents' tools, and from models that are not the household's own.
    pub local_only: bool,
    /// Its answers. Devices that were apart may each give one.
    pub answers: Vec<ResponseEntry>,
}

fn entries(
    view: &View,
    mailbox: &Mailbox,
    all: Vec<(EntityId, Message)>,
) -> Result<Vec<MessageEntry>> {
    let (names, first) = (Names::of(view)?, Message::next_to_answer(view)?);
    let entry = |(id, it): (EntityId, Message)| {
        let agent = view.state::<Agent>(it.post.agent)?.map(|agent| agent.name).unwrap_or_default();
        let (peer, undelivered) = (it.post.peer.to_string(), it.due().is_some());
        let is_stranded = undelivered
            && it.post.peer.sort == Sort::Contact
            && transport_for(view, mailbox, &it)?.is_none();
        let stranded =
            is_stranded.then(|| DeliveryError::NoWay(it.post.peer.name.clone()).to_string());
        let is_before = |(own, other): &&(EntityId, Message)| {
            *own != id
                && other.is_stalled
                && !other.is_passed
                && other.post.lane() == it.post.lane()
        };
        let behind =
            first.iter().find(is_before).filter(|_| it.is_pending()).map(|(own, other)| {
                format!(
                    "it waits behind {}, since {}",
                    own.short(),
                    other.trouble.as_deref().unwrap_or_default()
                )
            });
        let is_open = undelivered || it.is_pending();
        let answers = it.answers.iter().cloned().map(|(device, time, it)| ResponseEntry {
            text: it.text,
            model: it.model,
            device: names.get(device),
            time,
            tokens: it.tokens,
            memory: it.memory,
        });
        let (from, to) = if it.post.is_outgoing { (agent, peer) } else { (peer, agent) };
        Ok(MessageEntry {
            id,
            time: it.time,
            device: names.get(it.device),
            from,
            to,
            status: it.status(),
            undelivered,
            stalled: it.is_stalled && it.is_pending() || behind.is_some(),
            local_only: it.is_local_only(),
            answers: answers.collect(),
            trouble: view.trouble(id)?.filter(|_| is_open).or(it.trouble).or(behind).or(stranded),
            text: it.post.text,
        })
    };
    all.into_iter().map(entry).collect()
}

/// `lens`, unless it has a privacy context.
pub(super) fn outside_context(lens: Lens) -> Result<Lens> {
    lens.context
        .clone()
        .map_or(Ok(lens), |context| Err(AccessError::NotForContext("the messages", context).into()))
}

/// The agent of `lens` and what it is called as a peer, unless that is the owner's, who sees all.
fn reader(lens: Lens) -> Result<Option<(EntityId, Peer)>> {
    let lens = outside_context(lens)?;
    Ok((!lens.sees_all()).then(|| (lens.agent, Peer::new(Sort::Agent, &lens.agent_name))))
}

pub(super) fn find(view: &View, id: &IdPrefix) -> Result<(EntityId, Message)> {
    let entity = view.find_entity(id)?.ok_or_else(|| Legacy::NoSuchMessage(id.clone()))?;
    Ok((entity.id, entity.state()?.ok_or_else(|| Legacy::NoSuchMessage(id.clone()))?))
}

/// Gives the latest messages, oldest first.
#[derive(Debug, clap::Args)]
pub struct Messages {
    /// Only those to or from this agent or peer
    #[arg(long, value_name = "NAME")]
    pub with: Option<String>,
    /// The most to give
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub limit: u32,
}

impl Operation for Messages {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<MessageEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<MessageEntry>> {
        let (wish, mailbox, with) = (
            session.scope_request(),
            Mailbox::of(session)?,
            self.with.map(|it| it.trim().to_lowercase()),
        );
        let all = session.read(|view| {
            let name = with.as_deref().map(|name| name.trim_start_matches("agent:"));
            let mut agents = Agent::all(view)?.into_iter();
            let agent =
                agents.find(|(_, it)| name == Some(&it.name.to_lowercase())).map(|(id, _)| id);
            let reader = reader(wish.scope(view)?.lens)?;
            // Which of them the caller may see is known only once they are read.
            Ok(Message::latest(view, reader, (with.as_deref(), agent), u32::MAX)?)
        })?;
        let latest = session.last(self.limit as usize, all);
        session.read(|view| entries(view, &mailbox, latest))
    }
}

/// Gives one message, with its answers.
#[derive(Debug, clap::Args)]
pub struct ShowMessage {
    /// Its id, or its first digits
    pub id: IdPrefix,
}

impl Operation for ShowMessage {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = MessageEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<MessageEntry> {
        let (wish, mailbox) = (session.scope_request(), Mailbox::of(session)?);
        session.read(|view| {
            let (reader, (id, mut it)) = (reader(wish.scope(view)?.lens)?, find(view, &self.id)?);
            it.follow_marks(view, id)?;
            let is_shown = reader.is_none_or(|(agent, peer)| {
                (it.post.agent == agent || it.post.peer == peer) && !it.is_local_only()
            });
            entries(view, &mailbox, Vec::from_iter(is_shown.then_some((id, it))))?
                .pop()
                .ok_or(Legacy::NoSuchMessage(self.id).into())
        })
    }
}

/// Lists the envelopes that stay where they are until the owner does something.
pub struct HeldFiles;

/// One of those.
#[derive(Debug, Serialize, JsonSchema)]
pub struct HeldFile {
    /// It.
    pub file: PathBuf,
    /// Why it is not taken in.
    pub reason: String,
}

impl Operation for HeldFiles {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<HeldFile>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<HeldFile>> {
        let ((mut files, _), verifier) =
            (Mailbox::of(session)?.files(), SenderVerifier::of(session)?);
        files.sort_by_key(|(_, stamp)| *stamp);
        let held = |(file, _): (PathBuf, _)| {
            let heard = envelope::read(&file)
                .map_err(|why| format!("it cannot be read: {why}"))
                .and_then(|bytes| verifier.verify(&bytes));
            Some(HeldFile {
                reason: heard.err().filter(|_| file.exists())?,
                file: file.to_string_lossy().into_owned().into(),
            })
        };
        Ok(files.into_iter().filter_map(held).collect())
    }
}

/// Gives the figures of the loop that answers messages.
pub struct Consciousness;

/// Those figures.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Figures {
    /// Whether it is running on this device.
    pub enabled: bool,
    /// The devices that answer, in the order in which they try.
    pub devices: Vec<String>,
    /// This device's inbox.
    pub inbox: PathBuf,
    /// How many envelopes are in that, or in folders that are shared with contacts.
    pub files: usize,
    /// How many of the household's messages have each status.
    pub messages: BTreeMap<String, u64>,
    /// This device's channels.
    pub channels: Vec<String>,
}

impl Operation for Consciousness {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::Unfiltered;
    type Output = Figures;

    fn run(self, session: &mut Checked<Self>) -> Result<Figures> {
        let (enabled, mailbox) = (is_looping(session)?, Mailbox::of(session)?);
        session.read(|view| {
            let (names, mut messages) = (Names::of(view)?, Message::counts(view)?);
            for status in ["answered", "pending"] {
                messages.entry(status.to_owned()).or_default();
            }
            Ok(Figures {
                enabled,
                devices: Roster::of(view)?
                    .0
                    .into_iter()
                    .map(|(device, _)| names.get(device))
                    .collect(),
                files: mailbox.files().0.len(),
                inbox: mailbox.inbox,
                messages,
                channels: Channel::all(view)?.into_iter().map(|it| it.name).collect(),
            })
        })
    }
}
