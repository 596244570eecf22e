//! The operations on messages: taking them in, sending them, and saying who may write.

mod arriving;
mod carrying;
mod channels;
mod correspondents;
pub(super) mod entries;
mod listing;
mod mailbox;
mod outbox;
mod sending;

pub use arriving::{Incoming, Judge, Taken, take_letter};
pub use carrying::{Road, carry, road_for};
pub use channels::{
    AddChannel, ChannelEntry, ChannelLog, Channels, NewPin, NoteEntry, PinMade, RemoveChannel,
    hear, note_sent,
};
pub use correspondents::{
    AllowSender, CorrespondentEntry, Correspondents, DisallowSender, RouteContact,
};
pub use listing::{
    Consciousness, Figures, HeldFile, HeldFiles, MessageEntry, Messages, ResponseEntry, ShowMessage,
};
pub use mailbox::Mailbox;
use meshnode_consciousness::message::{MAX_TEXT_BYTES, rules::MAX_TROUBLE_BYTES};
pub(crate) use outbox::drop_erased_envelopes;
pub use sending::{RetryMessage, SendMessage};

use crate::ops::mask;

/// A text as it is kept.
fn cleaned(mut text: String) -> String {
    mask([&mut text]);
    text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
    text
}

/// An account of what went wrong, as it is kept.
pub fn trouble(why: &str) -> String {
    let why = cleaned(why.to_owned());
    why[..why.floor_char_boundary(MAX_TROUBLE_BYTES)].to_owned()
}
