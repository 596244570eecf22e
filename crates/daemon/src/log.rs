//! The daemon's log. It says what happened, and never holds content.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use meshnode_memory::timestamp;
use meshnode_operations::tail::Tail;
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
            format!("{:.3} {}\n", timestamp::for_log(now), message.replace(char::is_control, " "));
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

/// Gives `sink` the last `count` lines, and then, if told to `follow`, new ones for ever.
///
/// Returns how many earlier lines it left out.
pub fn read_log(
    home: &Home,
    count: usize,
    follow: bool,
    mut sink: impl FnMut(&str) -> io::Result<()>,
) -> io::Result<usize> {
    let mut tail = Tail::new((0..=OLDER_FILES).rev().map(|age| path(home, age)).collect());
    let lines = tail.last(usize::MAX);
    let left_out = lines.len().saturating_sub(count);
    lines[left_out..].iter().try_for_each(|line| sink(line))?;
    if !follow {
        return Ok(left_out);
    }
    loop {
        std::thread::sleep(Duration::from_millis(200));
        tail.more(&mut sink)?;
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
        let (time, rest) = line.split_once(' ').unwrap();
        starts.push(format!("{:.3} {}", time.parse::<jiff::Timestamp>().unwrap(), &rest[..5]));
        Ok(())
    })
    .unwrap();
    assert_eq!(
        starts,
        Vec::from_iter((48..60).map(|n| format!("1970-01-01T00:00:00.000Z {n}  x")))
    );
}
