//! The places where this device leaves seeds and vaults.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
};

use meshnode_platform::file;
use meshnode_proto::{
    DeviceId, Time,
    sync::{Direction, Replica},
};
use meshnode_store::{Error as StoreError, Home, Position, Progress, Store, View, Writer};
use serde::{Deserialize, Serialize};

use crate::{
    Backlog, Error, Folder, Pulled, Pushed, Result,
    git::{self, Mirror},
};

/// A place that holds files. Each device has its own lists of them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Backend {
    /// A directory that something else copies between devices, or that they share.
    Folder {
        /// Its absolute path.
        path: PathBuf,
        /// The file system that it was on when it was added.
        volume: u64,
    },
    /// A git remote.
    Git {
        /// Its URL or absolute path.
        url: String,
    },
}

/// What a backend is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// Seeds.
    Sync,
    /// Vaults.
    Vaults,
}

impl Use {
    /// The key space of the local records that list the backends for this use.
    fn space(self) -> &'static str {
        match self {
            Self::Sync => "backends",
            Self::Vaults => "vault backends",
        }
    }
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
        let metadata = fs::metadata(&path).map_err(StoreError::at(&path))?;
        let volume = file::identity(&metadata).volume;
        Ok(Self::Folder { path, volume })
    }

    /// The git remote at `url`, once it has answered.
    pub fn git(url: &str, home: &Home) -> Result<Self> {
        // A remote on this machine is stored by its absolute path.
        let absolute = Path::new(url).canonicalize().ok();
        let local = absolute.and_then(|path| path.into_os_string().into_string().ok());
        let backend = Self::Git { url: local.unwrap_or_else(|| url.to_owned()) };
        // Reading fetches, which fails if the remote does not answer.
        backend.read(home, |_| Ok(()))?;
        Ok(backend)
    }

    /// This device's backends for `purpose`.
    pub fn all(view: &View, purpose: Use) -> Result<Vec<Self>> {
        Ok(view.locals(purpose.space())?.into_iter().map(|(_, backend)| backend).collect())
    }

    /// Adds the backend to this device's list.
    pub fn add(&self, writer: &Writer, purpose: Use) -> Result<(), StoreError> {
        writer.put_local(purpose.space(), &self.to_string(), self)
    }

    /// Takes the backend off this device's list. Its files stay.
    pub fn remove(&self, writer: &Writer, purpose: Use, home: &Home) -> Result<()> {
        writer.delete_local(purpose.space(), &self.to_string())?;
        if purpose == Use::Sync {
            self.forget_files(writer, home)?;
        }
        if let Self::Git { url } = self {
            Mirror::new(url, home).discard();
        }
        Ok(())
    }

    /// Drops what this device knows of the backend's seeds. The next sync reads and replaces them.
    pub fn forget_files(&self, writer: &Writer, home: &Home) -> Result<()> {
        Ok(self.files(home).forget(writer)?)
    }

    /// Checks this device's own seeds in a folder, has the next push replace those that are
    /// damaged, and returns how many are. With `only`, it checks one seed: that number, modulo the
    /// number of seeds, picks which.
    pub fn mark_rotten_seeds(&self, store: &mut Store, only: Option<usize>) -> Result<usize> {
        let Self::Folder { .. } = self else { return Ok(0) };
        self.read(&store.home().clone(), |folder| Ok(folder.mark_rotten(store, only)?))
    }

    /// Where the backend's files lie on this machine.
    pub fn directory(&self, home: &Home) -> PathBuf {
        match self {
            Self::Folder { path, .. } => path.clone(),
            Self::Git { url } => Mirror::new(url, home).files(),
        }
    }

    pub(crate) fn files(&self, home: &Home) -> Folder {
        Folder::new(&self.directory(home))
    }

    /// Fails if a folder is not really there. An empty mount point looks like a folder that
    /// someone cleared, except that it is on another file system.
    pub fn check(&self) -> Result<()> {
        let Self::Folder { path, volume } = self else { return Ok(()) };
        let is_there = fs::metadata(path).is_ok_and(|found| {
            let is_same_volume = file::identity(&found).volume == *volume;
            found.is_dir() && (is_same_volume || Folder::new(path).is_in_use())
        });
        if is_there { Ok(()) } else { Err(Error::Unmounted(path.clone())) }
    }

    /// Whether any seed of `device` has arrived.
    pub fn has_seeds_of(&self, device: DeviceId, home: &Home) -> bool {
        self.files(home).has_seeds_of(device)
    }

    /// What the backend lacks, and what in it could not be used.
    pub fn backlog(&self, view: &View, home: &Home) -> Result<Backlog> {
        Ok(self.files(home).backlog(view)?)
    }

    /// Whether other members have left seeds there that this device has not looked at.
    pub fn has_unread_seeds(&self, view: &View, home: &Home) -> Result<bool> {
        Ok(self.files(home).has_unread_seeds(view)?)
    }

    /// When this device last wrote a seed there, and the position that its seeds reach.
    pub fn last_push(&self, view: &View, home: &Home) -> Result<Option<(Time, Position)>> {
        Ok(self.files(home).last_push(view)?)
    }

    /// Waits until no other process of this home works on the backend's files.
    pub(crate) fn lock(&self, home: &Home) -> Result<fs::File> {
        let hash = blake3::hash(self.to_string().as_bytes()).to_hex();
        Ok(home.lock(&format!("backend-{}", &hash[..16]))?)
    }

    /// Runs `work` on the backend's current files, while no other process of this home uses them.
    pub fn read<T>(&self, home: &Home, work: impl FnOnce(&Folder) -> Result<T>) -> Result<T> {
        let _lock = self.lock(home)?;
        match self {
            Self::Folder { .. } => self.check()?,
            Self::Git { url } => Mirror::new(url, home).fetch()?,
        }
        work(&self.files(home))
    }

    /// Like [`Backend::read`], and then sends off what `work` put in this device's subfolder.
    pub fn write<T>(
        &self,
        store: &mut Store,
        work: impl FnOnce(&Folder, &mut Store) -> Result<T>,
    ) -> Result<T> {
        let home = store.home().clone();
        self.read(&home, |folder| {
            let output = work(folder, store)?;
            if let Self::Git { url } = self {
                Mirror::new(url, &home).push(store.device())?;
            }
            Ok(output)
        })
    }

    /// Pulls, pushes, or pulls and then pushes.
    pub fn sync(
        &self,
        store: &mut Store,
        direction: Direction,
        progress: Progress,
    ) -> Result<Round> {
        self.write(store, |folder, store| {
            let mut round = Round::default();
            if direction != Direction::Push {
                round.pulled = folder.pull(store, progress)?;
                // What came in may show that another home writes in this subfolder.
                store.take_own_key()?;
            }
            if direction != Direction::Pull {
                round.pushed = folder.push(store, progress)?;
            }
            Ok(round)
        })
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder { path, .. } => path.display().fmt(f),
            Self::Git { url } => git::shown(url).fmt(f),
        }
    }
}
