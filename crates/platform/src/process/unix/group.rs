//! Process groups on Unix, and the guard that ends them.
//!
//! A killed process cannot clean up, so each guard has a *watcher*: a shell that reads a pipe from
//! this process. The pipe closes when this process dies, and the watcher then ends the group.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, getpgid, getpgrp, kill_process_group, test_kill_process_group};

use super::SHELL;
use crate::process::{GRACE_PERIOD, Shutdown};

/// The watcher for [`Shutdown::Kill`]. It is a member of the group, and kills its own group.
const KILLING_WATCHER: &str = "read line; kill -s KILL 0";

/// The watcher for [`Shutdown::Graceful`]. It stays outside the group, so that it can see the group
/// empty, and reads the group's number first. Its 100 pauses add up to [`GRACE_PERIOD`].
const GRACEFUL_WATCHER: &str = r#"read -r group || exit; read -r _
kill -s TERM -- "-$group"; n=0
while [ $n -lt 100 ]; do kill -s 0 -- "-$group" || exit; sleep 0.1; n=$((n + 1)); done
kill -s KILL -- "-$group""#;

/// How often to ask whether one group has emptied.
const GROUP_CHECK_INTERVAL: Duration = Duration::from_millis(20);
/// How often to search every process for a mark, which costs more.
const MARK_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// Makes the process that `command` starts the leader of a new group.
pub fn lead_new_group(command: &mut Command) {
    command.process_group(0);
}

/// Ends a group when it is dropped, or when this process dies. With [`Shutdown::Graceful`], the
/// drop blocks until the group has gone or has been killed.
pub struct Guard {
    group: Pid,
    shutdown: Shutdown,
    _watcher: Option<Watcher>,
}

impl Guard {
    /// Starts `command` as the leader of a new group. The caller is to wait for the child.
    pub fn spawn(command: &mut Command, shutdown: Shutdown) -> io::Result<(Child, Self)> {
        lead_new_group(command);
        let child;
        let watcher;
        match shutdown {
            Shutdown::Kill => {
                child = command.spawn()?;
                // A child that has already ended may have left no group to join.
                watcher = Watcher::inside_group_of(&child).ok();
            }
            Shutdown::Graceful => {
                let mut outside = Watcher::outside()?;
                child = command.spawn()?;
                outside.watch_group_of(&child);
                watcher = Some(outside);
            }
        }
        let group = Pid::from_child(&child);
        Ok((child, Self { group, shutdown, _watcher: watcher }))
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        // A group's number is not given out again while the group has a member.
        if self.shutdown == Shutdown::Graceful {
            let _ = kill_process_group(self.group, Signal::TERM);
            let is_empty = || test_kill_process_group(self.group).is_err();
            if wait_within_grace_period(GROUP_CHECK_INTERVAL, is_empty) {
                return;
            }
        }
        let _ = kill_process_group(self.group, Signal::KILL);
    }
}

/// The shell that ends a group if this process dies. Dropping it kills only that shell.
struct Watcher(Child);

impl Watcher {
    fn command(script: &str) -> Command {
        let mut shell = Command::new(SHELL);
        shell.args(["-c", script]).env_clear();
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        shell
    }

    fn inside_group_of(leader: &Child) -> io::Result<Self> {
        let mut shell = Self::command(KILLING_WATCHER);
        shell.process_group(leader.id() as i32);
        shell.spawn().map(Self)
    }

    fn outside() -> io::Result<Self> {
        let mut shell = Self::command(GRACEFUL_WATCHER);
        shell.env("PATH", "/usr/bin:/bin").current_dir("/");
        // A signal to this process's own group must not reach the watcher.
        lead_new_group(&mut shell);
        shell.spawn().map(Self)
    }

    fn watch_group_of(&mut self, leader: &Child) {
        if let Some(input) = &mut self.0.stdin {
            let _ = writeln!(input, "{}", leader.id());
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        if self.0.kill().is_ok() {
            let _ = self.0.wait();
        }
    }
}

/// Waits until `is_done`, for at most [`GRACE_PERIOD`]. Returns whether it was done in time.
fn wait_within_grace_period(interval: Duration, is_done: impl Fn() -> bool) -> bool {
    let checks = GRACE_PERIOD.as_millis() / interval.as_millis();
    for _ in 0..checks {
        if is_done() {
            return true;
        }
        thread::sleep(interval);
    }
    false
}

/// Gracefully ends every group in which some process has one of `marks` in its environment. A mark
/// is a whole variable, as `NAME=value`.
///
/// This finds what a dead process left behind, without trusting a process number that the system
/// may have given out again. It does nothing on a system that has no `/proc`.
pub fn end_marked_groups(marks: &BTreeSet<Vec<u8>>) {
    let signal_all = |signal| {
        for group in marked_groups(marks) {
            let _ = kill_process_group(group, signal);
        }
    };
    signal_all(Signal::TERM);
    wait_within_grace_period(MARK_CHECK_INTERVAL, || marked_groups(marks).is_empty());
    signal_all(Signal::KILL);
}

fn marked_groups(marks: &BTreeSet<Vec<u8>>) -> Vec<Pid> {
    let Ok(processes) = fs::read_dir("/proc") else { return Vec::new() };
    processes
        .flatten()
        .filter_map(|process| group_if_marked(&process, marks))
        // A signal to group 1 would go to every process of this user.
        .filter(|group| *group != getpgrp() && !group.is_init())
        .collect()
}

/// The group of the process that this entry of `/proc` describes, if it has one of `marks`.
fn group_if_marked(process: &fs::DirEntry, marks: &BTreeSet<Vec<u8>>) -> Option<Pid> {
    let number = process.file_name().to_str()?.parse().ok()?;
    let pid = Pid::from_raw(number)?;
    let environment = fs::read(process.path().join("environ")).ok()?;
    let mut variables = environment.split(|byte| *byte == 0);
    if !variables.any(|variable| marks.contains(variable)) {
        return None;
    }
    getpgid(Some(pid)).ok()
}

#[test]
fn dropping_a_guard_kills_the_group() {
    let mut sleep = Command::new("sleep");
    sleep.arg("60");
    let (mut child, guard) = Guard::spawn(&mut sleep, Shutdown::Kill).unwrap();
    drop(guard);
    assert_eq!(super::exit_signal(child.wait().unwrap()), Some(Signal::KILL.as_raw()));
}
