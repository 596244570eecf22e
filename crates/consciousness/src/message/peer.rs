//! Who is on the other side of a message, and so what its answer may draw on.

use std::fmt;

use meshnode_proto::{Domain, MAX_NAME_BYTES};
use serde::{Deserialize, Serialize};

/// How a peer is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sort {
    /// The owner, at one of the household's devices.
    Owner,
    /// Another of the household's agents.
    Agent,
    /// A contact, by its signature.
    Contact,
    /// Whoever an unsigned file says that it is from.
    File,
    /// The owner, logged in to a channel.
    Login,
    /// Anyone else on a channel.
    Public,
}

/// The other side of a message.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Peer {
    /// How it is known.
    pub sort: Sort,
    /// Its name, its channel's, or `CHANNEL/USER`, which `/CHAT` may follow. The owner has none.
    pub name: String,
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.sort {
            Sort::Owner => "owner",
            Sort::Agent => "agent:",
            Sort::Contact => "contact:",
            Sort::File => "file:",
            Sort::Login => "owner:",
            Sort::Public => "public:",
        };
        write!(f, "{prefix}{}", self.name)
    }
}

impl Peer {
    /// The peer called `name`, in any letter case.
    pub fn new(sort: Sort, name: &str) -> Self {
        Self { sort, name: name.trim().to_lowercase() }
    }

    /// The name of the peer's channel, if it is on one.
    pub fn channel(&self) -> Option<&str> {
        match self.sort {
            Sort::Login | Sort::Public => self.name.split('/').next(),
            Sort::Owner | Sort::Agent | Sort::Contact | Sort::File => None,
        }
    }

    /// The privacy context in which the peer is answered. The owner has none.
    pub fn context(&self) -> Option<String> {
        let name = match self.sort {
            Sort::Owner | Sort::Login => return None,
            Sort::Public => format!("public:{}", self.channel()?),
            _ => self.to_string(),
        };
        if name.len() <= MAX_NAME_BYTES {
            return Some(name);
        }
        // A name that is too long is cut, and ends in a hash that keeps it distinct.
        let hash = Domain::new("context").short_hash(&[name.as_bytes()]).to_string();
        let end = name.floor_char_boundary(MAX_NAME_BYTES - "~".len() - hash.len());
        Some(format!("{}~{hash}", &name[..end]))
    }
}
