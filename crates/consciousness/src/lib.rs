//! The agent's runtime: all that it does with a language model.
//!
//! - [`models`] chooses and calls models, and [`turn`] gets one answer out of them, with their [`tools`].
//! - [`processing`] has them suggest memories, and [`work`] has them change code.
//! - [`message`] and [`channel`] hold what others write. [`delivery`] takes that in and sends the
//!   answers, which [`replying`] gives.
//!
//! Where the runtime needs an operation, it calls a [`Host`].
//!
//! A model's answer is an event's payload, so a replay asks no model. This crate never touches the terminal.

pub mod channel;
mod conversation;
pub mod copies;
pub mod delivery;
mod exchange;
mod host;
mod masking;
pub mod message;
pub mod models;
pub mod processing;
pub mod replying;
mod suggestion;
pub mod tools;
pub mod turn;
pub mod work;

pub use conversation::Conversation;
pub use exchange::{Answer, Exchange, Verdict};
pub use host::{BriefRequest, Host};
pub use masking::{masked, secrets_of};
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
