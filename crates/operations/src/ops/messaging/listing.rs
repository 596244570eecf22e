//! Reading messages, the files that wait for the owner, and the loop's figures.

use std::{collections::BTreeMap, path::PathBuf};

use meshnode_consciousness::{
    channel::Channel,
    delivery::{DeliveryError, Mailbox, SenderVerifier, is_looping, transport_for},
    message::{Message, Peer, Roster, Sort, Status, envelope},
};
use meshnode_error::Result;
use meshnode_identity::Agent;
use meshnode_inference::Tokens;
use meshnode_memory::{Lens, timestamp};
use meshnode_proto::{EntityId, IdPrefix, Time};
use meshnode_session::{AccessError, Authority, Checked, Effect, Operation, Scoping, names::Names};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MessagingError;

/// One answer to a message.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ResponseEntry {
    /// What it says.
    pub text: String,
    /// The model that gave it, unless a contact did.
    pub model: Option<String>,
    /// The device that recorded it.
    pub device: String,
    /// When it was recorded.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub time: Time,
    /// The tokens that it used.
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
    /// How far it has got.
    pub status: Status,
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

/// Why the pending `message` waits, if one of the messages that are `next` in line has stalled before it.
fn held_up_by(next: &[(EntityId, Message)], id: EntityId, message: &Message) -> Option<String> {
    if !message.is_pending() {
        return None;
    }
    let (blocker_id, blocker) = next.iter().find(|(other_id, other)| {
        *other_id != id
            && other.is_stalled
            && !other.is_passed
            && other.post.lane() == message.post.lane()
    })?;
    let why = blocker.trouble.as_deref().unwrap_or_default();
    Some(format!("it waits behind {}, since {why}", blocker_id.short()))
}

/// Why `message` cannot go out, if it is due to a contact that this device cannot reach.
fn stranded(view: &View, mailbox: &Mailbox, message: &Message) -> Result<Option<String>> {
    let peer = &message.post.peer;
    let is_stranded = message.due().is_some()
        && peer.sort == Sort::Contact
        && transport_for(view, mailbox, message)?.is_none();
    Ok(is_stranded.then(|| DeliveryError::NoWay(peer.name.clone()).to_string()))
}

fn answers_to(message: &Message, names: &Names) -> Vec<ResponseEntry> {
    let entries = message.answers.iter().map(|(device, time, answer)| ResponseEntry {
        text: answer.text.clone(),
        model: answer.model.clone(),
        device: names.get(*device),
        time: *time,
        tokens: answer.tokens,
        memory: answer.memory,
    });
    entries.collect()
}

fn entries(
    view: &View,
    mailbox: &Mailbox,
    messages: Vec<(EntityId, Message)>,
) -> Result<Vec<MessageEntry>> {
    let names = Names::of(view)?;
    let next = Message::next_to_answer(view)?;
    let mut entries = Vec::new();
    for (id, message) in messages {
        let agent =
            view.state::<Agent>(message.post.agent)?.map(|agent| agent.name).unwrap_or_default();
        let peer = message.post.peer.to_string();
        let (from, to) = if message.post.is_outgoing { (agent, peer) } else { (peer, agent) };
        let undelivered = message.due().is_some();
        let stranded = stranded(view, mailbox, &message)?;
        let held_up = held_up_by(&next, id, &message);
        // This device's own note matters only while there is something left to do.
        let trouble_here = view.trouble(id)?.filter(|_| undelivered || message.is_pending());
        entries.push(MessageEntry {
            id,
            time: message.time,
            device: names.get(message.device),
            from,
            to,
            status: message.status(),
            undelivered,
            stalled: (message.is_stalled && message.is_pending()) || held_up.is_some(),
            local_only: message.is_local_only(),
            answers: answers_to(&message, &names),
            trouble: trouble_here.or(message.trouble).or(held_up).or(stranded),
            text: message.post.text,
        });
    }
    Ok(entries)
}

/// Gives `lens` back, unless it has a privacy context. No message can be granted to one.
pub(super) fn outside_context(lens: Lens) -> Result<Lens> {
    match lens.context {
        Some(context) => Err(AccessError::NotForContext("the messages", context).into()),
        None => Ok(lens),
    }
}

/// The agent whose messages `lens` is limited to, and its name as a peer. The owner has no such limit.
fn limited_to(lens: Lens) -> Result<Option<(EntityId, Peer)>> {
    let lens = outside_context(lens)?;
    Ok((!lens.sees_all()).then(|| (lens.agent, Peer::new(Sort::Agent, &lens.agent_name))))
}

/// The message whose id starts with `id`.
pub(super) fn find(view: &View, id: &IdPrefix) -> Result<(EntityId, Message)> {
    let missing = || MessagingError::NoSuchMessage(id.clone());
    let entity = view.find_entity(id)?.ok_or_else(missing)?;
    Ok((entity.id, entity.state()?.ok_or_else(missing)?))
}

const DEFAULT_LIMIT: u32 = 20;

fn default_limit() -> u32 {
    DEFAULT_LIMIT
}

/// Gives the latest messages, oldest first.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct Messages {
    /// Only those to or from this agent or peer
    #[arg(long, value_name = "NAME")]
    pub with: Option<String>,
    /// The most to give
    #[arg(long, value_name = "N", default_value_t = DEFAULT_LIMIT)]
    #[serde(default = "default_limit")]
    pub limit: u32,
}

impl Operation for Messages {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<MessageEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<MessageEntry>> {
        let scope_request = session.scope_request();
        let mailbox = Mailbox::of(session)?;
        let with = self.with.map(|name| name.trim().to_lowercase());
        let all = session.read(|view| {
            let agent_name = with.as_deref().map(|name| name.trim_start_matches("agent:"));
            let agent = Agent::all(view)?
                .into_iter()
                .find(|(_, agent)| agent_name == Some(&agent.name.to_lowercase()))
                .map(|(id, _)| id);
            let reader = limited_to(scope_request.scope(view)?.lens)?;
            // Which of them the caller may see is known only once they are read.
            Ok(Message::latest(view, reader, (with.as_deref(), agent), u32::MAX)?)
        })?;
        let latest = session.keep_last(self.limit as usize, all);
        session.read(|view| entries(view, &mailbox, latest))
    }
}

/// Gives one message, with its answers.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct ShowMessage {
    /// Its id, or its first digits
    pub id: IdPrefix,
}

impl Operation for ShowMessage {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = MessageEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<MessageEntry> {
        let scope_request = session.scope_request();
        let mailbox = Mailbox::of(session)?;
        session.read(|view| {
            let reader = limited_to(scope_request.scope(view)?.lens)?;
            let (id, mut message) = find(view, &self.id)?;
            message.follow_marks(view, id)?;
            let is_visible = reader.is_none_or(|(agent, peer)| {
                let is_party = message.post.agent == agent || message.post.peer == peer;
                is_party && !message.is_local_only()
            });
            if !is_visible {
                return Err(MessagingError::NoSuchMessage(self.id).into());
            }
            Ok(entries(view, &mailbox, vec![(id, message)])?.remove(0))
        })
    }
}

/// Lists the envelopes that stay where they are until the owner does something.
pub struct HeldFiles;

/// An envelope that is not taken in.
#[derive(Debug, Serialize, JsonSchema)]
pub struct HeldFile {
    /// Its path.
    pub file: PathBuf,
    /// Why it is not taken in.
    pub reason: String,
}

impl Operation for HeldFiles {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<HeldFile>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<HeldFile>> {
        let (mut files, _) = Mailbox::of(session)?.files();
        let verifier = SenderVerifier::of(session)?;
        files.sort_by_key(|(_, stamp)| *stamp);
        let mut held = Vec::new();
        for (file, _) in files {
            let verdict = match envelope::read(&file) {
                Ok(bytes) => verifier.verify(&bytes),
                Err(why) => Err(format!("it cannot be read: {why}")),
            };
            // The daemon may have taken the file in meanwhile.
            if let Err(reason) = verdict
                && file.exists()
            {
                // JSON can hold only a path in UTF-8.
                held.push(HeldFile { file: file.to_string_lossy().into_owned().into(), reason });
            }
        }
        Ok(held)
    }
}

/// Gives the figures of the loop that answers messages.
pub struct Consciousness;

/// The figures of the loop that answers messages.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Figures {
    /// Whether the loop is running on this device.
    pub enabled: bool,
    /// The devices that answer, in the order in which they try.
    pub devices: Vec<String>,
    /// This device's inbox.
    pub inbox: PathBuf,
    /// How many envelopes are in the inbox, or in folders that are shared with contacts.
    pub files: usize,
    /// How many of the household's messages have each status.
    pub messages: BTreeMap<String, u64>,
    /// This device's channels.
    pub channels: Vec<String>,
}

impl Operation for Consciousness {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RefusedInContext;
    type Output = Figures;

    fn run(self, session: &mut Checked<Self>) -> Result<Figures> {
        let enabled = is_looping(session)?;
        let mailbox = Mailbox::of(session)?;
        session.read(|view| {
            let names = Names::of(view)?;
            let mut messages = Message::counts(view)?;
            // These two are given even when they are zero.
            for status in [Status::Answered, Status::Pending] {
                messages.entry(status.to_string()).or_default();
            }
            let Roster(roster) = Roster::of(view)?;
            Ok(Figures {
                enabled,
                devices: roster.into_iter().map(|(device, _)| names.get(device)).collect(),
                files: mailbox.files().0.len(),
                inbox: mailbox.inbox,
                messages,
                channels: Channel::all(view)?.into_iter().map(|channel| channel.name).collect(),
            })
        })
    }
}
