//! A daemon's life: start the parts, follow the signals, and stop cleanly.

use std::{fs::File, sync::Arc, time::Duration};

use meshnode_error::{Error, Result};
use meshnode_operations::{
    control::{DaemonError, Flags, LOCK},
    live,
};
use meshnode_platform::{
    heap,
    signal::{Signal, Signals},
};
use meshnode_proto::Time;
use meshnode_session::{Caller, Config, Session};
use meshnode_store::{Error as StoreError, Home, Store};
use tokio::{sync::Notify, task::JoinSet};
use tracing::{debug, error, info, warn};

use crate::{
    VERSION, backends, consciousness, control, doctor, embedding, home, http, jobs, log, network,
    shared::{Shared, caller_under},
    thread::WriteNotifier,
    worker::Worker,
};

/// How often the daemon's lock is tried, and the pause between two tries.
const LOCK_TRIES: u32 = 20;
const LOCK_PAUSE: Duration = Duration::from_millis(25);
/// How often the daemon checks that its database is still the home's.
const REPLACEMENT_CHECK: Duration = Duration::from_secs(2);
/// How long the parts get for their last pushes.
const PARTS_SHUTDOWN: Duration = Duration::from_secs(5);
/// How long blocking work gets after that. A git that hangs must not keep the daemon from ending.
const RUNTIME_SHUTDOWN: Duration = Duration::from_secs(1);

/// How long a daemon is meant to run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// Until it is stopped. Its log also goes to standard error if it `echoes`.
    UntilStopped { echoes: bool },
    /// For one command, so it starts no job and answers no message.
    ForOneCommand,
}

/// Runs the daemon in this process until SIGTERM, SIGINT or `daemon stop`. SIGHUP reloads
/// `config.toml`. The log also goes to standard error if `echoes`. In a program that has set a
/// global `tracing` subscriber of its own, the log's events go to that instead.
///
/// Returns the daemon's lock. `daemon stop` waits for that, so keep it while any thread may still
/// be closing the home's files.
pub fn run(session: &mut Session, flags: Flags, echoes: bool) -> Result<File> {
    session.store()?;
    let birthmark = session.home.birthmark()?;
    let mode = Mode::UntilStopped { echoes };
    let mut caller = session.caller().clone();
    loop {
        let ended = session.acting_as(caller.clone(), |session| {
            run_until(session, flags.clone(), mode, follow_signals)
        });
        // If the home is the same, the doctor has given it a new database, and the daemon goes on.
        let has_new_database = ended.as_ref().is_err_and(is_replaced)
            && session.home.birthmark().ok() == Some(birthmark);
        if !has_new_database {
            return ended;
        }
        if let Ok(config) = Config::load(&session.home) {
            caller = caller_under(&config, &caller);
            session.config = config;
        }
    }
}

fn is_replaced(error: &Error) -> bool {
    matches!(error.find(), Some(StoreError::Replaced(_)))
}

/// Returns at a signal to stop, and reloads the settings at each SIGHUP until then.
async fn follow_signals(shared: &Shared) -> Result<()> {
    let mut signals = Signals::listen()?;
    loop {
        match signals.recv().await {
            Signal::Terminate | Signal::Interrupt => return Ok(()),
            Signal::HangUp => reload_settings(shared),
        }
    }
}

fn reload_settings(shared: &Shared) {
    match Config::load(&shared.home) {
        Ok(config) => {
            log::set_level(config.log_level);
            shared.config.send_replace(shared.flags.over(config));
            // The parts that have threads of their own wake only at a write.
            shared.home.announce_write();
            info!("reloaded config.toml");
        }
        Err(error) => error!("kept the old settings: {error}"),
    }
}

/// Runs the daemon until `until` returns, a command stops it, or its database is replaced.
pub(crate) fn run_until(
    session: &mut Session,
    flags: Flags,
    mode: Mode,
    until: impl AsyncFnOnce(&Shared) -> Result<()>,
) -> Result<File> {
    // Where the daemon was started, and with which flags, must not bring projects into its replies.
    let daemon = Caller {
        front: "daemon".to_owned(),
        all_stacks: false,
        directory: None,
        ..session.caller().clone()
    };
    session.acting_as(daemon, |session| run_as_daemon(session, flags, mode, until))
}

fn run_as_daemon(
    session: &mut Session,
    flags: Flags,
    mode: Mode,
    until: impl AsyncFnOnce(&Shared) -> Result<()>,
) -> Result<File> {
    heap::share_one_heap();
    session.store()?;
    let lock = take_lock(&session.home)?;
    session.claim_home()?;
    let mut shared = Shared::new(session, flags)?;
    let echoes = mode == Mode::UntilStopped { echoes: true };
    let level = session.config.log_level;
    let _log = log::open(shared.home.clone(), shared.ambient.fork(), level, echoes);
    let shared = Arc::new(shared);

    let runtime = live::runtime()?;
    let store = session.store()?;
    let ended = runtime.block_on(async {
        tokio::select! {
            ended = run_parts(&shared, mode, until) => ended,
            () = until_replaced(store) => {
                Err(StoreError::Replaced(shared.home.path().to_owned()).into())
            }
        }
    });
    runtime.shutdown_timeout(RUNTIME_SHUTDOWN);
    // In a home that has been replaced, the socket may be another daemon's.
    if !store.is_stale() {
        control::unbind(&shared.home);
    }
    ended.map(|()| lock)
}

/// Takes the lock that makes this the home's one daemon. It goes when the process does.
fn take_lock(home: &Home) -> Result<File> {
    let lock = home.lock_file(LOCK)?;
    // A command that waits for an earlier daemon's end holds the lock for a moment.
    for _ in 0..LOCK_TRIES {
        if lock.try_lock().is_ok() {
            return Ok(lock);
        }
        std::thread::sleep(LOCK_PAUSE);
    }
    Err(DaemonError::Running.into())
}

/// Waits until the home or its database has been replaced. The daemon must end then, since its lock
/// and sockets are in the home that it started in.
async fn until_replaced(store: &Store) {
    while !store.is_stale() {
        tokio::time::sleep(REPLACEMENT_CHECK).await;
    }
    debug!("the home or its database was replaced");
}

/// Starts every part, waits until the daemon is to stop, and stops them in order.
async fn run_parts(
    shared: &Arc<Shared>,
    mode: Mode,
    until: impl AsyncFnOnce(&Shared) -> Result<()>,
) -> Result<()> {
    let started = shared.ambient.now();
    info!("started meshnode {VERSION} as process {}", std::process::id());

    let mut threads = None;
    let mut notifiers = Vec::new();
    if mode != Mode::ForOneCommand {
        let jobs = jobs::start(shared);
        let messages = consciousness::start(shared);
        notifiers = vec![jobs.write_notifier(), messages.write_notifier()];
        threads = Some((jobs, messages));
    }
    let stop_request = Arc::new(Notify::new());
    let tasks = spawn_tasks(shared, notifiers, started, stop_request.clone());

    tokio::select! {
        ended = until(shared) => ended?,
        () = stop_request.notified() => {}
    }

    // These write as they stop, so they go before the parts that push what was written.
    if let Some((jobs, messages)) = threads {
        messages.stop().await;
        jobs.stop().await;
    }
    if let Err(error) = network::record_stop(&Worker::new(shared)).await {
        warn!("the stop was not recorded: {error}");
    }
    shared.stopping.send_replace(true);
    let _ = tokio::time::timeout(PARTS_SHUTDOWN, tasks.join_all()).await;
    info!("stopped");
    Ok(())
}

/// Starts the parts that are async tasks.
fn spawn_tasks(
    shared: &Arc<Shared>,
    notifiers: Vec<WriteNotifier>,
    started: Time,
    stop_request: Arc<Notify>,
) -> JoinSet<()> {
    let follow_home = move |shared| home::run(shared, notifiers.clone());
    let answer_commands = move |shared| control::run(shared, started, stop_request.clone());
    let mut tasks = JoinSet::new();
    shared.spawn_part(&mut tasks, home::NAME, follow_home);
    shared.spawn_part(&mut tasks, doctor::NAME, doctor::run);
    shared.spawn_part(&mut tasks, network::NAME, network::run);
    shared.spawn_part(&mut tasks, http::NAME, http::run);
    shared.spawn_part(&mut tasks, backends::NAME, backends::run);
    shared.spawn_part(&mut tasks, backends::VAULTS, backends::push_vaults);
    shared.spawn_part(&mut tasks, embedding::NAME, embedding::run);
    shared.spawn_part(&mut tasks, control::NAME, answer_commands);
    tasks
}
