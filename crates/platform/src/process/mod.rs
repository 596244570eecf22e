//! This process, and the processes that it starts.
//!
//! A *group* is a child together with everything that the child starts. A [`Guard`] sees to it that
//! a group does not outlive this process, even if this process is killed.

#[cfg(unix)]
mod unix;

use std::{
    env,
    ffi::OsStr,
    io,
    process::{Child, Command},
    time::Duration,
};

pub use system::{
    DEFAULT_PATH, Guard, OPENER, SHELL, detach_from_terminal, end_marked_groups, exit_at_once,
    exit_signal, find_program, lead_new_group, lower_priority, own_program, raise_open_file_limit,
    user_id, without_relative_folders,
};
#[cfg(unix)]
use unix as system;

/// How long a group that was asked to stop has, before it is killed.
pub const GRACE_PERIOD: Duration = Duration::from_secs(10);

/// The only variables that [`command_without_secrets`] passes on.
const HARMLESS_VARIABLES: [&str; 3] = ["PATH", "LANG", "TZ"];

/// How a [`Guard`] ends its group.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shutdown {
    /// The group is killed at once.
    Kill,
    /// The group is asked to stop, and killed if it is still there after [`GRACE_PERIOD`].
    Graceful,
}

/// A command for `program` that leads a group of its own, and inherits none of this process's
/// secrets.
pub fn command_without_secrets(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear();
    for name in HARMLESS_VARIABLES {
        if let Some(value) = env::var_os(name) {
            command.env(name, value);
        }
    }
    lead_new_group(&mut command);
    command
}

/// A child and its [`Guard`] in one value. Dropping it kills the group and waits for the child.
pub struct GuardedChild {
    /// The group's leader.
    pub child: Child,
    guard: Option<Guard>,
}

impl GuardedChild {
    /// Starts `command` as the leader of a new group.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let (child, guard) = Guard::spawn(command, Shutdown::Kill)?;
        Ok(Self { child, guard: Some(guard) })
    }
}

impl Drop for GuardedChild {
    fn drop(&mut self) {
        // The group must be killed first, or the wait might never end.
        drop(self.guard.take());
        let _ = self.child.wait();
    }
}
