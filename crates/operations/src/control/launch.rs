//! Starting and stopping the daemon from a command.

use std::{
    ffi::OsStr,
    io::{self, Write},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use meshnode_error::Result;
use meshnode_platform::{file, process};
use meshnode_session::Session;
use meshnode_store::{ExposeSecret, Home};

use super::{DaemonError, Flags, Request, Running, Service, socket};

/// The name of the lock that the daemon holds for as long as it runs.
pub const LOCK: &str = "daemon";

/// The pause between two looks at a daemon that is starting or stopping.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How many looks make a minute.
const MAX_POLLS: u32 = 3000;

/// Waits until the daemon answers. Once it never will, `cause_of_death` gives the reason.
pub fn await_start(
    home: &Home,
    mut cause_of_death: impl FnMut() -> Result<Option<String>>,
) -> Result<Running> {
    for _ in 0..MAX_POLLS {
        // Ours may have ended because another daemon started first, which is as good.
        let cause = cause_of_death()?;
        if let Some(running) = socket::status(home)? {
            return Ok(running);
        }
        if let Some(cause) = cause {
            return Err(DaemonError::EndedAtStart(cause).into());
        }
        thread::sleep(POLL_INTERVAL);
    }
    Err(DaemonError::StartTimedOut.into())
}

/// Starts this program on `home`, with `args`.
pub(crate) fn spawn_own(
    home: &Home,
    args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    stderr: Stdio,
) -> Result<Child> {
    let mut command = Command::new(process::own_program()?);
    command.arg("--home").arg(home.path()).args(args).current_dir("/");
    // A pipe keeps the passphrase out of the child's arguments and environment.
    command.env("MESHNODE_PASSPHRASE_FILE", file::STDIN_PATH);
    let passphrase = home.passphrase()?;
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(stderr).spawn()?;
    // Taking the pipe closes it, whether or not there is a passphrase.
    if let Some(mut stdin) = child.stdin.take()
        && let Some(passphrase) = passphrase
    {
        stdin.write_all(passphrase.expose_secret().as_bytes())?;
    }
    Ok(child)
}

/// The error that `child` printed, if it has ended.
fn last_error(child: &mut Child) -> Result<Option<String>> {
    if child.try_wait()?.is_none() {
        return Ok(None);
    }
    let Some(stderr) = &mut child.stderr else { return Ok(None) };
    let printed = io::read_to_string(stderr)?;
    let first_line = printed.lines().next().unwrap_or("it gave no reason");
    Ok(Some(first_line.trim_start_matches("Error: ").to_owned()))
}

/// Starts the daemon in the background, unless it is running. Also says whether this call started it.
pub fn start(session: &mut Session, flags: &Flags) -> Result<(Running, bool)> {
    session.store()?;
    if let Some(running) = socket::status(&session.home)? {
        return Ok((running, false));
    }
    // A service has its own flags in its file, so it cannot be given others.
    if let Some(service) = installed_service(&session.home)
        && *flags == Flags::default()
    {
        return Ok((service.start()?, true));
    }
    let args = ["daemon", "run", "--detach"].map(str::to_owned).into_iter().chain(flags.to_args());
    let mut child = spawn_own(&session.home, args, Stdio::piped())?;
    let running = await_start(&session.home, || last_error(&mut child))?;
    let is_ours = running.pid == child.id();
    Ok((running, is_ours))
}

fn installed_service(home: &Home) -> Option<Service> {
    Service::of(home).ok().filter(Service::is_installed)
}

/// Stops the daemon, and waits until it is gone. Says whether there was one.
pub fn stop(home: &Home) -> Result<bool> {
    if !home.exists() {
        return Ok(false);
    }
    for poll in 0..MAX_POLLS {
        if home.lock_file(LOCK)?.try_lock().is_ok() {
            let was_running = poll > 0;
            return Ok(was_running);
        }
        // It is asked each time, since one that is still starting does not answer yet.
        socket::ask::<()>(home, &Request::Stop)?;
        thread::sleep(POLL_INTERVAL);
    }
    Err(DaemonError::StopTimedOut.into())
}

/// Stops the daemon if it is running, and starts it: with `flags`, or else with those that it had.
pub fn restart(session: &mut Session, mut flags: Flags) -> Result<Running> {
    let is_service = installed_service(&session.home).is_some();
    // A daemon of another version may not say what it had.
    if let Ok(Some(running)) = socket::status(&session.home)
        && flags == Flags::default()
        && !is_service
    {
        flags = running.flags;
    }
    // A home that cannot be opened must not cost the daemon that is running.
    session.store()?;
    stop(&session.home)?;
    let (running, _is_ours) = start(session, &flags)?;
    Ok(running)
}
