//! Running the binary, and what that cost.

use std::{
    env, fmt, io,
    path::PathBuf,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::TempDir;
use wait4::Wait4;

#[derive(Debug, Clone, Copy)]
pub struct Cost {
    pub wall: Duration,
    pub cpu: Duration,
    pub peak_bytes: u64,
}

impl Cost {
    /// The median of each measure.
    pub fn median(costs: impl Iterator<Item = Self>) -> Self {
        let costs: Vec<_> = costs.collect();
        Self {
            wall: median(costs.iter().map(|cost| cost.wall)),
            cpu: median(costs.iter().map(|cost| cost.cpu)),
            peak_bytes: median(costs.iter().map(|cost| cost.peak_bytes)),
        }
    }
}

pub fn median<T: Ord>(values: impl Iterator<Item = T>) -> T {
    let mut values: Vec<_> = values.collect();
    values.sort();
    values.swap_remove(values.len() / 2)
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1?} | {:.1?} | {} MB", self.wall, self.cpu, self.peak_bytes / 1_000_000)
    }
}

/// A scratch directory of homes.
pub struct Bench(TempDir);

impl Bench {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The `meshnode` that was built beside this program, on the home called `home`.
    pub fn command(&self, home: &str, args: &[&str]) -> Command {
        let mut command = Command::new(env::current_exe().unwrap().with_file_name("meshnode"));
        command.env_clear().current_dir(self.0.path()).args(["--home", home, "--json"]).args(args);
        command
    }

    /// Runs a command that must succeed.
    pub fn run(&self, home: &str, args: &[&str]) -> (Cost, Value) {
        let (cost, out) = measure(&mut self.command(home, args));
        (cost, serde_json::from_str(&out).unwrap())
    }
}

#[expect(clippy::disallowed_methods, reason = "this measures real time")]
pub fn measure(command: &mut Command) -> (Cost, String) {
    let start = Instant::now();
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .expect("the program should be built");
    let out = io::read_to_string(child.stdout.take().unwrap()).unwrap();
    let used = child.wait4().unwrap();
    assert!(used.status.success(), "{command:?} failed");
    (
        Cost {
            wall: start.elapsed(),
            cpu: used.rusage.utime + used.rusage.stime,
            peak_bytes: used.rusage.maxrss,
        },
        out,
    )
}
