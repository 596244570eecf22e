//! Getting messages into the log, and out to their peers: by files, by the network and on channels.
//!
//! In: an [`Inbox`] reads a [`Mailbox`]'s files, and a [`SenderVerifier`] says who each is from.
//! Out: a [`Schedule`] says what is due, and each [`Delivery`] goes by its peer's [`Transport`].

mod carrying;
mod channels;
mod error;
mod inbox;
mod mailbox;
mod outbox;
mod receiving;
mod schedule;
mod sending;
mod verifying;

pub use carrying::{Transport, transport_for};
pub use channels::{start_adapter, take_from_channel};
pub use error::DeliveryError;
pub use inbox::Inbox;
pub use mailbox::Mailbox;
pub use outbox::drop_erased_envelopes;
pub use receiving::{Incoming, Taken, take_letter};
pub use schedule::{Delivery, Schedule};
pub use sending::{Outgoing, carry_now, is_looping};
pub use verifying::SenderVerifier;
