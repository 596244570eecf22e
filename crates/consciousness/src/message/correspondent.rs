//! Whom this device takes unsigned files from, and how it reaches contacts. None of it is synced.

use std::{fmt, path::PathBuf};

use meshnode_store::{Result, View, Writer};
use serde::{Deserialize, Serialize};

use super::Peer;

const SPACE: &str = "correspondents";

/// Where a peer's messages go.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Destination {
    /// Into a folder, as files.
    Folder(PathBuf),
    /// To a daemon.
    Address(String),
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::Address(address) => address.fmt(f),
        }
    }
}

/// An allowed sender of unsigned files, or a contact that has a way.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Correspondent {
    /// Who the correspondent is.
    pub peer: Peer,
    /// Where its messages go, if not to the outbox.
    pub way: Option<Destination>,
}

impl Correspondent {
    /// Lists this device's correspondents.
    pub fn all(view: &View) -> Result<Vec<Self>> {
        Ok(view.locals(SPACE)?.into_iter().map(|(_, correspondent)| correspondent).collect())
    }

    /// Finds the record for `peer`.
    pub fn of(view: &View, peer: &Peer) -> Result<Option<Self>> {
        view.local(SPACE, &peer.to_string())
    }

    /// Saves the correspondent, replacing any record for the same peer.
    pub fn save(&self, writer: &Writer) -> Result<()> {
        writer.put_local(SPACE, &self.peer.to_string(), self)
    }

    /// Deletes the correspondent's record.
    pub fn remove(&self, writer: &Writer) -> Result<()> {
        writer.delete_local(SPACE, &self.peer.to_string())?;
        Ok(())
    }
}
