//! The places that this device syncs through.

use std::{
    fmt, fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use meshnode_proto::sync::Direction;
use meshnode_store::{Error as StoreError, Home, Progress, Store, View, Writer};
use serde::{Deserialize, Serialize};

use crate::{Backlog, Error, Folder, Pulled, Pushed, Result};

const BACKENDS: &str = "backends";

/// A place that holds seeds. Each device has its own list.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Backend {
    /// A directory that something else copies between devices, or that they share.
    Folder {
        /// Its absolute path.
        path: PathBuf,
        /// The file system that it was on when it was added.
        volume: u64,
    },
}

/// What one sync through one backend did.
#[derive(Debug, Default)]
pub struct Round {
    /// What came in.
    pub pulled: Pulled,
    /// What went out.
    pub pushed: Pushed,
}

impl Backend {
    /// The folder at `path`, which is made if it is missing.
    pub fn folder(path: &Path, home: &Home) -> Result<Self> {
        fs::create_dir_all(path).map_err(StoreError::at(path))?;
        let path = path.canonicalize().map_err(StoreError::at(path))?;
        let home = home.path().canonicalize().map_err(StoreError::at(home.path()))?;
        if home.starts_with(&path) || path.starts_with(&home) {
            return Err(Error::Nested(path));
        }
        if path.to_str().is_none() {
            return Err(Error::NotText(path));
        }
        let volume = fs::metadata(&path).map_err(StoreError::at(&path))?.dev();
        Ok(Self::Folder { path, volume })
    }

    /// This device's backends.
    pub fn all(view: &View) -> Result<Vec<Self>> {
        Ok(view.locals(BACKENDS)?.into_iter().map(|(_, backend)| backend).collect())
    }

    /// Adds it to this device's list.
    pub fn add(&self, writer: &Writer) -> Result<(), StoreError> {
        writer.put_local(BACKENDS, &self.to_string(), self)
    }

    /// Takes it off this device's list. Its files stay.
    pub fn remove(&self, writer: &Writer) -> Result<()> {
        writer.delete_local(BACKENDS, &self.to_string())?;
        Ok(self.files().forget(writer)?)
    }

    pub(crate) fn files(&self) -> Folder {
        let Self::Folder { path, .. } = self;
        Folder::new(path)
    }

    /// Fails if the folder is not really there. An empty mount point looks like a folder that
    /// someone cleared, except that it is on another file system.
    pub fn check(&self) -> Result<()> {
        let Self::Folder { path, volume } = self;
        match fs::metadata(path) {
            Ok(found) if found.is_dir() && (found.dev() == *volume || self.files().is_in_use()) => {
                Ok(())
            }
            _ => Err(Error::Unmounted(path.clone())),
        }
    }

    /// What it lacks, and what in it could not be used.
    pub fn backlog(&self, view: &View) -> Result<Backlog> {
        Ok(self.files().backlog(view)?)
    }

    /// Pulls, pushes, or pulls and then pushes.
    pub fn sync(
        &self,
        store: &mut Store,
        direction: Direction,
        progress: Progress,
    ) -> Result<Round> {
        let _one_at_a_time = store.home().lock("sync")?;
        self.check()?;
        let (folder, mut round) = (self.files(), Round::default());
        if direction != Direction::Push {
            round.pulled = folder.pull(store, progress)?;
        }
        if direction != Direction::Pull {
            round.pushed = folder.push(store, progress)?;
        }
        Ok(round)
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Folder { path, .. } = self;
        path.display().fmt(f)
    }
}
