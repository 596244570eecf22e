//! What the daemon's parts have in common, and how they are kept running.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use meshnode_error::Result;
use meshnode_mesh::{Backend, Use, net::Handle};
use meshnode_operations::{Legacy, live};
use meshnode_proto::DeviceId;
use meshnode_session::{Config, Session};
use meshnode_store::{Ambient, Home, View};
use tokio::{sync::watch, task::JoinSet, time::Instant};

use super::{Flags, log::Log, sessions::Sessions};

const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);

/// What the parts need to know of the home.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Sight {
    pub device: DeviceId,
    pub is_member: bool,
    /// Changes whenever there is something new to push.
    pub revision: (u64, usize, u64),
    pub backends: Vec<Backend>,
    pub hints: BTreeMap<DeviceId, Vec<String>>,
}

impl Sight {
    pub fn of(view: &View) -> Result<Self> {
        Ok(Self {
            device: view.device,
            is_member: view.membership.is_member(view.device),
            revision: view.revision()?,
            backends: Backend::all(view, Use::Sync)?,
            hints: live::hints(view)?,
        })
    }
}

pub(super) struct Shared {
    pub home: Home,
    pub flags: Flags,
    pub config: watch::Sender<Config>,
    pub sight: watch::Sender<Sight>,
    pub stopping: watch::Sender<bool>,
    /// The network, once it listens.
    pub network: watch::Sender<Option<Handle>>,
    /// The address served, once it is.
    pub http: watch::Sender<Option<String>>,
    /// Why each part that is down has failed.
    pub problems: watch::Sender<BTreeMap<String, String>>,
    pub ambient: Ambient,
    pub log: Log,
    pub template: Mutex<Session>,
    pub sessions: Mutex<Sessions>,
}

fn lock<T>(held: &Mutex<T>) -> MutexGuard<'_, T> {
    held.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The pause before a part is started again, given the `last` one and how long it `ran` after that.
pub(super) fn back_off(last: Duration, ran: Duration) -> Duration {
    let pause = if ran > LONGEST_BACK_OFF { Duration::ZERO } else { last * 2 };
    pause.clamp(Duration::from_millis(500), LONGEST_BACK_OFF)
}

/// One part's own handle on the home.
pub(super) struct Worker(Arc<Mutex<Session>>, Arc<Shared>);

impl Worker {
    /// Runs `work` on another thread, under the present settings.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (session, config) = (self.0.clone(), self.1.config.borrow().clone());
        let blocking = tokio::task::spawn_blocking(move || {
            let mut session = lock(&session);
            session.config = config;
            let output = work(&mut session);
            session.store_if_open().into_iter().for_each(meshnode_store::Store::release_memory);
            output
        });
        blocking.await.map_err(|panic| Legacy::Daemon(panic.to_string()))?
    }
}

impl Shared {
    pub fn say(&self, message: &str) {
        self.log.write(self.ambient.now(), message);
    }

    /// The handle that the parts copy theirs from.
    pub fn template(&self) -> MutexGuard<'_, Session> {
        lock(&self.template)
    }

    pub fn sessions(&self) -> MutexGuard<'_, Sessions> {
        lock(&self.sessions)
    }

    pub fn worker(self: &Arc<Self>) -> Worker {
        Worker(Arc::new(self.template().sibling().into()), self.clone())
    }

    pub async fn stopped(&self) {
        let _ = self.stopping.subscribe().wait_for(|&stopping| stopping).await;
    }

    /// Says that the part called `name` is down, and why.
    pub fn failed(&self, name: &str, problem: String) {
        if self.problems.borrow().get(name) != Some(&problem) {
            self.say(&format!("{name}: {problem}; trying again"));
            self.problems.send_modify(|problems| drop(problems.insert(name.to_owned(), problem)));
        }
    }

    /// Says that the part called `name` is working.
    pub fn recovered(&self, name: &str) {
        if self.problems.send_if_modified(|problems| problems.remove(name).is_some()) {
            self.say(&format!("{name}: working again"));
        }
    }

    /// Says that the part called `name` is no longer wanted, and so is not down.
    pub fn retired(&self, name: &str) {
        self.problems.send_modify(|problems| drop(problems.remove(name)));
    }

    /// Runs `part` until the daemon stops. It is started again at once if it returns `Ok`, and
    /// after a growing pause if it fails or panics.
    pub async fn supervise<F: Future<Output = Result<()>> + Send + 'static>(
        self: Arc<Self>,
        name: String,
        part: impl Fn(Arc<Self>) -> F,
    ) {
        let mut pause = Duration::ZERO;
        while !*self.stopping.borrow() {
            // A set, so that the part is aborted if this is.
            let (started, mut running) = (Instant::now(), JoinSet::from_iter([part(self.clone())]));
            let problem = match running.join_next().await {
                Some(Ok(Err(error))) => error.to_string(),
                Some(Err(panic)) => panic.to_string(),
                _ => continue,
            };
            self.failed(&name, problem);
            pause = back_off(pause, started.elapsed());
            let mut config = self.config.subscribe();
            tokio::select! {
                () = tokio::time::sleep(pause) => {}
                _ = config.changed() => {}
                () = self.stopped() => {}
            }
        }
    }
}
