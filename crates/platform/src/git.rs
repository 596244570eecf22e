//! The one place where the `git` program is started.

use std::{
    io::{self, Read},
    process::{Command, ExitStatus, Stdio},
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread,
    time::Duration,
};

use crate::file::NULL_DEVICE;

/// A git hook that runs meshnode has these variables set for its own repository.
const REPOSITORY_VARIABLES: [&str; 3] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"];

/// What a run of git printed, and how it ended.
#[derive(Debug)]
pub struct Output {
    /// Whether git exited with the code 0.
    pub succeeded: bool,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Output {
    fn new(status: ExitStatus, stdout: &[u8], stderr: &[u8]) -> Self {
        Self {
            succeeded: status.success(),
            stdout: String::from_utf8_lossy(stdout).into_owned(),
            stderr: String::from_utf8_lossy(stderr).into_owned(),
        }
    }
}

/// A git command that reads no input, runs no hook or file monitor, and inherits no repository.
pub fn command() -> Command {
    let mut git = Command::new("git");
    git.arg("-c").arg(format!("core.hooksPath={NULL_DEVICE}"));
    git.args(["-c", "core.fsmonitor=false"]);
    for name in REPOSITORY_VARIABLES {
        git.env_remove(name);
    }
    git.stdin(Stdio::null());
    git
}

/// Runs `git` to its end. An error means that it could not be started.
pub fn run(git: &mut Command) -> io::Result<Output> {
    let output = git.output()?;
    Ok(Output::new(output.status, &output.stdout, &output.stderr))
}

/// Runs `git` to its end, but kills it once it has printed nothing for `silent_seconds`. This is
/// for commands that use the network. An error's message is a whole clause, fit to show.
pub fn run_until_silent(git: &mut Command, silent_seconds: u32) -> io::Result<Output> {
    git.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child =
        git.spawn().map_err(|error| io::Error::other(format!("it cannot be run: {error}")))?;

    let (sender, chunks) = mpsc::channel();
    if let Some(pipe) = child.stdout.take() {
        forward(pipe, Chunk::Stdout, sender.clone());
    }
    if let Some(pipe) = child.stderr.take() {
        forward(pipe, Chunk::Stderr, sender.clone());
    }
    drop(sender);

    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
    let mut seconds_waited = 0;
    loop {
        match chunks.recv_timeout(Duration::from_secs(1)) {
            Ok(chunk) => {
                match chunk {
                    Chunk::Stdout(bytes) => stdout.extend(bytes),
                    Chunk::Stderr(bytes) => stderr.extend(bytes),
                }
                seconds_waited = 0;
            }
            Err(RecvTimeoutError::Disconnected) => break,
            // An ssh that stays on to share its connection keeps the pipes open.
            Err(RecvTimeoutError::Timeout) if child.try_wait()?.is_some() => break,
            Err(RecvTimeoutError::Timeout) if seconds_waited < silent_seconds => {
                seconds_waited += 1;
            }
            Err(RecvTimeoutError::Timeout) => {
                child.kill()?;
                child.wait()?;
                let reason = format!("it made no progress for {silent_seconds} seconds");
                return Err(io::Error::other(reason));
            }
        }
    }
    Ok(Output::new(child.wait()?, &stdout, &stderr))
}

/// Some bytes that git printed.
enum Chunk {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
}

/// Starts a thread that sends on whatever comes out of `pipe`.
fn forward(
    mut pipe: impl Read + Send + 'static,
    label: fn(Vec<u8>) -> Chunk,
    sender: Sender<Chunk>,
) {
    thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = pipe.read(&mut buffer) {
            let _ = sender.send(label(buffer[..length].to_vec()));
        }
    });
}
