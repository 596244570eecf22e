//! The log's files in the home: writing, rotating and reading them.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

use meshnode_memory::timestamp;
use meshnode_operations::tail::Tail;
use meshnode_platform::file;
use meshnode_proto::Time;
use meshnode_store::Home;

/// The size at which the file is rotated.
const MAX_BYTES: u64 = 1 << 20;
/// How many rotated files are kept.
const OLDER_FILES: u32 = 3;
/// How often a reader that follows the log looks for new lines.
const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

/// The file that has been rotated `age` times. The one that is being written has age 0.
fn path(home: &Home, age: u32) -> PathBuf {
    match age {
        0 => home.path().join("daemon.log"),
        _ => home.path().join(format!("daemon.log.{age}")),
    }
}

/// Where the log's lines go.
pub(super) struct LogFile {
    pub home: Home,
    /// Whether lines also go to standard error.
    pub echoes: bool,
}

impl LogFile {
    /// Adds one line. Errors are ignored, since a log that cannot be written must not stop the sync.
    pub fn append(&self, now: Time, message: &str) {
        let one_line = message.replace(char::is_control, " ");
        let line = format!("{:.3} {one_line}\n", timestamp::for_log(now));
        if self.echoes {
            let _ = io::stderr().write_all(line.as_bytes());
        }
        let newest = path(&self.home, 0);
        if fs::metadata(&newest).is_ok_and(|metadata| metadata.len() >= MAX_BYTES) {
            self.rotate();
        }
        if let Ok(mut file) = file::private_options().create(true).append(true).open(newest) {
            let _ = file.write_all(line.as_bytes());
        }
    }

    fn rotate(&self) {
        for age in (0..OLDER_FILES).rev() {
            let _ = fs::rename(path(&self.home, age), path(&self.home, age + 1));
        }
    }
}

/// Gives `sink` the log's last `count` lines, and then, if told to `follow`, new ones for ever.
///
/// Returns how many earlier lines it left out.
pub fn read_log(
    home: &Home,
    count: usize,
    follow: bool,
    mut sink: impl FnMut(&str) -> io::Result<()>,
) -> io::Result<usize> {
    let oldest_first = (0..=OLDER_FILES).rev().map(|age| path(home, age)).collect();
    let mut tail = Tail::new(oldest_first);
    let lines = tail.last(usize::MAX);
    let left_out = lines.len().saturating_sub(count);
    for line in &lines[left_out..] {
        sink(line)?;
    }
    if !follow {
        return Ok(left_out);
    }
    loop {
        std::thread::sleep(FOLLOW_INTERVAL);
        tail.more(&mut sink)?;
    }
}

#[test]
fn the_log_rotates_and_keeps_its_newest_lines() {
    let directory = tempfile::TempDir::new().unwrap();
    let home = Home::new(directory.path());
    let log = LogFile { home: home.clone(), echoes: false };
    for n in 0..60 {
        log.append(Time(0), &format!("{n} \x1b{}", "x".repeat(100_000)));
    }
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1 + OLDER_FILES as usize);
    let mut starts = Vec::new();
    read_log(&home, 12, false, |line| {
        let (time, rest) = line.split_once(' ').unwrap();
        starts.push(format!("{:.3} {}", time.parse::<jiff::Timestamp>().unwrap(), &rest[..5]));
        Ok(())
    })
    .unwrap();
    let expected: Vec<_> = (48..60).map(|n| format!("1970-01-01T00:00:00.000Z {n}  x")).collect();
    assert_eq!(starts, expected);
}
