//! Starting and stopping the daemon from a command.

use std::{
    ffi::OsStr,
    io::{self, Write},
    process::{Child, Command, Stdio},
    thread::{self, JoinHandle},
    time::Duration,
};

use meshnode_store::{ExposeSecret, Home};
use tokio::sync::oneshot;

use super::{
    Flags, Running, Service,
    control::{self, Request},
    run,
};
use crate::{Error, Node, Result};

const STEP: Duration = Duration::from_millis(20);
/// How many steps to wait for a daemon to start or stop.
const STEPS: u32 = 3000;

/// Waits until the daemon answers. `has_died` says why it never will.
pub(super) fn await_start(
    home: &Home,
    mut has_died: impl FnMut() -> Result<Option<String>>,
) -> Result<Running> {
    for _ in 0..STEPS {
        let died = has_died()?;
        match (control::status(home)?, died) {
            (Some(running), _) => return Ok(running),
            (None, Some(why)) => {
                return Err(Error::Daemon(format!("the daemon did not start: {why}")));
            }
            (None, None) => thread::sleep(STEP),
        }
    }
    Err(Error::Daemon("the daemon did not start within a minute".to_owned()))
}

/// Starts this program on `home`, with `args`.
pub(crate) fn spawn_own(
    home: &Home,
    args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    errors: Stdio,
) -> Result<Child> {
    let mut command = Command::new(meshnode_store::own_program()?);
    command.arg("--home").arg(home.path()).args(args);
    // A pipe keeps the passphrase out of the child's arguments and environment.
    command.env("MESHNODE_PASSPHRASE_FILE", "/dev/stdin").current_dir("/");
    let passphrase = home.passphrase()?;
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(errors).spawn()?;
    if let Some((mut stdin, passphrase)) = child.stdin.take().zip(passphrase) {
        stdin.write_all(passphrase.expose_secret().as_bytes())?;
    }
    Ok(child)
}

/// Starts the daemon in the background, unless it is running. Says whether it did.
pub fn start(node: &mut Node, flags: &Flags) -> Result<(Running, bool)> {
    node.store()?;
    if let Some(running) = control::status(&node.home)? {
        return Ok((running, false));
    }
    if let Ok(service) = Service::of(&node.home)
        && service.is_installed()
        && *flags == Flags::default()
    {
        return Ok((service.start()?, true));
    }
    let args = ["daemon", "run", "--detach"].map(str::to_owned).into_iter().chain(flags.to_args());
    let mut child = spawn_own(&node.home, args, Stdio::piped())?;
    let running = await_start(&node.home, || {
        let said =
            child.try_wait()?.and(child.stderr.as_mut()).map(io::read_to_string).transpose()?;
        Ok(said.map(|said| {
            said.lines()
                .next()
                .unwrap_or("it gave no reason")
                .trim_start_matches("Error: ")
                .to_owned()
        }))
    })?;
    let is_ours = running.pid == child.id();
    Ok((running, is_ours))
}

/// Stops the daemon, and waits until it is gone. Says whether there was one.
pub fn stop(home: &Home) -> Result<bool> {
    if !home.exists() {
        return Ok(false);
    }
    for step in 0..STEPS {
        if home.lock_file(run::LOCK)?.try_lock().is_ok() {
            return Ok(step > 0);
        }
        // One that is still starting does not answer yet.
        control::ask::<()>(home, &Request::Stop)?;
        thread::sleep(STEP);
    }
    Err(Error::Daemon("the daemon did not stop within a minute".to_owned()))
}

/// Stops the daemon if it is running, and starts it: with `flags`, or else with those that it had.
pub fn restart(node: &mut Node, mut flags: Flags) -> Result<Running> {
    let is_service = Service::of(&node.home).is_ok_and(|service| service.is_installed());
    // A daemon of another version may not say what it had.
    if let Ok(Some(running)) = control::status(&node.home)
        && flags == Flags::default()
        && !is_service
    {
        flags = running.flags;
    }
    node.store()?;
    stop(&node.home)?;
    Ok(start(node, &flags)?.0)
}

/// A daemon on a thread of this process, which stops when this is dropped.
pub struct Temporary(Option<(oneshot::Sender<()>, JoinHandle<Result<()>>)>);

impl Temporary {
    /// Starts one, and waits until it listens.
    pub fn start(node: &mut Node) -> Result<Self> {
        let (mut own, (stop, stopped)) = (node.sibling(), oneshot::channel());
        let flags = Flags { http: Some(([127, 0, 0, 1], 0).into()), ..Flags::default() };
        let thread = thread::spawn(move || {
            run::run_until(&mut own, flags, run::Term::Brief, async |_| stopped.await.or(Ok(())))
                .map(drop)
        });
        let started = await_start(&node.home, || {
            Ok(thread.is_finished().then(|| "it ended at once".to_owned()))
        });
        match started {
            Err(error) if thread.is_finished() => {
                Err(thread.join().ok().and_then(Result::err).unwrap_or(error))
            }
            started => started.map(|_| Self(Some((stop, thread)))),
        }
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
