//! A channel's audit trail. It holds no message's text.

use meshnode_proto::{EntityId, Time};
use meshnode_store::{Result, View, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Channel;

/// How many notes each trail keeps. A newer note overwrites the oldest.
const KEPT: u64 = 1000;
// A channel has two trails, so that a flood of messages pushes out no login. These are their
// positions in `Channel::noted` and `Channel::trail_spaces`.
const TRAFFIC: usize = 0;
const LOGINS: usize = 1;

/// Something that happened on a channel.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Deed")] // The API's schema has this name.
pub enum ChannelEvent {
    /// A message of the owner's was taken in.
    OwnerMessage,
    /// A message from the public was taken in.
    PublicMessage,
    /// A message was turned away.
    Refused,
    /// An answer or a notice was sent.
    Sent,
    /// A PIN was made.
    NewPin,
    /// The owner logged in.
    Login,
    /// The owner logged out.
    Logout,
    /// A PIN was wrong.
    WrongPin,
    /// Too many PINs were wrong, and logins are locked for a while.
    LockOut,
}

impl ChannelEvent {
    /// The trail in which this deed is noted.
    fn trail(self) -> usize {
        match self {
            Self::OwnerMessage | Self::PublicMessage | Self::Refused | Self::Sent => TRAFFIC,
            Self::NewPin | Self::Login | Self::Logout | Self::WrongPin | Self::LockOut => LOGINS,
        }
    }
}

/// One entry of an audit trail.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Note {
    /// When it happened.
    pub time: Time,
    /// What happened.
    pub deed: ChannelEvent,
    /// The user's id on the chat service.
    pub user: Option<String>,
    /// The message that it concerns.
    pub message: Option<EntityId>,
    /// The note's position among those of both trails.
    place: u64,
}

impl Channel {
    /// The names under which the two trails are stored.
    pub(super) fn trail_spaces(&self) -> [String; 2] {
        ["traffic", "logins"].map(|trail| format!("channel {} {trail}", self.name))
    }

    /// Adds a note to the audit trail, and saves the channel.
    pub fn note(
        &mut self,
        writer: &Writer,
        deed: ChannelEvent,
        user: Option<&str>,
        message: Option<EntityId>,
    ) -> Result<()> {
        let note = Note {
            time: writer.now(),
            deed,
            user: user.map(str::to_owned),
            message,
            place: self.noted.iter().sum(),
        };
        let trail = deed.trail();
        let slot = self.noted[trail] % KEPT;
        writer.put_local(&self.trail_spaces()[trail], &slot.to_string(), &note)?;
        self.noted[trail] += 1;
        self.save(writer)
    }

    /// Reads the audit trail, oldest note first.
    pub fn trail(&self, view: &View) -> Result<Vec<Note>> {
        let mut all = Vec::new();
        for space in self.trail_spaces() {
            all.extend(view.locals::<Note>(&space)?.into_iter().map(|(_, note)| note));
        }
        all.sort_by_key(|note| note.place);
        Ok(all)
    }
}
