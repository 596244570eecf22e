//! This device's terms for working on a project.

use meshnode_error::Result;
use meshnode_proto::EntityId;
use meshnode_store::{View, Writer};
use serde::{Deserialize, Serialize};

/// The local records that hold the terms, by project.
const SPACE: &str = "projects";

/// What the owner has said of a project on this device. It is never synced, since it decides what
/// runs here.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Terms {
    /// The shell command that tests the project.
    pub test: Option<String>,
    /// Whether goals that have earned it may run unasked.
    pub is_autonomous: bool,
}

impl Terms {
    /// This device's terms for `project`.
    pub fn of(view: &View, project: EntityId) -> Result<Self> {
        Ok(view.local(SPACE, &project.to_string())?.unwrap_or_default())
    }

    /// Makes these the terms for `project`.
    pub fn save(&self, writer: &Writer, project: EntityId) -> Result<()> {
        Ok(writer.put_local(SPACE, &project.to_string(), self)?)
    }
}
