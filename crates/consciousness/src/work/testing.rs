//! Running the tests, which is the only step of a run that executes what a model wrote.

use std::{
    env, fs,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use meshnode_error::Result;
use meshnode_platform::{
    process::{self, GuardedChild},
    sandbox::{self, Sandbox},
};

use super::{RunError, worktree::Worktree};

/// What a command outside the sandbox is given of the caller's environment, which may hold keys.
const KEPT: [&str; 7] =
    ["HOME", "USER", "TMPDIR", "VIRTUAL_ENV", "CARGO_HOME", "RUSTUP_HOME", "NODE_PATH"];
const TAIL_BYTES: u64 = 6000;
const MAX_OUTPUT_BYTES: u64 = 256 << 20;

/// The usual command that tests the project in `top`.
pub(super) fn usual_command(top: &Path) -> Option<&'static str> {
    let all = [
        ("Cargo.toml", "cargo test"),
        ("package-lock.json", "npm ci && npm test"),
        ("package.json", "npm test"),
        ("pyproject.toml", "python3 -m pytest"),
    ];
    all.into_iter().find(|(file, _)| top.join(file).exists()).map(|(_, command)| command)
}

/// A run's test command, ready to start.
pub(super) struct Tests {
    pub command: String,
    folder: PathBuf,
    sandbox: Option<Sandbox>,
}

/// Tests that did not pass.
pub(super) struct Failed {
    /// Their exit code, unless they were stopped.
    pub code: Option<i32>,
    /// The end of what they printed.
    pub output: String,
}

impl Tests {
    /// `command` in a sandbox, which keeps it from meshnode's `home` and from much else.
    pub fn sandboxed(command: String, worktree: &Worktree, home: &Path) -> Result<Self> {
        // A program that uses meshnode as a library finds the launcher on its path.
        let launcher =
            if sandbox::is_launcher() { process::own_program()? } else { "meshnode".into() };
        let scratch = worktree.beside("sandbox");
        fs::create_dir(&scratch)?;
        let request = sandbox::Request {
            launcher: &launcher,
            command: &command,
            folder: &worktree.folder,
            scratch: &scratch,
            secret: home,
        };
        let sandbox = Sandbox::new(&request).map_err(|error| match error {
            sandbox::Error::Unavailable(why) => {
                meshnode_error::Error::from(RunError::NoSandbox(why))
            }
            sandbox::Error::Io(error) => error.into(),
        })?;
        Ok(Self { command, folder: worktree.folder.clone(), sandbox: Some(sandbox) })
    }

    /// `command` with all of the user's authority.
    pub fn unconfined(command: String, worktree: &Worktree) -> Self {
        Self { command, folder: worktree.folder.clone(), sandbox: None }
    }

    fn shell(&self) -> Command {
        if let Some(sandbox) = &self.sandbox {
            return sandbox.command();
        }
        let mut shell = process::command_without_secrets(process::SHELL);
        shell.args(["-c", &self.command]).current_dir(&self.folder);
        shell.envs(KEPT.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        shell
    }

    /// Runs them for as long as they `may_go_on`, and then ends whatever they have started.
    pub fn run(&self, may_go_on: impl Fn() -> bool) -> Result<Result<(), Failed>> {
        // It has no name. A script can open `/dev/stderr` only if that is in a folder it may change.
        let mut output = tempfile::tempfile_in(&self.folder)?;
        let mut shell = self.shell();
        // A package that is installed in place would otherwise be read from the user's checkout.
        shell.env("PYTHONPATH", format!("{0}/src:{0}", self.folder.display()));
        // Python takes its own compiled copy for a file that has changed within the second.
        shell.env("PYTHONDONTWRITEBYTECODE", "1");
        shell.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);

        let mut running = GuardedChild::spawn(&mut shell)?;
        let status = loop {
            match running.child.try_wait()? {
                None if may_go_on() && output.metadata()?.len() < MAX_OUTPUT_BYTES => {
                    thread::sleep(Duration::from_millis(20))
                }
                status => break status,
            }
        };
        drop(running);
        let code = status.and_then(|status| status.code());
        if code == Some(0) {
            return Ok(Ok(()));
        }
        let mut tail = Vec::new();
        output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
        output.take(TAIL_BYTES).read_to_end(&mut tail)?;
        Ok(Err(Failed { code, output: String::from_utf8_lossy(&tail).into_owned() }))
    }
}
