//! Recording exchanges, and reading them back.

use meshnode_consciousness::{Conversation, Exchange};
use meshnode_error::Result;
use meshnode_identity::persona::Persona;
use meshnode_inference::{
    Privacy, Tier, Tokens,
    consensus::{Comparison, Integrity},
};
use meshnode_memory::{Lens, timestamp};
use meshnode_proto::{EntityId, EventId, Time, cbor};
use meshnode_session::{
    Authority, Checked, Effect, Operation, Session,
    names::{self, Names},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Choice, prompts::REMEMBERED};
use crate::Legacy;

/// One model's answer.
#[derive(Debug, Serialize, JsonSchema)]
pub struct AnswerEntry {
    /// The model's name, on the device that asked it.
    pub model: Option<String>,
    /// What it said.
    pub text: String,
    /// What that took.
    pub tokens: Tokens,
}

/// One exchange.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ExchangeEntry {
    /// Its id, by which it can be erased.
    pub id: EntityId,
    /// When it took place.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub time: Time,
    /// On which device.
    pub device: String,
    /// The message.
    pub message: String,
    /// The answer that counts.
    #[serde(flatten)]
    pub answer: AnswerEntry,
    /// Whether it is kept from agents' tools, and from models that are not the household's own.
    pub local_only: bool,
    /// The tools that were called on the way.
    pub tools: Vec<String>,
    /// How far several answers agreed.
    pub integrity: Option<Integrity>,
    /// All of those.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<AnswerEntry>,
}

impl ExchangeEntry {
    fn of(names: &Names, (id, exchange): (EntityId, Exchange)) -> Self {
        let entry = |it: &meshnode_consciousness::Answer| AnswerEntry {
            model: it.model.clone(),
            text: it.text.clone(),
            tokens: it.tokens,
        };
        Self {
            id,
            time: exchange.time,
            device: names.get(exchange.device),
            answer: entry(exchange.best().expect("the rule takes no exchange without one")),
            local_only: exchange.is_local_only,
            integrity: exchange.verdict.as_ref().map(|verdict| verdict.integrity),
            answers: exchange
                .answers
                .iter()
                .filter(|_| exchange.verdict.is_some())
                .map(entry)
                .collect(),
            tools: exchange.tools,
            message: exchange.message,
        }
    }
}

/// An exchange that has just taken place.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Answered {
    /// It.
    #[serde(flatten)]
    pub exchange: ExchangeEntry,
    /// The event that records it.
    pub event: EventId,
    /// The tier that it was routed as.
    pub tier: Option<Tier>,
    /// Whether an answer stops at the limit of tokens, and not at its own end.
    pub cut: bool,
    /// Whether a credential in the message was masked.
    pub masked: bool,
    /// How several answers compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    /// How many exchanges the next prompt of its conversation has at most.
    pub remembered: usize,
}

/// A conversation's name as it is kept.
pub(super) fn checked(name: Option<&str>) -> Result<Option<String>> {
    name.map(|name| names::checked(&name.to_lowercase())).transpose()
}

pub(super) fn record(session: &mut Session, mut exchange: Exchange) -> Result<Answered> {
    if cbor::encode(&exchange).len() > Exchange::MAX_BYTES - 1024 {
        return Err(
            Legacy::Cannot("a message and its answers may have 1 MiB together".into()).into()
        );
    }
    session.write(|writer| {
        let (name, context) = (exchange.conversation.clone(), exchange.context.clone());
        exchange.turn = Conversation {
            agent: exchange.agent,
            name: name.as_deref(),
            context: context.as_deref(),
        }
        .next_turn(writer)?;
        (exchange.device, exchange.time) = (writer.device, writer.now());
        let (id, remembered) =
            (writer.new_id(), name.map_or(0, |_| REMEMBERED.min(exchange.turn as usize + 1)));
        let event = writer.commit(id, &exchange)?;
        let exchange = ExchangeEntry::of(&Names::of(writer)?, (id, exchange));
        Ok(Answered {
            exchange,
            event,
            tier: None,
            cut: false,
            masked: false,
            comparison: None,
            remembered,
        })
    })
}

/// Lists the agent's conversations, latest first.
pub struct Conversations;

/// One conversation.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ConversationEntry {
    /// Its name. The exchanges that stand alone have none.
    pub name: Option<String>,
    /// How many exchanges it has.
    pub exchanges: u64,
    /// When the last was.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub last: Time,
}

impl Operation for Conversations {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<ConversationEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<ConversationEntry>> {
        session.as_agent(|view, lens| {
            let all = within(lens, None).siblings(view, lens.sees_local)?;
            Ok(all
                .into_iter()
                .map(|(name, exchanges, last)| ConversationEntry { name, exchanges, last })
                .collect())
        })
    }
}

/// Gives a conversation's latest exchanges, oldest first.
#[derive(Debug, clap::Args)]
pub struct ShowConversation {
    /// Its name [default: the exchanges that stand alone]
    pub name: Option<String>,
    /// The most to give
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub limit: usize,
}

impl Operation for ShowConversation {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<ExchangeEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<ExchangeEntry>> {
        let name = checked(self.name.as_deref())?;
        let names = session.read(Names::of)?;
        // Which of them the caller may see is known only once they are read.
        let all = session.as_agent(|view, lens| {
            Ok(within(lens, name.as_deref()).latest(view, usize::MAX, lens.sees_local)?)
        })?;
        let latest = session.last(self.limit, all).into_iter();
        Ok(latest.map(|exchange| ExchangeEntry::of(&names, exchange)).collect())
    }
}

/// Says whether the conversation of this name stays local, having first made it so if the choice or the agent asks for that.
pub struct StaysLocal<'a>(pub Option<&'a str>, pub &'a Choice);

impl Operation for StaysLocal<'_> {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = bool;

    fn run(self, session: &mut Checked<Self>) -> Result<bool> {
        let name = checked(self.0)?;
        let (lens, tier, is_marked) = session.as_agent(|view, lens| {
            Ok((
                lens.clone(),
                Persona::of(view, lens.agent)?.profile.tier,
                within(lens, name.as_deref()).stays_local(view)?,
            ))
        })?;
        let is_asked = self.1.privacy() > Privacy::Open || tier == Some(Tier::Local);
        if is_asked && !is_marked && name.is_some() {
            session.write(|writer| Ok(within(&lens, name.as_deref()).keep_local(writer)?))?;
        }
        Ok(is_asked || is_marked)
    }
}

/// The conversation that is called `name` where `lens` looks.
pub(super) fn within<'a>(lens: &'a Lens, name: Option<&'a str>) -> Conversation<'a> {
    Conversation { agent: lens.agent, name, context: lens.context.as_deref() }
}
