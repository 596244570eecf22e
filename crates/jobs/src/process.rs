//! Running one process group to its end.

use std::{
    io::{self, Read, Write},
    os::unix::process::{CommandExt, ExitStatusExt},
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::Duration,
};

use meshnode_store::Home;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tempfile::NamedTempFile;

use crate::{Ending, Launch, Outcome, logs, output::Output};

/// From TERM to KILL, in [`STEP`]s.
pub(crate) const GRACE_STEPS: u32 = 500;
pub(crate) const STEP: Duration = Duration::from_millis(20);

/// Is told a process group, and ends it if its input closes, which means that this process has died.
const GUARD: &str = r#"read -r group || exit; read -r _
kill -s TERM -- "-$group"; n=0
while [ $n -lt 100 ]; do kill -s 0 -- "-$group" || exit; sleep 0.1; n=$((n + 1)); done
kill -s KILL -- "-$group""#;

/// Where a script lies while it runs.
pub fn scripts_folder(home: &Home) -> PathBuf {
    home.path().join("scripts")
}

enum News {
    Exited(io::Result<ExitStatus>),
    Stop(Outcome),
}

/// Stops one run.
#[derive(Clone)]
pub struct Stopper(Sender<News>);

impl Stopper {
    /// Has it end with `outcome`, unless it has ended.
    pub fn stop(&self, outcome: Outcome) {
        let _ = self.0.send(News::Stop(outcome));
    }
}

/// A run that is about to start. It counts as having an owner until this is dropped.
pub struct Process {
    /// See [`Launch`].
    pub launch: Launch,
    /// See [`Stopper`].
    pub stopper: Stopper,
    news: Receiver<News>,
}

struct Guard(Child);

impl Drop for Guard {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Ends what is left of `group`. Its number is not given out again while it has a member.
fn end_group(group: Pid) {
    let _ = kill_process_group(group, Signal::TERM);
    for _ in 0..GRACE_STEPS {
        if test_kill_process_group(group).is_err() {
            return;
        }
        thread::sleep(STEP);
    }
    let _ = kill_process_group(group, Signal::KILL);
}

impl Process {
    /// One that has not started.
    pub fn new(launch: Launch) -> Self {
        let (sender, news) = mpsc::channel();
        Self { launch, stopper: Stopper(sender), news }
    }

    /// The approved text in a file that is new, so that no link or later write can stand in for it.
    fn script_file(&self) -> io::Result<Option<NamedTempFile>> {
        let (Some(script), folder) = (&self.launch.plan.script, scripts_folder(&self.launch.home))
        else {
            return Ok(None);
        };
        logs::make_folder(&folder)?;
        let (prefix, suffix) =
            (format!("{}.", self.launch.ticket.run), format!(".{}", script.name));
        let mut file =
            tempfile::Builder::new().prefix(&prefix).suffix(&suffix).tempfile_in(folder)?;
        file.write_all(script.text.as_bytes()).map(|()| Some(file))
    }

    /// Runs it, and returns once its whole group has gone.
    pub fn run(&self) -> Ending {
        let Launch { home, ticket, heading, .. } = &self.launch;
        let _ = logs::append(home, ticket.job, heading.as_bytes());
        self.try_run().unwrap_or_else(|why| {
            let why = format!("it could not be started: {why}");
            let _ = logs::append(home, ticket.job, format!("{why}\n").as_bytes());
            Ending::because(Outcome::Failed, why)
        })
    }

    fn try_run(&self) -> io::Result<Ending> {
        let Launch { home, ticket, plan, located, environment, secrets, context, .. } =
            &self.launch;
        let (directory, program, first) =
            located.as_ref().map_err(|why| io::Error::other(why.to_string()))?;
        let (script, (mut pipe, both)) = (self.script_file()?, io::pipe()?);
        let mut guard = Command::new("/bin/sh");
        guard
            .args(["-c", GUARD])
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .current_dir("/")
            .process_group(0);
        let mut guard =
            Guard(guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        let mut child = Command::new(program)
            .args(first)
            .args(script.iter().map(NamedTempFile::path))
            .args(&plan.job.definition.program.words[usize::from(script.is_none())..])
            .env_clear()
            .envs(environment)
            .current_dir(directory)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(both.try_clone()?)
            .stderr(both)
            .spawn()?;
        let group = Pid::from_child(&child);
        guard.0.stdin.iter_mut().for_each(|told| drop(writeln!(told, "{}", child.id())));

        let output = Arc::new(Mutex::new(Some(Output::new(home.clone(), ticket.job, secrets))));
        let (sink, (drained, is_drained)) = (output.clone(), mpsc::channel::<()>());
        thread::spawn(move || {
            let (mut buffer, _drained) = (vec![0; 64 << 10], drained);
            while let Ok(length @ 1..) = pipe.read(&mut buffer)
                && let Some(output) = &mut *sink.lock().unwrap_or_else(PoisonError::into_inner)
            {
                output.push(&buffer[..length]);
            }
        });
        let (input, context, exited) =
            (child.stdin.take(), context.clone(), self.stopper.0.clone());
        thread::spawn(move || input.map(|mut input| input.write_all(context.as_bytes())));
        thread::spawn(move || exited.send(News::Exited(child.wait())));

        let patience = Some(plan.job.definition.timeout as u64)
            .filter(|&millis| millis > 0)
            .map_or(Duration::MAX, Duration::from_millis);
        let first = self.news.recv_timeout(patience).unwrap_or(News::Stop(Outcome::TimedOut));
        end_group(group);
        let exit = |news| if let News::Exited(status) = news { Some(status) } else { None };
        let (stopped, status) = match first {
            News::Exited(status) => (None, status.ok()),
            News::Stop(why) => (
                Some(why),
                std::iter::from_fn(|| self.news.recv_timeout(STEP * GRACE_STEPS).ok())
                    .find_map(exit)
                    .and_then(Result::ok),
            ),
        };
        // A process that left the group may keep the pipe open.
        let _ = is_drained.recv_timeout(Duration::from_secs(2));
        let (tail, bytes) = output
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
            .map(Output::finish)
            .unwrap_or_default();
        if let Some(why) = stopped {
            let _ = logs::append(home, ticket.job, format!("--- {}\n", why.name()).as_bytes());
        }
        let own = if status.is_some_and(|status| status.success()) {
            Outcome::Succeeded
        } else {
            Outcome::Failed
        };
        let (code, signal) =
            (status.and_then(|status| status.code()), status.and_then(|status| status.signal()));
        Ok(Ending { outcome: stopped.unwrap_or(own), code, signal, tail, bytes })
    }
}
