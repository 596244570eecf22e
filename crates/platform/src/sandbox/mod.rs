//! Runs code that a model wrote, isolated from the user's files, processes and network.
//!
//! A command in the sandbox can change one folder and a private home, and can read the system and
//! the user's toolchains. It reaches no other file, socket or process, and no network.
//!
//! The restrictions cannot be undone, so they are put on a process of their own: the *launcher*.
//! That is the `meshnode` program, started with [`LAUNCH_FLAG`] and the path of a [`Policy`].

mod environment;
#[cfg(target_os = "linux")]
mod linux;
mod toolchains;

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    ffi::OsString,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::{self, Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
};

use serde::{Deserialize, Serialize};

use crate::process::SHELL;

const LAUNCH_FLAG: &str = "--launch-in-sandbox";
/// What a shell exits with when it cannot start a command.
const CANNOT_START: i32 = 126;

/// Whether this program has called [`launch_if_asked`].
static IS_LAUNCHER: AtomicBool = AtomicBool::new(false);

/// Why there is no sandbox.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// This system cannot enforce one.
    #[error("{0}")]
    Unavailable(String),
    /// Its files could not be made.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The command that a sandbox is to run, and the folders that it involves.
pub struct Request<'a> {
    /// The program that calls [`launch_if_asked`].
    pub launcher: &'a Path,
    /// The shell command.
    pub command: &'a str,
    /// The folder that it starts in, and may change.
    pub folder: &'a Path,
    /// An empty folder outside `folder`, for the sandbox's own files. The caller deletes it.
    pub scratch: &'a Path,
    /// A folder that stays closed, even if it lies among the toolchains.
    pub secret: &'a Path,
}

/// How a command is kept from the machine's network and processes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Isolation {
    /// The command gets its own network and processes, so it can start servers on loopback.
    Namespaces,
    /// The command is refused the system calls that would reach the machine's.
    FilterOnly,
}

/// What the launcher enforces.
#[derive(Debug, Serialize, Deserialize)]
struct Policy {
    isolation: Isolation,
    readable: BTreeSet<PathBuf>,
    writable: Vec<PathBuf>,
}

/// A sandbox that has been seen to work on this system.
pub struct Sandbox {
    launcher: PathBuf,
    policy_file: PathBuf,
    folder: PathBuf,
    command: String,
    variables: BTreeMap<String, OsString>,
}

impl Sandbox {
    /// Sets up the strongest sandbox that this system allows.
    pub fn new(request: &Request) -> Result<Self, Error> {
        let private_home = request.scratch.join("home");
        let toolchains = toolchains::find(request.command, request.secret);
        let sandbox = Self {
            launcher: request.launcher.to_owned(),
            policy_file: request.scratch.join("policy.json"),
            folder: request.folder.to_owned(),
            command: request.command.to_owned(),
            variables: environment::prepare(&private_home)?,
        };
        let mut policy = Policy {
            isolation: Isolation::Namespaces,
            readable: toolchains,
            writable: vec![request.folder.to_owned(), private_home],
        };
        // Some systems do not let an ordinary user make namespaces.
        if sandbox.try_policy(&policy).is_err() {
            policy.isolation = Isolation::FilterOnly;
            sandbox.try_policy(&policy)?;
        }
        Ok(sandbox)
    }

    /// The request's command, as the leader of a new process group. Killing that group ends
    /// everything that the command has started.
    pub fn command(&self) -> Command {
        self.launch(&self.command)
    }

    fn launch(&self, shell_command: &str) -> Command {
        let mut launcher = Command::new(&self.launcher);
        launcher.arg(LAUNCH_FLAG).arg(&self.policy_file).arg(shell_command);
        launcher.env_clear().envs(&self.variables);
        launcher.current_dir(&self.folder);
        crate::process::lead_new_group(&mut launcher);
        launcher
    }

    /// Makes `policy` the one in force, and fails unless a command that does nothing runs under it.
    fn try_policy(&self, policy: &Policy) -> Result<(), Error> {
        fs::write(&self.policy_file, serde_json::to_vec(policy).map_err(io::Error::other)?)?;
        let output = self.launch(":").stdin(Stdio::null()).output().map_err(|error| {
            Error::Unavailable(format!("{} cannot be started: {error}", self.launcher.display()))
        })?;
        if output.status.success() {
            return Ok(());
        }
        Err(Error::Unavailable(String::from_utf8_lossy(&output.stderr).trim().to_owned()))
    }
}

/// If this process was started as a launcher, runs its command and exits. Call this first in
/// `main`, while there is only one thread.
pub fn launch_if_asked() {
    IS_LAUNCHER.store(true, Ordering::Relaxed);
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    let [flag, policy_file, command] = &arguments[..] else { return };
    if flag != LAUNCH_FLAG {
        return;
    }
    let code = run_confined(Path::new(policy_file), command).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "{error}");
        CANNOT_START
    });
    process::exit(code);
}

/// Whether the running program can serve as a launcher.
pub fn is_launcher() -> bool {
    IS_LAUNCHER.load(Ordering::Relaxed)
}

/// Confines this process, runs `command`, and returns its exit code.
fn run_confined(policy_file: &Path, command: &OsString) -> io::Result<i32> {
    let policy: Policy = serde_json::from_slice(&fs::read(policy_file)?)?;
    confine(&policy)?;
    // In a process namespace, everything ends when the first process does. The outer shell stays
    // that process, so that the command cannot take it out of the group that gets killed.
    let outer_shell = r#"/bin/sh -c "$0"; exit $?"#;
    let status = Command::new(SHELL).args(["-c", outer_shell]).arg(command).status()?;
    Ok(status.code().unwrap_or(1))
}

#[cfg(target_os = "linux")]
use linux::confine;

#[cfg(not(target_os = "linux"))]
fn confine(_: &Policy) -> io::Result<()> {
    Err(io::Error::other("meshnode has one only on Linux"))
}
