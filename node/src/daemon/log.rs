//! The daemon's log. It says what happened, and never holds content.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::Duration,
};

use meshnode_memory::timestamp;
use meshnode_proto::Time;
use meshnode_store::Home;

const MAX_BYTES: u64 = 1 << 20;
const OLDER_FILES: u32 = 3;

/// The log file, or the `age`-th older one.
fn path(home: &Home, age: u32) -> PathBuf {
    home.path().join(if age == 0 { "daemon.log".to_owned() } else { format!("daemon.log.{age}") })
}

pub(super) struct Log {
    home: Home,
    /// Whether lines also go to standard error.
    echoes: bool,
    /// The last message. One that repeats is not written again.
    last: Mutex<String>,
}

impl Log {
    pub fn new(home: Home, echoes: bool) -> Self {
        Self { home, echoes, last: Mutex::default() }
    }

    /// A log that cannot be written must not stop the sync.
    pub fn write(&self, now: Time, message: &str) {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if std::mem::replace(&mut *last, message.to_owned()) == message {
            return;
        }
        let line =
            format!("{:.3} {}\n", timestamp::instant(now), message.replace(char::is_control, " "));
        if self.echoes {
            let _ = io::stderr().write_all(line.as_bytes());
        }
        if fs::metadata(path(&self.home, 0)).is_ok_and(|file| file.len() >= MAX_BYTES) {
            for age in (0..OLDER_FILES).rev() {
                let _ = fs::rename(path(&self.home, age), path(&self.home, age + 1));
            }
        }
        let file = File::options().create(true).append(true).mode(0o600).open(path(&self.home, 0));
        let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
    }
}

/// The file's identity, and what it holds from `offset` on if it is still the file `known`.
fn read_from(path: &Path, known: u64, offset: usize) -> io::Result<(u64, Vec<u8>)> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let identity = file.metadata()?.ino();
    file.seek(io::SeekFrom::Start(if identity == known { offset as u64 } else { 0 }))?;
    file.read_to_end(&mut bytes)?;
    Ok((identity, bytes))
}

/// Gives `sink` the last `count` lines, and then, if told to `follow`, new ones for ever.
pub fn read_log(
    home: &Home,
    count: usize,
    follow: bool,
    mut sink: impl FnMut(&str) -> io::Result<()>,
) -> io::Result<()> {
    let (mut known, newest) = read_from(&path(home, 0), 0, 0).unwrap_or_default();
    let mut offset = newest.len();
    let older =
        (1..=OLDER_FILES).rev().flat_map(|age| fs::read(path(home, age)).unwrap_or_default());
    let all: Vec<_> = older.chain(newest).collect();
    let all = String::from_utf8_lossy(&all);
    all.lines().skip(all.lines().count().saturating_sub(count)).try_for_each(&mut sink)?;
    if !follow {
        return Ok(());
    }
    loop {
        std::thread::sleep(Duration::from_millis(200));
        if let Ok((identity, bytes)) = read_from(&path(home, 0), known, offset) {
            (offset, known) = (if identity == known { offset } else { 0 } + bytes.len(), identity);
            String::from_utf8_lossy(&bytes).lines().try_for_each(&mut sink)?;
        }
    }
}

#[test]
fn the_log_rotates_and_keeps_its_newest_lines() {
    let directory = tempfile::TempDir::new().unwrap();
    let home = Home::new(directory.path());
    let log = Log::new(home.clone(), false);
    (0..60).for_each(|n| log.write(Time(0), &format!("{n} \x1b{}", "x".repeat(100_000))));
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1 + OLDER_FILES as usize);
    let mut starts = Vec::new();
    read_log(&home, 12, false, |line| {
        starts.push(line[..30].to_owned());
        Ok(())
    })
    .unwrap();
    assert_eq!(
        starts,
        Vec::from_iter((48..60).map(|n| format!("1970-01-01T00:00:00.000Z {n}  x")))
    );
}
