//! What an agent does with a model: conversations, messages, channels, suggestions and tools.
//!
//! A model's answer is an event's payload, so a replay asks no model. This crate never touches the terminal.

pub mod channel;
pub mod child;
mod conversation;
pub mod copies;
mod exchange;
pub mod message;
pub mod processing;
mod suggestion;
pub mod tools;

pub use conversation::Conversation;
pub use exchange::{Answer, Exchange, Verdict};
use meshnode_store::Registry;
pub use suggestion::{Outcome, Suggestion};

/// Adds this crate's kinds of entity to `registry`.
pub fn register(registry: Registry) -> Registry {
    registry
        .with_projected::<Exchange>()
        .with::<conversation::StaysLocal>()
        .with_projected::<Suggestion>()
        .with_projected::<message::Message>()
        .with::<message::Roster>()
}
