//! The operations on messages: sending and reading them, and saying who may write.

mod channels;
mod correspondents;
pub(super) mod entries;
mod error;
mod listing;
mod sending;

pub use channels::*;
pub use correspondents::*;
pub use error::*;
pub use listing::*;
pub use meshnode_consciousness::{delivery::Mailbox, message::Status as MessageStatus};
pub use sending::*;
