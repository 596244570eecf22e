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
const KEPT_VARIABLES: [&str; 7] =
    ["HOME", "USER", "TMPDIR", "VIRTUAL_ENV", "CARGO_HOME", "RUSTUP_HOME", "NODE_PATH"];
/// How much of the end of the tests' output a model is shown.
const TAIL_BYTES: u64 = 6000;
/// Tests that print this much are stopped.
const MAX_OUTPUT_BYTES: u64 = 256 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Words that mark the line which says what failed, the most telling first.
const FAILURE_WORDS: [&str; 5] = ["FAILED", "panicked", "Error", "error", "not ok"];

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

/// What came of running the tests.
pub(super) enum Verdict {
    Passed,
    Failed(TestFailure),
}

/// Tests that did not pass.
pub(super) struct TestFailure {
    /// Their exit code, unless they were stopped.
    code: Option<i32>,
    /// The end of what they printed.
    pub output: String,
}

impl TestFailure {
    /// Whether the shell could not execute the command (126), or could not find it (127).
    pub fn could_not_start(&self) -> bool {
        matches!(self.code, Some(126 | 127))
    }
}

/// The line of a test's `output` that best says what failed.
///
/// Its digits are replaced, so that one failure reads the same whatever its counts and times.
pub(super) fn gist(output: &str) -> String {
    let line_with = |word| output.lines().find(|line| line.contains(word));
    let telling = FAILURE_WORDS.into_iter().find_map(line_with);
    let line = telling.or(output.lines().last()).unwrap_or_default();
    line.trim().replace(|c: char| c.is_ascii_digit(), "#")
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
        shell.envs(KEPT_VARIABLES.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        shell
    }

    /// Runs the tests, for as long as `may_go_on` holds.
    pub fn run(&self, may_go_on: impl Fn() -> bool) -> Result<Verdict> {
        // The file has no name. It is in the worktree, since a script can open `/dev/stderr` only
        // if that is in a folder which it may change.
        let mut output = tempfile::tempfile_in(&self.folder)?;
        let mut shell = self.shell();
        // A package that is installed in place would otherwise be read from the user's checkout.
        shell.env("PYTHONPATH", format!("{0}/src:{0}", self.folder.display()));
        // Python takes its own compiled copy for a file that has changed within the second.
        shell.env("PYTHONDONTWRITEBYTECODE", "1");
        shell.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);

        let mut running = GuardedChild::spawn(&mut shell)?;
        let code = loop {
            if let Some(status) = running.child.try_wait()? {
                break status.code();
            }
            if !may_go_on() || output.metadata()?.len() >= MAX_OUTPUT_BYTES {
                break None;
            }
            thread::sleep(POLL_INTERVAL);
        };
        // This ends the tests if they are still running, and whatever they have started.
        drop(running);
        if code == Some(0) {
            return Ok(Verdict::Passed);
        }
        let mut tail = Vec::new();
        output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
        output.take(TAIL_BYTES).read_to_end(&mut tail)?;
        Ok(Verdict::Failed(TestFailure {
            code,
            output: String::from_utf8_lossy(&tail).into_owned(),
        }))
    }
}

#[test]
fn one_failure_has_one_gist_whatever_its_numbers() {
    assert_eq!(
        gist("running 3 tests\n test sums FAILED in 12s\nerror: 1 failed"),
        "test sums FAILED in ##s"
    );
    assert_eq!(gist("one\ntwo"), "two");
}
