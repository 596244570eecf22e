//! The files that hold all of a job's output on this device.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use meshnode_proto::EntityId;
use meshnode_store::Home;

/// A log is set aside at this size, in place of the one before.
pub const MAX_BYTES: u64 = 4 << 20;

/// Where the logs are.
pub fn folder(home: &Home) -> PathBuf {
    home.path().join("job-logs")
}

/// The earlier and the present log of `job`.
pub fn files(home: &Home, job: EntityId) -> [PathBuf; 2] {
    ["log.1", "log"].map(|ending| folder(home).join(format!("{job}.{ending}")))
}

pub(crate) fn heading(time: meshnode_proto::Time, run: EntityId) -> String {
    let time = jiff::Timestamp::from_millisecond(time.0).unwrap_or_default();
    let time = time.display_with_offset(jiff::tz::TimeZone::system().to_offset(time));
    format!("--- {time:.0} run {}\n", run.short())
}

/// Makes `folder` for its owner alone, unless it is there. A link in its place is refused.
pub(crate) fn make_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    match fs::symlink_metadata(folder)?.is_dir() {
        true => Ok(()),
        false => Err(io::Error::other(format!(
            "{} is a link; `meshnode doctor` mends that",
            folder.display()
        ))),
    }
}

/// Adds `bytes` to the log of `job`. It is opened each time, since another run may have set it aside.
pub(crate) fn append(home: &Home, job: EntityId, bytes: &[u8]) -> io::Result<()> {
    let [earlier, present] = files(home, job);
    make_folder(&folder(home))?;
    if fs::metadata(&present).is_ok_and(|log| log.len() >= MAX_BYTES) {
        fs::rename(&present, earlier)?;
    }
    File::options().create(true).append(true).mode(0o600).open(present)?.write_all(bytes)
}
