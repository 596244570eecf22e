//! Running a job's process, and everything that it starts, to the end.

use std::{
    io::{self, PipeWriter, Write},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::Duration,
};

use meshnode_platform::process::{GRACE_PERIOD, Guard, Shutdown, exit_signal};
use meshnode_store::Home;
use tempfile::NamedTempFile;

use crate::{
    Ending, Launch, Outcome, logs,
    output::{Capture, Output},
    plan::Invocation,
};

/// The folder that holds each script while it runs.
pub fn scripts_folder(home: &Home) -> PathBuf {
    home.path().join("scripts")
}

/// What other threads tell the thread that supervises a run.
enum Message {
    Exited(io::Result<ExitStatus>),
    Stop(Outcome),
}

/// Stops one run from another thread.
#[derive(Clone)]
pub struct Stopper(Sender<Message>);

impl Stopper {
    /// Ends the run with `outcome`, unless it has ended already.
    pub fn stop(&self, outcome: Outcome) {
        let _ = self.0.send(Message::Stop(outcome));
    }
}

/// A run that is about to start. It counts as having an owner until this is dropped.
pub struct Process {
    /// What to run.
    pub launch: Launch,
    /// The handle that stops this run.
    pub stopper: Stopper,
    messages: Receiver<Message>,
}

impl Process {
    /// Prepares to run `launch`. Nothing starts before [`Process::run`].
    pub fn new(launch: Launch) -> Self {
        let (sender, messages) = mpsc::channel();
        Self { launch, stopper: Stopper(sender), messages }
    }

    /// Runs the job, and returns once its whole process group has gone.
    pub fn run(&self) -> Ending {
        self.log(&self.launch.heading);
        self.try_run().unwrap_or_else(|why| {
            let why = format!("it could not be started: {why}");
            self.log(&format!("{why}\n"));
            Ending::because(Outcome::Failed, why)
        })
    }

    /// Adds `text` to the job's log. A log that cannot be written must not stop the job.
    fn log(&self, text: &str) {
        let _ = logs::append(&self.launch.home, self.launch.ticket.job, text.as_bytes());
    }

    fn try_run(&self) -> io::Result<Ending> {
        let launch = &self.launch;
        let invocation =
            launch.invocation.as_ref().map_err(|why| io::Error::other(why.to_string()))?;
        let script = self.write_script()?;
        let script_path = script.as_ref().map(NamedTempFile::path);
        let (output_reader, output_writer) = io::pipe()?;
        let (child, guard) = self.spawn(invocation, script_path, output_writer)?;

        let output = Output::new(launch.home.clone(), launch.ticket.job, &launch.secrets);
        let capture = Capture::start(output_reader, output);
        self.feed_and_watch(child);

        let message = self.messages.recv_timeout(self.time_limit());
        // Even if the child has exited, this ends whatever it has left running.
        drop(guard);
        let (stopped, status) = match message.unwrap_or(Message::Stop(Outcome::TimedOut)) {
            Message::Exited(status) => (None, status.ok()),
            Message::Stop(outcome) => (Some(outcome), self.wait_for_exit()),
        };

        let summary = capture.finish();
        if let Some(outcome) = stopped {
            self.log(&format!("--- {}\n", outcome.name()));
        }
        let outcome = match stopped {
            Some(outcome) => outcome,
            None if status.is_some_and(|status| status.success()) => Outcome::Succeeded,
            None => Outcome::Failed,
        };
        Ok(Ending {
            outcome,
            code: status.and_then(|status| status.code()),
            signal: status.and_then(exit_signal),
            tail: summary.tail,
            bytes: summary.total_bytes,
        })
    }

    /// Writes the approved script, if the job has one. The file is new, so that no link or later
    /// write can put another text in its place.
    fn write_script(&self) -> io::Result<Option<NamedTempFile>> {
        let Some(script) = &self.launch.plan.script else { return Ok(None) };
        let folder = scripts_folder(&self.launch.home);
        logs::make_folder(&folder)?;
        let prefix = format!("{}.", self.launch.ticket.run);
        let suffix = format!(".{}", script.name);
        let mut file =
            tempfile::Builder::new().prefix(&prefix).suffix(&suffix).tempfile_in(folder)?;
        file.write_all(script.text.as_bytes())?;
        Ok(Some(file))
    }

    /// Starts the child, with both its standard output and its standard error going to `output`.
    fn spawn(
        &self,
        invocation: &Invocation,
        script: Option<&Path>,
        output: PipeWriter,
    ) -> io::Result<(Child, Guard)> {
        let words = &self.launch.plan.job.definition.program.words;
        let mut command = Command::new(&invocation.program);
        command.args(&invocation.leading_arguments);
        match script {
            Some(script) => command.arg(script).args(words),
            // The first word names the program.
            None => command.args(&words[1..]),
        };
        command.env_clear().envs(&self.launch.environment);
        command.current_dir(&invocation.directory);
        command.stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(output);
        // Returning drops `command`, and with it this process's ends of the pipe.
        Guard::spawn(&mut command, Shutdown::Graceful)
    }

    /// Starts one thread that writes the child's input, and one that reports its exit.
    fn feed_and_watch(&self, mut child: Child) {
        if let Some(mut stdin) = child.stdin.take() {
            let input = self.launch.input.clone();
            thread::spawn(move || stdin.write_all(input.as_bytes()));
        }
        let sender = self.stopper.0.clone();
        thread::spawn(move || sender.send(Message::Exited(child.wait())));
    }

    fn time_limit(&self) -> Duration {
        match self.launch.plan.job.definition.timeout {
            0 => Duration::MAX,
            millis => Duration::from_millis(millis as u64),
        }
    }

    /// The status of a child that has been stopped. Further requests to stop it are ignored.
    fn wait_for_exit(&self) -> Option<ExitStatus> {
        loop {
            if let Message::Exited(status) = self.messages.recv_timeout(GRACE_PERIOD).ok()? {
                return status.ok();
            }
        }
    }
}
