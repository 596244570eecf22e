//! The files of a device's directory.

use std::{
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use zeroize::Zeroizing;

use crate::{DeviceKey, Error, Result};

/// The layout of a home that this build writes, and the newest that it opens.
pub(crate) const FORMAT: u64 = 1;
const FORMAT_FILE: &str = "format";
const FORMAT_PREFIX: &str = "meshnode home ";
const KEY_FILE: &str = "device.key";
const KEY_FILE_HEADING: &str = "\
# This device's secret keys, as an age identity file. Keep it private and unedited:
# the first key also unlocks this home's database.
";

/// A device's directory, whether or not it holds a home yet.
#[derive(Debug, Clone)]
pub struct Home(PathBuf);

impl Home {
    /// The home at `path`. Touches nothing.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Its directory.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The age identity file with this device's keys.
    pub fn key_file(&self) -> PathBuf {
        self.0.join(KEY_FILE)
    }

    /// The encrypted database.
    pub fn database(&self) -> PathBuf {
        self.0.join("log.db")
    }

    /// Whether a household has been created or joined here.
    pub fn exists(&self) -> bool {
        self.database().exists()
    }

    /// Makes the directory, private to its owner, unless it holds someone else's files.
    pub fn prepare(&self) -> Result<()> {
        fs::create_dir_all(&self.0).map_err(Error::at(&self.0))?;
        let mut names = Vec::new();
        for entry in fs::read_dir(&self.0).map_err(Error::at(&self.0))? {
            names.push(entry.map_err(Error::at(&self.0))?.file_name());
        }
        if names.iter().any(|name| name == FORMAT_FILE) {
            return self.check_format();
        }
        let harmless =
            |name: &str| name.starts_with('.') || ["config.toml", "lost+found"].contains(&name);
        if !names.iter().all(|name| name.to_str().is_some_and(harmless)) {
            return Err(Error::NotEmpty(self.0.clone()));
        }
        fs::set_permissions(&self.0, Permissions::from_mode(0o700)).map_err(Error::at(&self.0))?;
        write_atomically(&self.0.join(FORMAT_FILE), format!("{FORMAT_PREFIX}{FORMAT}\n").as_bytes())
    }

    /// Refuses a home that a later version wrote.
    pub(crate) fn check_format(&self) -> Result<()> {
        let path = self.0.join(FORMAT_FILE);
        let text = match fs::read_to_string(&path) {
            Err(e) if e.kind() == io::ErrorKind::NotFound && !self.exists() => {
                return Err(Error::NoHome(self.0.clone()));
            }
            read => read.map_err(Error::at(&path))?,
        };
        match text.trim().strip_prefix(FORMAT_PREFIX).and_then(|n| n.parse().ok()) {
            Some(FORMAT) => Ok(()),
            Some(newer) if newer > FORMAT => Err(Error::NewerHome(newer)),
            _ => Err(Error::Damaged(format!("{} does not name a format", path.display()))),
        }
    }

    /// Every key that this home has had, oldest first. Never empty.
    pub fn keys(&self) -> Result<Vec<DeviceKey>> {
        let path = self.key_file();
        let text = Zeroizing::new(fs::read_to_string(&path).map_err(Error::at(&path))?);
        let lines = text.lines().map(str::trim).filter(|l| !l.is_empty() && !l.starts_with('#'));
        let keys: Option<Vec<_>> = lines.map(DeviceKey::parse).collect();
        keys.filter(|keys| !keys.is_empty()).ok_or(Error::WrongKey(path))
    }

    /// Adds a key. The older ones stay, to open the database and the seeds addressed to them.
    pub fn add_key(&self, key: &DeviceKey) -> Result<()> {
        let _lock = self.lock("key")?;
        let older =
            if self.exists() || self.key_file().exists() { self.keys()? } else { Vec::new() };
        let mut text = Zeroizing::new(KEY_FILE_HEADING.to_owned());
        for key in older.iter().chain([key]) {
            text.push_str(&key.to_line());
            text.push('\n');
        }
        write_atomically(&self.key_file(), text.as_bytes())
    }

    /// Opens the file behind the lock called `name`, without taking it.
    pub fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.0.join(format!("{name}.lock"));
        File::options().create(true).append(true).open(&path).map_err(Error::at(&path))
    }

    /// Waits for the lock called `name`. It is released when the file is dropped or its process
    /// dies, so it is never stale.
    pub fn lock(&self, name: &str) -> Result<File> {
        let file = self.lock_file(name)?;
        file.lock().map_err(Error::at(&self.0))?;
        Ok(file)
    }

    /// Waits for a turn to write. SQLite's own waiting polls and times out, so a long import
    /// could starve other writers; here it must queue again behind them after each batch.
    pub(crate) fn write_turn(&self) -> Result<File> {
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
        File::open(directory)?.sync_all()
    };
    write().map_err(Error::at(path))
}
