//! Writing to an agent or a contact, and overruling what became of a message.

use meshnode_consciousness::{
    delivery::{self, Outgoing},
    message::{MAX_TEXT_BYTES, Status, rules::Progress},
};
use meshnode_error::Result;
use meshnode_proto::{EntityId, IdPrefix};
use meshnode_session::{Authority, Checked, Effect, Operation, Reach, Session};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    MessageEntry, MessagingError, ShowMessage,
    listing::{find, outside_context},
};
use crate::HOST;

/// Sends a message to one of the household's agents, or signed and encrypted to a contact.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct SendMessage {
    /// An agent or a contact; `agent:NAME` or `contact:NAME` if there are both
    pub to: String,
    /// The message, of up to 64 KiB; `-` reads standard input
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    /// Let only the household's own models have it
    #[arg(long)]
    #[serde(default)]
    pub local_only: bool,
}

/// Sends what is due of the message `id`, unless a daemon will. A failure shows in its entry.
fn carry_now(session: &mut Session, id: EntityId) -> Result<MessageEntry> {
    delivery::carry_now(session, HOST, id)?;
    session.call(ShowMessage { id: id.into() })
}

impl Operation for SendMessage {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    const REACH: Reach = Reach::Model;
    type Output = MessageEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<MessageEntry> {
        let scope_request = session.scope_request();
        let is_from_owner = session.caller().is_owner();
        if self.text.trim().is_empty() || self.text.len() > MAX_TEXT_BYTES {
            return Err(MessagingError::BadLength.into());
        }
        if self.local_only {
            session.caller().require_owner()?;
        }
        let outgoing = Outgoing {
            to: &self.to,
            text: self.text,
            is_local_only: self.local_only,
            is_from_owner,
        };
        let id = session.write(|writer| {
            let lens = outside_context(scope_request.scope(writer)?.lens)?;
            outgoing.record(writer, &lens)
        })?;
        carry_now(session, id)
    }
}

/// Has a message answered or sent after all, or else dropped.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct RetryMessage {
    /// Its id, or its first digits
    pub id: IdPrefix,
    /// Whether nothing more is to be done with it.
    #[arg(skip)]
    #[serde(skip)]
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
            if !self.drops && message.status() == Status::Answered && message.post.stop.is_none() {
                return Err(MessagingError::AlreadyAnswered.into());
            }
            writer.commit(id, if self.drops { &Progress::Dropped } else { &Progress::Retried })?;
            Ok(id)
        })?;
        carry_now(session, id)
    }
}

/// Drops a message. It is a type of its own since, unlike a retry, it contacts nobody.
#[derive(Deserialize, JsonSchema)]
pub(super) struct DropMessage {
    /// Its id, or its first digits
    id: IdPrefix,
}

impl Operation for DropMessage {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = MessageEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<MessageEntry> {
        session.call(RetryMessage { id: self.id, drops: true })
    }
}
