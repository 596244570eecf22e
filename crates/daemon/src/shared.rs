//! What the daemon's parts have in common, and how they are kept running.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use meshnode_error::Result;
use meshnode_mesh::{Backend, Use, net::Handle};
use meshnode_operations::{control::Flags, live};
use meshnode_proto::DeviceId;
use meshnode_session::{Caller, Config, Session};
use meshnode_store::{Ambient, Home, View};
use tokio::{
    sync::watch,
    task::{AbortHandle, JoinSet},
    time::Instant,
};
use tracing::{debug, info, warn};

use crate::sign_ins::SignIns;

const SHORTEST_BACK_OFF: Duration = Duration::from_millis(500);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);

/// What the parts need to know of the home.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct HomeState {
    /// This device. Its id changes when it takes a new key.
    pub device: DeviceId,
    pub is_member: bool,
    /// Changes whenever there is something new to push.
    pub revision: (u64, usize, u64),
    /// The backends to keep in sync.
    pub backends: Vec<Backend>,
    /// The addresses at which each member was last known to listen.
    pub hints: BTreeMap<DeviceId, Vec<String>>,
}

impl HomeState {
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

/// The state that all parts share. A part can wait for a change to any `watch` field.
pub(crate) struct Shared {
    pub home: Home,
    /// The settings from the command line, which outlast a reload.
    pub flags: Flags,
    /// The present settings, with the flags applied.
    pub config: watch::Sender<Config>,
    pub home_state: watch::Sender<HomeState>,
    /// Becomes true when the parts are to stop.
    pub stopping: watch::Sender<bool>,
    /// The network, once it listens.
    pub network: watch::Sender<Option<Handle>>,
    /// The URL that is served, once it is.
    pub http: watch::Sender<Option<String>>,
    /// Why each part that is down has failed, by the part's name.
    pub problems: watch::Sender<BTreeMap<String, String>>,
    pub ambient: Ambient,
    template: Mutex<Session>,
    sign_ins: Mutex<SignIns>,
}

/// Locks `mutex`, even if a part has panicked while it held it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The pause before a part is started again, given the `last` one and how long it `ran` after that.
pub(crate) fn back_off(last: Duration, ran: Duration) -> Duration {
    let pause = if ran > LONGEST_BACK_OFF { Duration::ZERO } else { last * 2 };
    pause.clamp(SHORTEST_BACK_OFF, LONGEST_BACK_OFF)
}

/// `caller`, with the agent, stacks and context that `config` names.
pub(crate) fn caller_under(config: &Config, caller: &Caller) -> Caller {
    Caller {
        agent: config.agent.clone(),
        stack: config.stack.clone(),
        context: config.context.clone(),
        ..caller.clone()
    }
}

impl Shared {
    /// The state of a daemon that starts in `session`.
    pub fn new(session: &mut Session, flags: Flags) -> Result<Self> {
        // Until the first reload, what the command line or the environment chose stands.
        let Caller { agent, stack, context, .. } = session.caller().clone();
        let config = Config { agent, stack, context, ..flags.over(session.config.clone()) };
        Ok(Self {
            home: session.home.clone(),
            flags,
            config: watch::Sender::new(config),
            home_state: watch::Sender::new(session.read(HomeState::of)?),
            stopping: watch::Sender::default(),
            network: watch::Sender::default(),
            http: watch::Sender::default(),
            problems: watch::Sender::default(),
            ambient: session.ambient.fork(),
            template: Mutex::new(session.sibling()),
            sign_ins: Mutex::new(SignIns::new(session.ambient.fork())),
        })
    }

    /// The session that the parts make theirs from, as siblings.
    pub fn template(&self) -> MutexGuard<'_, Session> {
        lock(&self.template)
    }

    pub fn sign_ins(&self) -> MutexGuard<'_, SignIns> {
        lock(&self.sign_ins)
    }

    /// Runs `work` in `session` under the present settings, and as the agent and in the stacks and
    /// context that they name. A reload may have changed those since the session was made.
    pub fn under_settings<T>(
        &self,
        session: &mut Session,
        work: impl FnOnce(&mut Session) -> T,
    ) -> T {
        session.config = self.config.borrow().clone();
        let caller = caller_under(&session.config, session.caller());
        session.acting_as(caller, work)
    }

    /// `session`, under the present settings from now on.
    pub fn with_present_settings(&self, mut session: Session) -> Session {
        session.config = self.config.borrow().clone();
        let caller = caller_under(&session.config, session.caller());
        session.into_session_for(caller)
    }

    /// Waits until the parts are to stop.
    pub async fn stopped(&self) {
        let _ = self.stopping.subscribe().wait_for(|&stopping| stopping).await;
    }

    /// Logs a failure that takes no part down.
    pub fn say(&self, failure: &str) {
        warn!("{failure}");
    }

    /// Notes that the part called `name` is down, and why.
    pub fn failed(&self, name: &str, problem: String) {
        let is_new = self.problems.borrow().get(name) != Some(&problem);
        if is_new {
            warn!("{name}: {problem}; trying again");
            self.problems.send_modify(|problems| {
                problems.insert(name.to_owned(), problem);
            });
        }
    }

    /// Notes that the part called `name` is working.
    pub fn recovered(&self, name: &str) {
        let was_down = self.problems.send_if_modified(|problems| problems.remove(name).is_some());
        if was_down {
            info!("{name}: working again");
        }
    }

    /// Notes that the part called `name` is no longer wanted, and so is not down.
    pub fn retired(&self, name: &str) {
        self.problems.send_modify(|problems| {
            problems.remove(name);
        });
    }

    /// Adds a task to `tasks` that runs `part` until the daemon stops. The part is started again at
    /// once if it returns `Ok`, and after a growing pause if it fails or panics.
    pub fn spawn_part<F: Future<Output = Result<()>> + Send + 'static>(
        self: &Arc<Self>,
        tasks: &mut JoinSet<()>,
        name: &str,
        part: impl Fn(Arc<Self>) -> F + Send + 'static,
    ) -> AbortHandle {
        tasks.spawn(self.clone().supervise(name.to_owned(), part))
    }

    async fn supervise<F: Future<Output = Result<()>> + Send + 'static>(
        self: Arc<Self>,
        name: String,
        part: impl Fn(Arc<Self>) -> F,
    ) {
        let mut pause = Duration::ZERO;
        while !*self.stopping.borrow() {
            debug!("{name}: starting");
            let started = Instant::now();
            // A task of its own catches a panic. It is in a set, so that it is aborted if this is.
            let mut running = JoinSet::new();
            running.spawn(part(self.clone()));
            let problem = match running.join_next().await {
                Some(Ok(Err(error))) => error.to_string(),
                Some(Err(panic)) => panic.to_string(),
                Some(Ok(Ok(()))) | None => continue,
            };
            self.failed(&name, problem);
            pause = back_off(pause, started.elapsed());
            debug!("{name}: restarting in {pause:?}");
            let mut config = self.config.subscribe();
            tokio::select! {
                () = tokio::time::sleep(pause) => {}
                // New settings may be the cure.
                _ = config.changed() => {}
                () = self.stopped() => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use meshnode_operations::{open_session, ops::Init};

    use super::*;

    #[test]
    fn the_pause_doubles_up_to_a_minute_and_starts_over_after_a_long_run() {
        let seconds = Duration::from_secs;
        assert_eq!(back_off(Duration::ZERO, seconds(1)), SHORTEST_BACK_OFF);
        assert_eq!(back_off(seconds(4), seconds(1)), seconds(8));
        assert_eq!(back_off(seconds(32), seconds(1)), seconds(60));
        assert_eq!(back_off(seconds(32), seconds(61)), SHORTEST_BACK_OFF);
    }

    #[test]
    fn work_is_done_as_the_agent_that_the_reloaded_settings_name() {
        let directory = tempfile::TempDir::new().unwrap();
        let config = Config::default();
        let owner = Caller::owner("daemon", &config);
        let mut session = open_session(Home::new(directory.path()), config, owner.clone());
        session.call(Init::default()).unwrap();
        let mut session =
            session.into_session_for(Caller { agent: Some("chosen".into()), ..owner });
        let shared = Shared::new(&mut session, Flags::default()).unwrap();
        let mut agent =
            || shared.under_settings(&mut session, |session| session.caller().agent.clone());
        assert_eq!(agent().as_deref(), Some("chosen"));
        shared.config.send_replace(Config { agent: Some("reloaded".into()), ..Config::default() });
        assert_eq!(agent().as_deref(), Some("reloaded"));
    }
}
