//! Recording exchanges, and reading them back.

use meshnode_consciousness::{
    Answer, Conversation, Exchange,
    turn::{Asked, Recorded, conversation_name, stays_local},
};
use meshnode_error::Result;
use meshnode_inference::{
    Tier, Tokens,
    consensus::{Comparison, Integrity},
};
use meshnode_memory::timestamp;
use meshnode_proto::{EntityId, EventId, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, Session, names::Names};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Choice;

/// One model's answer.
#[derive(Debug, Serialize, JsonSchema)]
pub struct AnswerEntry {
    /// The model's name, on the device that asked it.
    pub model: Option<String>,
    /// What it said.
    pub text: String,
    /// The tokens that it used.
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
    /// All of the answers, if several were compared.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<AnswerEntry>,
}

impl From<&Answer> for AnswerEntry {
    fn from(answer: &Answer) -> Self {
        Self { model: answer.model.clone(), text: answer.text.clone(), tokens: answer.tokens }
    }
}

impl ExchangeEntry {
    fn of(names: &Names, id: EntityId, exchange: Exchange) -> Self {
        let best = exchange.best().expect("the rule takes no exchange without an answer");
        let compared = match exchange.verdict {
            Some(_) => exchange.answers.iter().map(AnswerEntry::from).collect(),
            None => Vec::new(),
        };
        Self {
            id,
            time: exchange.time,
            device: names.get(exchange.device),
            answer: best.into(),
            local_only: exchange.is_local_only,
            integrity: exchange.verdict.as_ref().map(|verdict| verdict.integrity),
            answers: compared,
            tools: exchange.tools,
            message: exchange.message,
        }
    }
}

/// An exchange that has just taken place.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Answered {
    /// The exchange.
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

impl Answered {
    pub(super) fn of(session: &mut Session, asked: Asked) -> Result<Self> {
        let Asked { recorded, tier, is_cut, masked, comparison } = asked;
        let Recorded { id, event, exchange, remembered } = recorded;
        let exchange = ExchangeEntry::of(&session.read(Names::of)?, id, exchange);
        Ok(Self { exchange, event, tier: Some(tier), cut: is_cut, masked, comparison, remembered })
    }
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
    /// When its last exchange took place.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub last: Time,
}

impl Operation for Conversations {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<ConversationEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<ConversationEntry>> {
        session.read_as_agent(|view, lens| {
            let all = Conversation::within(lens, None).siblings(view, lens.sees_local)?;
            Ok(all
                .into_iter()
                .map(|(name, exchanges, last)| ConversationEntry { name, exchanges, last })
                .collect())
        })
    }
}

const DEFAULT_LIMIT: usize = 20;

fn default_limit() -> usize {
    DEFAULT_LIMIT
}

/// Gives a conversation's latest exchanges, oldest first.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct ShowConversation {
    /// Its name [default: the exchanges that stand alone]
    pub name: Option<String>,
    /// The most to give
    #[arg(long, value_name = "N", default_value_t = DEFAULT_LIMIT)]
    #[serde(default = "default_limit")]
    pub limit: usize,
}

impl Operation for ShowConversation {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<ExchangeEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<ExchangeEntry>> {
        let name = conversation_name(self.name.as_deref())?;
        let names = session.read(Names::of)?;
        // Which of them the caller may see is known only once they are read.
        let all = session.read_as_agent(|view, lens| {
            let conversation = Conversation::within(lens, name.as_deref());
            Ok(conversation.latest(view, usize::MAX, lens.sees_local)?)
        })?;
        let latest = session.keep_last(self.limit, all).into_iter();
        Ok(latest.map(|(id, exchange)| ExchangeEntry::of(&names, id, exchange)).collect())
    }
}

/// Says whether the conversation of this name stays local.
///
/// It is first marked as local, if the choice or the agent's profile asks for that.
pub struct StaysLocal<'a>(pub Option<&'a str>, pub &'a Choice);

impl Operation for StaysLocal<'_> {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = bool;

    fn run(self, session: &mut Checked<Self>) -> Result<bool> {
        stays_local(session, self.0, self.1.privacy())
    }
}
