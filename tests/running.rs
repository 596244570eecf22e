//! Daemons as child processes, and waiting for what they do.

use std::{
    fs,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::world::Device;

/// A QUIC address on loopback, with a port that the system chooses.
pub const QUIC: &str = "/ip4/127.0.0.1/udp/0/quic-v1";
/// A TCP address on loopback, with a port that the system chooses.
pub const TCP: &str = "/ip4/127.0.0.1/tcp/0";

/// A process that is killed when this is dropped.
pub struct Process(pub Child);

impl Process {
    /// Starts `command` with no input, and discards its output.
    pub fn spawn(command: &mut Command) -> Self {
        Self(
            command
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Waits until `holds` returns true. After over a minute it panics with the logs of `devices`.
#[track_caller]
pub fn eventually(devices: &[&Device], mut holds: impl FnMut() -> bool) {
    for attempt in 0..600 {
        if holds() {
            return;
        }
        thread::sleep(Duration::from_millis(attempt.clamp(10, 150)));
    }
    let log = |device: &&Device| {
        format!(
            "--- {}\n{}",
            device.name,
            fs::read_to_string(device.home.join("daemon.log")).unwrap_or_default()
        )
    };
    panic!("it never happened\n{}", devices.iter().map(log).collect::<String>());
}

/// Waits out the last two minutes of a day in UTC, for a test that must start and end on one day.
pub fn avoid_midnight() {
    const DAY: i64 = 24 * 60 * 60 * 1000;
    let left = DAY - meshnode_store::Ambient::system().now().0 % DAY;
    if left < 120_000 {
        thread::sleep(Duration::from_millis(left as u64));
    }
}

/// Waits until all `devices` have `count` memories and one state root.
#[track_caller]
pub fn converge(devices: &[&Device], count: usize) {
    eventually(devices, || {
        let states: Vec<_> = devices.iter().map(|device| device.json(&["status"])).collect();
        states.iter().all(|state| {
            state["memories"] == count && state["state_root"] == states[0]["state_root"]
        })
    });
}

impl Device {
    /// Runs its daemon with `flags`, and waits until that answers.
    pub fn daemon_with(&self, flags: &[&str]) -> Process {
        let process = Process::spawn(
            &mut self.command(&[&["daemon", "run", "--http", "127.0.0.1:0"], flags].concat()),
        );
        eventually(&[self], || self.json(&["daemon", "status"])["pid"] == process.0.id());
        process
    }

    /// Runs its daemon on loopback.
    pub fn daemon(&self, listen: &str) -> Process {
        self.daemon_with(&["--listen", listen, "--no-mdns"])
    }

    /// Joins over the network. `inviter`'s daemon must be running.
    pub fn join_live(&self, inviter: &Self) {
        let ticket = inviter.field(&["invite"], "ticket");
        assert_eq!(self.json(&["join", &ticket, "--device", self.name])["joined"], true);
    }

    /// The entry for `other` in `device list`, or null if there is none.
    pub fn entry_for(&self, other: &str) -> Value {
        self.json(&["device", "list"])
            .as_array()
            .unwrap()
            .iter()
            .find(|entry| entry["name"] == other)
            .cloned()
            .unwrap_or_default()
    }

    /// Waits until this device's connection to `other` is of a kind that starts with `path`.
    #[track_caller]
    pub fn await_path(&self, other: &Self, path: &str) {
        eventually(&[self, other], || {
            self.entry_for(other.name)["path"].as_str().is_some_and(|found| found.starts_with(path))
        });
    }
}
