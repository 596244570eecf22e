//! Sync through a folder that Syncthing, a USB stick or a network share carries.
//!
//! A device writes only immutable, uniquely named files in its own subfolder, so the carrier
//! never sees a conflict. Nothing in the folder is trusted.

mod audience;
mod files;
mod name;
mod pairing;
mod pull;
mod push;
mod vault;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

pub(crate) use files::{is_subfolder, subfolder};
use meshnode_proto::DeviceId;
use meshnode_store::{Result, View, Writer};
pub use pull::{Pulled, Trouble};
pub use push::Pushed;
pub use vault::Vault;
pub(crate) use vault::{certificates_in, check_vault, holds_content_of, merge_vault};

/// A directory of seeds.
#[derive(Debug, Clone)]
pub struct Folder {
    root: PathBuf,
}

/// What is unfinished between a device and a folder, as of their last sync.
#[derive(Debug, Default)]
pub struct Backlog {
    /// Events held here that are not in this device's seeds there.
    pub unpushed: u64,
    /// Seeds whose events wait for earlier ones.
    pub early_seeds: usize,
    /// Members whose seeds are all addressed to others. They write them again once they hear of
    /// this device.
    pub closed: BTreeSet<DeviceId>,
    /// Files that could not be used.
    pub troubles: Vec<Trouble>,
}

impl Folder {
    /// The folder at `root`.
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned() }
    }

    /// The key space of the local records of the files that this device has read there.
    fn read_space(&self) -> String {
        format!("read {}", self.root.display())
    }

    /// The key space of the local records of the seeds that this device has written there.
    fn written_space(&self) -> String {
        format!("written {}", self.root.display())
    }

    /// Drops this device's records of what it has read and written here.
    pub(crate) fn forget(&self, writer: &Writer) -> Result<()> {
        writer.clear_locals(&self.read_space())?;
        writer.clear_locals(&self.written_space())
    }

    pub(crate) fn has_seeds_of(&self, device: DeviceId) -> bool {
        !self.list_in(&subfolder(device), name::SUFFIX).is_empty()
    }

    pub(crate) fn has_unread_seeds(&self, view: &View) -> Result<bool> {
        let records = self.read_records(view)?;
        let others = view.membership.members().filter(|member| member.id != view.device);
        let mut seeds = others.flat_map(|other| self.list_in(&subfolder(other.id), name::SUFFIX));
        Ok(seeds.any(|(name, _)| !records.contains_key(&name)))
    }

    pub(crate) fn backlog(&self, view: &View) -> Result<Backlog> {
        let written = self.written(view)?;
        let present = written.iter().filter(|(name, _)| self.path(name).exists());
        let pushed = present.map(|(_, seed)| seed.last).max().unwrap_or(0);
        let mut backlog = Backlog { unpushed: view.event_count() - pushed, ..Backlog::default() };

        let records = self.read_records(view)?;
        for member in view.membership.members().filter(|member| member.id != view.device) {
            let directory = subfolder(member.id);
            let mut seeds =
                records.iter().filter(|(name, _)| name.starts_with(&directory)).peekable();
            let has_seeds = seeds.peek().is_some();
            if has_seeds && seeds.all(|(_, record)| record.is_for_others()) {
                backlog.closed.insert(member.id);
            }
        }
        for (name, record) in records {
            if record.outcome == pull::Outcome::Early {
                backlog.early_seeds += 1;
            }
            if let Some(trouble) = self.trouble(&name, &record.outcome) {
                backlog.troubles.push(trouble);
            }
        }
        Ok(backlog)
    }
}
