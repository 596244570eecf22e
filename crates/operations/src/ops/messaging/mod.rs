//! The operations on messages: sending and reading them, and saying who may write.

mod channels;
mod correspondents;
pub(super) mod entries;
mod error;
mod listing;
mod sending;

pub use channels::{
    AddChannel, ChannelEntry, ChannelLog, Channels, NewPin, NoteEntry, PinMade, RemoveChannel,
};
pub use correspondents::{
    AllowSender, CorrespondentEntry, Correspondents, DisallowSender, RouteContact,
};
pub use error::{AddChannelError, MessagingError};
pub use listing::{
    Consciousness, Figures, HeldFile, HeldFiles, MessageEntry, Messages, ResponseEntry, ShowMessage,
};
pub(crate) use meshnode_consciousness::delivery::drop_erased_envelopes;
pub use meshnode_consciousness::{delivery::Mailbox, message::Status as MessageStatus};
pub use sending::{RetryMessage, SendMessage};
