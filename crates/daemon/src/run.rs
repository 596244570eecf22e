//! A daemon's life: start the parts, follow the home and the signals, and stop cleanly.

use std::{fs::File, sync::Arc, time::Duration};

use meshnode_error::Result;
use meshnode_operations::{Legacy, control::LOCK, live, ops};
use meshnode_session::{Caller, Config, Session};
use meshnode_store::{Error as StoreError, Home};
use tokio::{
    net::UnixDatagram,
    signal::unix::{SignalKind, signal},
    sync::{Notify, watch},
    task::JoinSet,
    time::Instant,
};

use super::{
    Flags, backends, consciousness, control, doctor, embedding, http, jobs,
    log::Log,
    network,
    sessions::Sessions,
    shared::{Shared, Sight},
    thread::Thread,
};

/// How long the parts get for their last pushes.
const LAST_WORDS: Duration = Duration::from_secs(5);

/// Takes the lock that makes this the home's one daemon. It goes when the process does.
fn become_the_daemon(home: &Home) -> Result<File> {
    let lock = home.lock_file(LOCK)?;
    // A command that waits for an earlier daemon's end holds the lock for a moment.
    for _ in 0..20 {
        if lock.try_lock().is_ok() {
            return Ok(lock);
        }
        std::thread::sleep(Duration::from_millis(25));
    }
    Err(Legacy::DaemonRunning.into())
}

/// Runs the daemon in this process until SIGTERM, SIGINT or `daemon stop`. SIGHUP reloads
/// `config.toml`. The log also goes to standard error if `echoes`.
///
/// Returns the daemon's lock. `daemon stop` waits for that, so keep it while any thread may still
/// be closing the home's files.
pub fn run(session: &mut Session, flags: Flags, echoes: bool) -> Result<File> {
    session.store()?;
    let birthmark = session.home.birthmark()?;
    loop {
        match run_once(session, flags.clone(), echoes) {
            // The home is the same, and the doctor has given it a new database.
            Err(error)
                if matches!(error.find(), Some(StoreError::Replaced(_)))
                    && session.home.birthmark().ok() == Some(birthmark) =>
            {
                session.config = Config::load(&session.home).unwrap_or(session.config.clone());
            }
            ended => return ended,
        }
    }
}

fn run_once(session: &mut Session, flags: Flags, echoes: bool) -> Result<File> {
    run_until(session, flags, Term::Lasting { echoes }, async |shared| {
        let [mut terminate, mut interrupt, mut hang_up] = [
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
            signal(SignalKind::hangup())?,
        ];
        loop {
            tokio::select! {
                _ = terminate.recv() => return Ok(()),
                _ = interrupt.recv() => return Ok(()),
                _ = hang_up.recv() => match Config::load(&shared.home) {
                    Ok(config) => {
                        shared.config.send_replace(shared.flags.over(config));
                        shared.home.announce_write();
                        shared.say("reloaded config.toml");
                    }
                    Err(error) => shared.say(&format!("kept the old settings: {error}")),
                },
            }
        }
    })
}

/// How long a daemon is meant to run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Term {
    /// Until it is stopped. Its log also goes to standard error if it `echoes`.
    Lasting { echoes: bool },
    /// For one command, so it starts no job and answers no message.
    Brief,
}

pub(super) fn run_until(
    session: &mut Session,
    flags: Flags,
    term: Term,
    until: impl AsyncFnOnce(&Shared) -> Result<()>,
) -> Result<File> {
    let daemon = Caller { front: "daemon".to_owned(), ..session.caller().clone() };
    session.acting_as(daemon, |session| run_as_daemon(session, flags, term, until))
}

fn run_as_daemon(
    session: &mut Session,
    flags: Flags,
    term: Term,
    until: impl AsyncFnOnce(&Shared) -> Result<()>,
) -> Result<File> {
    meshnode_mesh::net::share_one_heap();
    session.store()?;
    let lock = become_the_daemon(&session.home)?;
    session.claim_home()?;
    let shared = Arc::new(Shared {
        home: session.home.clone(),
        config: watch::Sender::new(flags.over(session.config.clone())),
        flags,
        sight: watch::Sender::new(session.read(Sight::of)?),
        stopping: watch::Sender::default(),
        network: watch::Sender::default(),
        http: watch::Sender::default(),
        problems: watch::Sender::default(),
        ambient: session.ambient.fork(),
        log: Log::new(session.home.clone(), term == Term::Lasting { echoes: true }),
        template: session.sibling().into(),
        sessions: Sessions::new(session.ambient.fork()).into(),
    });
    let runtime = live::runtime()?;
    let store = session.store()?;
    // Its lock and sockets are in the home that it started in.
    let until_replaced = async {
        while !store.is_stale() {
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
        Err(StoreError::Replaced(shared.home.path().to_owned()).into())
    };
    let lived = runtime.block_on(async {
        tokio::select! {
            lived = live(&shared, term, until) => lived,
            replaced = until_replaced => replaced,
        }
    });
    // A git that hangs must not keep the daemon from ending.
    runtime.shutdown_timeout(Duration::from_secs(1));
    if !store.is_stale() {
        control::unbind(&shared.home);
    }
    lived.map(|()| lock)
}

async fn live(
    shared: &Arc<Shared>,
    term: Term,
    until: impl AsyncFnOnce(&Shared) -> Result<()>,
) -> Result<()> {
    let (started, stop, mut parts) =
        (shared.ambient.now(), Arc::new(Notify::new()), JoinSet::new());
    shared.say(&format!(
        "started meshnode {} as process {}",
        env!("CARGO_PKG_VERSION"),
        std::process::id()
    ));
    let jobs = (term != Term::Brief).then(|| jobs::start(shared));
    let messages = (term != Term::Brief).then(|| consciousness::start(shared));
    let bells = jobs.as_ref().map(Thread::bell).zip(messages.as_ref().map(Thread::bell));
    let bell = bells.map(|(jobs, messages)| {
        move || {
            jobs();
            messages();
        }
    });
    parts.spawn(
        shared
            .clone()
            .supervise("home".to_owned(), move |shared| follow_home(shared, bell.clone())),
    );
    parts.spawn(shared.clone().supervise(doctor::NAME.to_owned(), doctor::run));
    parts.spawn(shared.clone().supervise(network::NAME.to_owned(), network::run));
    parts.spawn(shared.clone().supervise(http::NAME.to_owned(), http::run));
    parts.spawn(shared.clone().supervise("backends".to_owned(), backends::run));
    parts.spawn(shared.clone().supervise(backends::VAULTS.to_owned(), backends::push_vaults));
    parts.spawn(shared.clone().supervise(embedding::NAME.to_owned(), embedding::run));
    let stop_asked = stop.clone();
    parts.spawn(shared.clone().supervise("control".to_owned(), move |shared| {
        let stop = stop.clone();
        async move {
            // Whoever finds the daemon running can rely on where it says that it listens.
            let (mut network, mut problems) =
                (shared.network.subscribe(), shared.problems.subscribe());
            tokio::select! {
                _ = network.wait_for(Option::is_some) => {}
                _ = problems.wait_for(|problems| problems.contains_key(network::NAME)) => {}
                () = shared.stopped() => return Ok(()),
            }
            control::serve(shared, started, stop).await
        }
    }));
    tokio::select! {
        ended = until(shared) => ended?,
        () = stop_asked.notified() => {}
    }
    if let Some(messages) = messages {
        messages.stop().await;
    }
    if let Some(jobs) = jobs {
        jobs.stop().await;
    }
    if let Err(error) = network::record_stop(&shared.worker()).await {
        shared.say(&format!("the stop was not recorded: {error}"));
    }
    shared.stopping.send_replace(true);
    let _ = tokio::time::timeout(LAST_WORDS, parts.join_all()).await;
    shared.say("stopped");
    Ok(())
}

/// Tells the other parts of every write to the home, whichever process made it.
async fn follow_home(shared: Arc<Shared>, bell: Option<impl Fn()>) -> Result<()> {
    let writes = shared.home.listen_for_writes()?;
    bell.iter().for_each(|ring| ring());
    writes.set_nonblocking(true)?;
    let (writes, worker, has_news) =
        (UnixDatagram::from_std(writes)?, shared.worker(), Notify::new());
    let listen = async {
        loop {
            writes.recv(&mut [0]).await?;
            shared.network.borrow().iter().for_each(meshnode_mesh::net::Handle::changed);
            bell.iter().for_each(|ring| ring());
            has_news.notify_one();
        }
    };
    let look = async {
        let (mut pull_at, mut was_member) = (Instant::now(), true);
        loop {
            let (rescan, may_pull) = (shared.config.borrow().rescan, Instant::now() >= pull_at);
            if may_pull {
                pull_at = Instant::now() + rescan;
            }
            let seen = worker
                .run(move |session| {
                    ops::tidy(session, may_pull).and_then(|()| session.read(Sight::of))
                })
                .await?;
            if std::mem::replace(&mut was_member, seen.is_member) && !seen.is_member {
                shared.say("this device was removed from its household");
            }
            shared.sight.send_if_modified(|sight| std::mem::replace(sight, seen) != *sight);
            shared.recovered("home");
            // Nothing here is urgent, so a burst of writes is looked at once.
            tokio::time::sleep(Duration::from_millis(50)).await;
            let _ = tokio::time::timeout(rescan, has_news.notified()).await;
        }
    };
    tokio::select! {
        failed = listen => failed,
        failed = look => failed,
        () = shared.stopped() => Ok(()),
    }
}
