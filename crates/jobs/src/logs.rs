//! The files that hold all of a job's output on this device.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use meshnode_platform::file;
use meshnode_proto::{EntityId, Time};
use meshnode_store::Home;

/// At this size a log is rotated: it replaces the earlier log, and a new one starts.
pub const MAX_BYTES: u64 = 4 << 20;

/// The folder that holds the logs.
pub fn folder(home: &Home) -> PathBuf {
    home.path().join("job-logs")
}

/// The earlier and the present log of `job`.
pub fn files(home: &Home, job: EntityId) -> [PathBuf; 2] {
    ["log.1", "log"].map(|ending| folder(home).join(format!("{job}.{ending}")))
}

/// The line that starts a run's part of the log, with the local time.
pub(crate) fn heading(time: Time, run: EntityId) -> String {
    let time = jiff::Timestamp::from_millisecond(time.0).unwrap_or_default();
    let offset = jiff::tz::TimeZone::system().to_offset(time);
    let time = time.display_with_offset(offset);
    format!("--- {time:.0} run {}\n", run.short())
}

/// Makes `folder` for its owner alone, unless it is there. A link in its place is refused.
pub(crate) fn make_folder(folder: &Path) -> io::Result<()> {
    file::create_private_folder(folder)?;
    if !fs::symlink_metadata(folder)?.is_dir() {
        let why = format!("{} is a link; `meshnode doctor` mends that", folder.display());
        return Err(io::Error::other(why));
    }
    Ok(())
}

/// Adds `bytes` to the log of `job`. The file is opened each time, since another run may have
/// rotated it.
pub(crate) fn append(home: &Home, job: EntityId, bytes: &[u8]) -> io::Result<()> {
    let [earlier, present] = files(home, job);
    make_folder(&folder(home))?;
    if fs::metadata(&present).is_ok_and(|log| log.len() >= MAX_BYTES) {
        fs::rename(&present, earlier)?;
    }
    let mut log = file::private_options().create(true).append(true).open(present)?;
    log.write_all(bytes)
}
