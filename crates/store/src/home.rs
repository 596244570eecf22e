//! The files of a device's directory.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::UNIX_EPOCH,
};

use meshnode_platform::{
    file,
    socket::{self, WakeListener},
};

use crate::{
    Error, Result,
    key_file::Unlocking,
    migration::{FORMAT, OLDEST_FORMAT},
};

const FORMAT_FILE: &str = "format";
const FORMAT_PREFIX: &str = "meshnode home ";
const WAKE_SOCKET: &str = "wake.sock";

/// A device's directory, whether or not it holds a home yet.
#[derive(Clone)]
pub struct Home {
    path: PathBuf,
    pub(crate) unlocking: Arc<Unlocking>,
    /// Whether its database is a second one, which is to replace a damaged one.
    pub(crate) is_draft: bool,
}

impl Home {
    /// The home at `path`. Touches nothing.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), unlocking: Arc::default(), is_draft: false }
    }

    /// The home's directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The encrypted database.
    pub fn database(&self) -> PathBuf {
        self.path.join(if self.is_draft { "draft.db" } else { "log.db" })
    }

    /// The same home, with the database that a salvage builds in place of its own.
    pub(crate) fn draft(&self) -> Self {
        Self { is_draft: true, ..self.clone() }
    }

    /// Whether a household has been created or joined here.
    pub fn exists(&self) -> bool {
        self.database().exists()
    }

    /// Makes the directory, private to its owner, unless it holds someone else's files.
    pub fn prepare(&self) -> Result<()> {
        fs::create_dir_all(&self.path).map_err(Error::at(&self.path))?;
        let mut names = Vec::new();
        for entry in fs::read_dir(&self.path).map_err(Error::at(&self.path))? {
            names.push(entry.map_err(Error::at(&self.path))?.file_name());
        }
        if names.iter().any(|name| name == FORMAT_FILE) {
            // It was prepared before. Only its format is left to check.
            self.format()?;
            return Ok(());
        }
        let harmless =
            |name: &str| name.starts_with('.') || ["config.toml", "lost+found"].contains(&name);
        if !names.iter().all(|name| name.to_str().is_some_and(harmless)) {
            return Err(Error::NotEmpty(self.path.clone()));
        }
        file::set_mode(&self.path, file::PRIVATE_FOLDER).map_err(Error::at(&self.path))?;
        write_atomically(
            &self.path.join(FORMAT_FILE),
            format!("{FORMAT_PREFIX}{FORMAT}\n").as_bytes(),
        )
    }

    /// The format that the home's `format` file names, unless this build cannot open that.
    pub(crate) fn format(&self) -> Result<u64> {
        let path = self.path.join(FORMAT_FILE);
        let text = match fs::read_to_string(&path) {
            Err(e) if e.kind() == io::ErrorKind::NotFound && !self.exists() => {
                return Err(Error::NoHome(self.path.clone()));
            }
            read => read.map_err(Error::at(&path))?,
        };
        match text.trim().strip_prefix(FORMAT_PREFIX).and_then(|n| n.parse().ok()) {
            Some(known @ OLDEST_FORMAT..=FORMAT) => Ok(known),
            Some(newer) if newer > FORMAT => Err(Error::NewerHome(newer)),
            Some(older) => Err(Error::OlderHome(older)),
            None => Err(Error::Damaged(format!("{} does not name a format", path.display()))),
        }
    }

    /// Whether opening the home will migrate it.
    pub fn is_due_for_migration(&self) -> bool {
        self.format().is_ok_and(|format| format < FORMAT) && self.exists()
    }

    /// Has the `format` file name the present format. It is overwritten in place, since a new file
    /// would change the home's [birthmark](Home::birthmark).
    pub(crate) fn mark_current(&self) -> Result<()> {
        let path = self.path.join(FORMAT_FILE);
        let overwrite = || {
            let mut file = File::options().write(true).open(&path)?;
            file.write_all(format!("{FORMAT_PREFIX}{FORMAT}\n").as_bytes())?;
            file.sync_all()
        };
        overwrite().map_err(Error::at(&path))
    }

    /// A listener that is woken whenever any process has written to this home. Only the daemon, of
    /// which there is one, may ask for it.
    pub fn listen_for_writes(&self) -> io::Result<WakeListener> {
        WakeListener::bind(&self.path, WAKE_SOCKET)
    }

    /// Tells the daemon, if there is one, of a write. If its queue is full, it already knows.
    pub fn announce_write(&self) {
        let _ = socket::wake(&self.path, WAKE_SOCKET);
    }

    /// A value that differs between a home and any copy of it, and that a rename keeps: the inode
    /// of the `format` file, and its time of creation where the file system has one.
    pub fn birthmark(&self) -> Result<(u64, Option<u128>)> {
        let path = self.path.join(FORMAT_FILE);
        let metadata = fs::metadata(&path).map_err(Error::at(&path))?;
        let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Ok((file::identity(&metadata).number, born.map(|since| since.as_nanos())))
    }

    /// Opens the file behind the lock called `name`, without taking it.
    pub fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.path.join(format!("{name}.lock"));
        File::options().create(true).append(true).open(&path).map_err(Error::at(&path))
    }

    /// Waits for the lock called `name`. It is released when the file is dropped or its process
    /// dies, so it is never stale.
    pub fn lock(&self, name: &str) -> Result<File> {
        let file = self.lock_file(name)?;
        file.lock().map_err(Error::at(&self.path))?;
        Ok(file)
    }

    /// Waits for a turn to write. SQLite's own waiting polls and times out, so a long import
    /// could starve other writers; here it must queue again behind them after each batch.
    pub(crate) fn write_turn(&self) -> Result<File> {
        if self.is_draft {
            return self.lock("draft");
        }
        let _next_in_line = self.lock("queue")?;
        self.lock("write")
    }
}

/// Durably replaces the file at `path` with one that only its owner can read.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let directory =
            path.parent().filter(|p| !p.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        file::sync_folder(directory)
    };
    write().map_err(Error::at(path))
}
