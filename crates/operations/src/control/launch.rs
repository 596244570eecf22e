//! Starting and stopping the daemon from a command.

use std::{
    ffi::OsStr,
    io::{self, Write},
    process::{Child, Command, Stdio},
    thread::{self},
    time::Duration,
};

use meshnode_error::Result;
use meshnode_session::Session;
use meshnode_store::{ExposeSecret, Home};

use super::{Flags, Request, Running, Service, socket};
use crate::Legacy;

/// The name of the lock that the daemon holds for as long as it runs.
pub const LOCK: &str = "daemon";

const STEP: Duration = Duration::from_millis(20);
/// How many steps to wait for a daemon to start or stop.
const STEPS: u32 = 3000;

/// Waits until the daemon answers. `has_died` says why it never will.
pub fn await_start(
    home: &Home,
    mut has_died: impl FnMut() -> Result<Option<String>>,
) -> Result<Running> {
    for _ in 0..STEPS {
        let died = has_died()?;
        match (socket::status(home)?, died) {
            (Some(running), _) => return Ok(running),
            (None, Some(why)) => {
                return Err(Legacy::Daemon(format!("the daemon did not start: {why}")).into());
            }
            (None, None) => thread::sleep(STEP),
        }
    }
    Err(Legacy::Daemon("the daemon did not start within a minute".to_owned()).into())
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
pub fn start(session: &mut Session, flags: &Flags) -> Result<(Running, bool)> {
    session.store()?;
    if let Some(running) = socket::status(&session.home)? {
        return Ok((running, false));
    }
    if let Ok(service) = Service::of(&session.home)
        && service.is_installed()
        && *flags == Flags::default()
    {
        return Ok((service.start()?, true));
    }
    let args = ["daemon", "run", "--detach"].map(str::to_owned).into_iter().chain(flags.to_args());
    let mut child = spawn_own(&session.home, args, Stdio::piped())?;
    let running = await_start(&session.home, || {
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
        if home.lock_file(LOCK)?.try_lock().is_ok() {
            return Ok(step > 0);
        }
        // One that is still starting does not answer yet.
        socket::ask::<()>(home, &Request::Stop)?;
        thread::sleep(STEP);
    }
    Err(Legacy::Daemon("the daemon did not stop within a minute".to_owned()).into())
}

/// Stops the daemon if it is running, and starts it: with `flags`, or else with those that it had.
pub fn restart(session: &mut Session, mut flags: Flags) -> Result<Running> {
    let is_service = Service::of(&session.home).is_ok_and(|service| service.is_installed());
    // A daemon of another version may not say what it had.
    if let Ok(Some(running)) = socket::status(&session.home)
        && flags == Flags::default()
        && !is_service
    {
        flags = running.flags;
    }
    session.store()?;
    stop(&session.home)?;
    Ok(start(session, &flags)?.0)
}
