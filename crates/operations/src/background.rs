//! Syncing and embedding for a process that serves an agent, while no daemon sees to them.

use std::{
    io::{self, Write},
    process::Child,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use meshnode_error::{Error, Result};
use meshnode_proto::{Time, sync::Direction};
use meshnode_session::{Session, meaning};
use meshnode_store::Ambient;
use serde_json::{Map, Value as Json};

use crate::{
    Legacy,
    api::{Answer, Effect, Entry},
    control, ops,
};

/// The longest that a caller waits for a sync. A device that is off takes longer to rule out.
const PATIENCE: Duration = Duration::from_secs(2);
/// A burst of writes is pushed once in this time.
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
struct State {
    /// How many syncs were asked for, and how many of those have been covered.
    asked: u64,
    done: u64,
    /// When the last one began.
    began: Option<Time>,
    /// Whether a caller has yet to wait for the one that is under way.
    is_stale: bool,
    is_awaited: bool,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    ambient: Ambient,
    rescan: Duration,
}

/// A thread that syncs when it is asked to. It ends with the process.
#[derive(Clone)]
pub struct Background(Arc<Shared>);

impl Background {
    /// Starts it, with a first sync.
    pub fn start(session: &mut Session) -> Self {
        let state = State { asked: 1, is_stale: true, ..State::default() }.into();
        let (ambient, rescan) = (session.ambient.fork(), session.config.rescan);
        let this = Self(Shared { state, changed: Condvar::new(), ambient, rescan }.into());
        let (own, session) = (this.clone(), session.sibling());
        thread::spawn(move || own.work(session));
        this
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Calls `entry` on a fresh state, and has what it writes reach the other devices soon.
    pub fn call(
        &self,
        entry: &Entry,
        session: &mut Session,
        input: Map<String, Json>,
    ) -> Result<Answer> {
        self.freshen();
        let output = entry.answer(session, input)?;
        if entry.declared.effect != Effect::Reads {
            self.state().asked += 1;
            self.0.changed.notify_all();
        }
        Ok(output)
    }

    /// Waits briefly for what the other devices have written, unless that was fetched lately.
    fn freshen(&self) {
        let mut state = self.state();
        let is_old =
            |began: Time| self.0.ambient.now() > began.plus(self.0.rescan.as_millis() as i64);
        if state.began.take_if(|began| is_old(*began)).is_some() {
            (state.asked, state.is_stale) = (state.asked + 1, true);
        }
        if std::mem::take(&mut state.is_stale) {
            drop(state);
            self.finish();
        }
    }

    /// Waits briefly for the syncs that were asked for. One that is cut off is taken up by the next.
    pub fn finish(&self) {
        let mut state = self.state();
        state.is_awaited = true;
        self.0.changed.notify_all();
        drop(self.0.changed.wait_timeout_while(state, PATIENCE, |state| state.done < state.asked));
    }

    fn work(&self, mut session: Session) {
        let (mut embedding, mut said) = (None::<Child>, Vec::new());
        loop {
            let state = self.0.changed.wait_while(self.state(), |state| state.done == state.asked);
            let mut state = state.unwrap_or_else(PoisonError::into_inner);
            let asked = state.asked;
            (state.began, state.is_awaited) = (Some(session.ambient.now()), false);
            drop(state);
            if !control::is_running(&session.home) {
                let mut failures = session
                    .call(ops::Sync(Direction::Both))
                    .map_or_else(|error| vec![error], |synced| synced.failures);
                session.close_store();
                embedding.take_if(|child| !matches!(child.try_wait(), Ok(None)));
                if embedding.is_none() && meaning::has_model(&session.home) {
                    embedding = control::start_embedding(&session.home)
                        .map_err(|error| failures.push(error))
                        .ok();
                }
                failures.retain(|error| {
                    let has_no_backend = matches!(error.find(), Some(Legacy::NoBackend));
                    let has_no_home =
                        matches!(error.find(), Some(meshnode_store::Error::NoHome(_)));
                    !has_no_backend && !has_no_home
                });
                let failures = Vec::from_iter(failures.iter().map(Error::to_string));
                for failure in failures.iter().filter(|failure| !said.contains(*failure)) {
                    let _ = writeln!(io::stderr(), "Not synced: {}", failure.escape_debug());
                }
                said = failures;
            }
            let mut state = self.state();
            state.done = asked;
            self.0.changed.notify_all();
            drop(self.0.changed.wait_timeout_while(state, PAUSE, |state| !state.is_awaited));
        }
    }
}
