//! Chat services, each reached through an adapter. A channel is one device's own record, and is never synced.

mod adapter;
mod guard;
mod split;
pub mod telegram;
mod trail;
pub mod wire;

use std::path::PathBuf;

pub use adapter::Adapter;
pub use guard::{Admission, Guard};
use meshnode_error::Noun;
use meshnode_proto::EntityId;
use meshnode_store::{Result, View, Writer};
use serde::{Deserialize, Serialize};
pub use split::split;
pub use trail::{ChannelEvent, Note};

const SPACE: &str = "channels";

/// The adapter program that runs a channel.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Program {
    /// The built-in adapter for Telegram.
    Telegram(telegram::Bot),
    /// A program that the owner supplies.
    Other {
        /// Its program and arguments.
        command: Vec<String>,
        /// The folder that it runs in.
        directory: PathBuf,
        /// The names of the secrets that it gets as environment variables.
        secrets: Vec<String>,
    },
}

/// A connection between one agent and one chat service.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Channel {
    /// The name that the owner gave the channel.
    pub name: String,
    /// The agent that answers on it.
    pub agent: EntityId,
    /// The adapter that runs it.
    pub program: Program,
    /// The longest message that its service takes, in UTF-16 units.
    pub limit: usize,
    /// The rules of who gets in.
    pub guard: Guard,
    /// How many notes have been written to each trail: `[traffic, logins]`.
    pub noted: [u64; 2],
}

impl Channel {
    /// Lists this device's channels.
    pub fn all(view: &View) -> Result<Vec<Self>> {
        Ok(view.locals(SPACE)?.into_iter().map(|(_, channel)| channel).collect())
    }

    /// Finds the channel called `name`.
    pub fn of(view: &View, name: &str) -> Result<Option<Self>> {
        view.local(SPACE, name)
    }

    /// Like [`Channel::of`], for a `name` that a person has typed. It fails if there is no such channel.
    pub fn named(view: &View, name: &str) -> meshnode_error::Result<Self> {
        let noun = Noun::new("channel").added_by("channel add");
        Ok(noun.find(name, Self::all(view)?, |channel| &channel.name)?)
    }

    /// Saves the channel, replacing any of the same name.
    pub fn save(&self, writer: &Writer) -> Result<()> {
        writer.put_local(SPACE, &self.name, self)
    }

    /// Clears the channel from the disk, with its credentials and its audit trail.
    pub fn remove(&self, writer: &Writer) -> Result<()> {
        for space in self.trail_spaces() {
            writer.clear_locals(&space)?;
        }
        writer.delete_local(SPACE, &self.name)?;
        writer.scrub_afterwards()
    }
}
