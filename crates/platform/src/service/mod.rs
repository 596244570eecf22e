//! Having the system start a program for this user: as a systemd user unit, or a launchd agent.
//!
//! To install one, write [`UserService::definition`] to [`UserService::file`]. Then
//! [`register`](UserService::register) it, stop any copy of the program that was started by hand,
//! [`load`](UserService::load) it and [`start`](UserService::start) it.

mod launchd;
mod systemd;

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// A service manager. Both are compiled on every system, so that both are always checked.
#[derive(Clone, Copy)]
enum Manager {
    Systemd,
    Launchd,
}

const MANAGER: Manager =
    if cfg!(target_os = "macos") { Manager::Launchd } else { Manager::Systemd };

/// Why a service cannot be managed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no folder for the service's file.
    #[error("this user has no home directory")]
    NoUserHome,
    /// One of the service manager's commands failed.
    #[error("`{command}` failed: {why}")]
    CommandFailed {
        /// The command, with its arguments.
        command: String,
        /// What it said, or why it could not be started.
        why: String,
    },
}

/// Whether a user's services go on running while the user is logged out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lingering {
    /// They do.
    Enabled,
    /// They will once an administrator has run `loginctl enable-linger`.
    NeedsAdministrator,
    /// This system has no such setting.
    Unsupported,
}

/// A service of this user's, whether or not it is installed.
pub struct UserService {
    name: String,
    file: PathBuf,
}

impl UserService {
    /// The service called `name`.
    pub fn named(name: String) -> Result<Self, Error> {
        let file = match MANAGER {
            Manager::Systemd => systemd::file(&name),
            Manager::Launchd => launchd::file(&name),
        };
        Ok(Self { name, file: file.ok_or(Error::NoUserHome)? })
    }

    /// Where the service manager looks for the service's definition.
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// The text of a file that runs `command` after every reboot, and again if it fails.
    pub fn definition(&self, command: &[String]) -> String {
        match MANAGER {
            Manager::Systemd => systemd::definition(command),
            Manager::Launchd => launchd::definition(&self.name, command),
        }
    }

    /// Has the service manager drop what it knew of an earlier file. This starts nothing.
    pub fn register(&self) -> Result<(), Error> {
        match MANAGER {
            Manager::Systemd => systemd::enable(&self.name),
            Manager::Launchd => {
                // This fails if there was no earlier agent.
                let _ = launchd::unload(&self.name);
                Ok(())
            }
        }
    }

    /// Finishes the installation. This may start the service.
    pub fn load(&self) -> Result<(), Error> {
        match MANAGER {
            Manager::Systemd => Ok(()),
            Manager::Launchd => launchd::load(&self.file),
        }
    }

    /// Starts the service, unless it is running.
    pub fn start(&self) -> Result<(), Error> {
        match MANAGER {
            Manager::Systemd => systemd::start(&self.name),
            Manager::Launchd => launchd::start(&self.name),
        }
    }

    /// Has the service manager no longer start the service. Its file stays.
    pub fn unregister(&self) -> Result<(), Error> {
        match MANAGER {
            Manager::Systemd => systemd::disable(&self.name),
            Manager::Launchd => launchd::unload(&self.name),
        }
    }
}

/// Asks that this user's services go on running while the user is logged out.
pub fn enable_lingering() -> Lingering {
    match MANAGER {
        Manager::Systemd if systemd::enable_lingering().is_ok() => Lingering::Enabled,
        Manager::Systemd => Lingering::NeedsAdministrator,
        Manager::Launchd => Lingering::Unsupported,
    }
}

/// Runs one of the service manager's commands.
fn run(program: &str, args: &[&str]) -> Result<(), Error> {
    let why = match Command::new(program).args(args).stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
        Err(error) => error.to_string(),
    };
    let command = format!("{program} {}", args.join(" "));
    Err(Error::CommandFailed { command, why: why.trim().to_owned() })
}

#[test]
fn odd_paths_stay_one_word_of_text() {
    let command = ["/bin/meshnode", "/a \"b\"/100%/$x/<&>\\\nExecStop=no"].map(str::to_owned);
    assert!(
        systemd::definition(&command)
            .contains(r#"ExecStart="/bin/meshnode" "/a \"b\"/100%%/$$x/<&>\\\nExecStop=no""#)
    );
    assert!(
        launchd::definition("meshnode", &command)
            .contains("<string>/a \"b\"/100%/$x/&lt;&amp;&gt;\\\nExecStop=no</string></array>")
    );
}
