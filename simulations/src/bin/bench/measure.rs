//! Runs the binary, and measures its time and memory.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use nix::{
    time::{clock_getcpuclockid, clock_gettime},
    unistd::Pid,
};
use serde_json::Value;
use tempfile::TempDir;
use wait4::Wait4;

/// Runs of a quick command, of which the median is reported.
pub const RUNS: usize = 101;

/// The time and memory that some work took.
#[derive(Debug, Clone, Copy)]
pub struct Cost {
    pub wall: Duration,
    pub cpu: Duration,
    pub peak_bytes: u64,
}

impl Cost {
    /// The CPU time and peak memory of a running process so far.
    pub fn so_far(process: u32) -> Self {
        Self { wall: Duration::ZERO, cpu: cpu_of(process), peak_bytes: memory_of(process, "VmHWM") }
    }

    /// How many times the CPU of `other` this is.
    pub fn times(self, other: Self) -> f64 {
        self.cpu.div_duration_f64(other.cpu)
    }

    /// The cost of two processes that ran together. The memory is that of the larger.
    pub fn beside(self, other: Self) -> Self {
        Self {
            wall: self.wall.max(other.wall),
            cpu: self.cpu + other.cpu,
            peak_bytes: self.peak_bytes.max(other.peak_bytes),
        }
    }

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

/// The middle value, or the upper of the two middle ones.
pub fn median<T: Ord>(values: impl Iterator<Item = T>) -> T {
    let mut values: Vec<_> = values.collect();
    values.sort();
    values.swap_remove(values.len() / 2)
}

/// The CPU time of a running process, its ended threads included.
fn cpu_of(process: u32) -> Duration {
    clock_gettime(clock_getcpuclockid(Pid::from_raw(process as i32)).unwrap()).unwrap().into()
}

/// A running process's `VmRSS` or `VmHWM`, in bytes.
pub fn memory_of(process: u32, name: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    1024 * line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<u64>().unwrap()
}

/// What `work` costs this process. Its memory is not measured.
#[expect(clippy::disallowed_methods, reason = "this measures real time")]
pub fn in_process(work: impl FnOnce()) -> Cost {
    let start = Instant::now();
    let before = cpu_of(std::process::id());
    work();
    Cost { wall: start.elapsed(), cpu: cpu_of(std::process::id()) - before, peak_bytes: 0 }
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
        // The benchmark's homes look for nobody on the local network.
        if fs::create_dir(self.path(home)).is_ok() {
            let settings = "mdns = false\nlisten = [\"/ip4/127.0.0.1/udp/0/quic-v1\"]\n";
            fs::write(self.path(home).join("config.toml"), settings).unwrap();
        }
        let mut command = Command::new(
            meshnode_platform::process::own_program().unwrap().with_file_name("meshnode"),
        );
        command
            .env_clear()
            .env("OLLAMA_HOST", "ollama.invalid")
            .current_dir(self.0.path())
            .args(["--home", home, "--json"])
            .args(args);
        command
    }

    /// Gives `home` the model in `folder`, and waits until every memory is embedded.
    pub fn pull_model(&self, home: &str, folder: &Path) {
        self.run(
            home,
            &["model", "pull", "--from", folder.canonicalize().unwrap().to_str().unwrap()],
        );
        self.run(home, &["model", "index"]);
    }

    /// Runs a command that must succeed, and returns its cost and its JSON result.
    pub fn run(&self, home: &str, args: &[&str]) -> (Cost, Value) {
        let (cost, out) = measure(&mut self.command(home, args));
        (cost, serde_json::from_str(&out).unwrap())
    }
}

/// Runs a program that must succeed, and returns its cost and its standard output.
#[expect(clippy::disallowed_methods, reason = "this measures real time")]
pub fn measure(command: &mut Command) -> (Cost, String) {
    // Notes such as "20 more not shown" would break up the tables, so they are shown only on failure.
    let notes = tempfile::NamedTempFile::new().unwrap();
    command.stderr(notes.reopen().unwrap());
    let start = Instant::now();
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .expect("the program should be built");
    let out = io::read_to_string(child.stdout.take().unwrap()).unwrap();
    let used = child.wait4().unwrap();
    assert!(used.status.success(), "{command:?} failed: {}", fs::read_to_string(&notes).unwrap());
    (
        Cost {
            wall: start.elapsed(),
            cpu: used.rusage.utime + used.rusage.stime,
            peak_bytes: used.rusage.maxrss,
        },
        out,
    )
}
