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

use crate::{
    api::{Answer, Effect, Entry, Object},
    control,
    ops::{SyncError, sync_everything},
};

/// The longest that a caller waits for a sync. A device that is off takes longer to rule out.
const PATIENCE: Duration = Duration::from_secs(2);
/// A burst of writes is pushed once in this time.
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
struct State {
    /// How many syncs were asked for.
    asked: u64,
    /// How many of those requests a finished sync has covered.
    done: u64,
    /// When the last sync began.
    began: Option<Time>,
    /// Whether the next caller should wait for the sync that is under way.
    is_stale: bool,
    /// Whether a caller is waiting, so that the next sync should start with no pause.
    is_awaited: bool,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    ambient: Ambient,
    /// How long after a sync the home counts as fresh.
    rescan: Duration,
}

/// A thread that syncs when it is asked to. It ends with the process.
#[derive(Clone)]
pub struct Background(Arc<Shared>);

impl Background {
    /// Starts the thread, with a first sync.
    pub fn start(session: &mut Session) -> Self {
        let background = Self(Arc::new(Shared {
            state: Mutex::new(State { asked: 1, is_stale: true, ..State::default() }),
            changed: Condvar::new(),
            ambient: session.ambient.fork(),
            rescan: session.config.rescan,
        }));
        let worker = Worker { session: session.sibling(), embedding: None, reported: Vec::new() };
        let shared = background.clone();
        thread::spawn(move || shared.serve_requests(worker));
        background
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Calls `entry` on a fresh state, and has what it writes reach the other devices soon.
    pub fn call(&self, entry: &Entry, session: &mut Session, input: Object) -> Result<Answer> {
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
            state.asked += 1;
            state.is_stale = true;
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

    fn serve_requests(&self, mut worker: Worker) {
        loop {
            let state = self.0.changed.wait_while(self.state(), |state| state.done == state.asked);
            let mut state = state.unwrap_or_else(PoisonError::into_inner);
            let asked = state.asked;
            state.began = Some(worker.session.ambient.now());
            state.is_awaited = false;
            drop(state);

            if !control::is_running(&worker.session.home) {
                worker.sync_and_embed();
            }

            let mut state = self.state();
            state.done = asked;
            self.0.changed.notify_all();
            drop(self.0.changed.wait_timeout_while(state, PAUSE, |state| !state.is_awaited));
        }
    }
}

/// What the background thread keeps from one sync to the next.
struct Worker {
    session: Session,
    /// The process that makes vectors, if one was started.
    embedding: Option<Child>,
    /// The messages of the last sync's failures, which are not printed again.
    reported: Vec<String>,
}

impl Worker {
    fn sync_and_embed(&mut self) {
        // This is the process's own upkeep, so it also runs for a caller that may only read.
        let mut failures = match sync_everything(&mut self.session, Direction::Both) {
            Ok(synced) => synced.failures,
            Err(error) => vec![error],
        };
        self.session.close_store();
        if let Err(error) = self.keep_embedding() {
            failures.push(error);
        }
        self.report(&failures);
    }

    /// Starts a process that makes vectors, unless one still runs or there is no model.
    fn keep_embedding(&mut self) -> Result<()> {
        let is_running = |child: &mut Child| matches!(child.try_wait(), Ok(None));
        self.embedding.take_if(|child| !is_running(child));
        if self.embedding.is_none() && meaning::has_model(&self.session.home) {
            self.embedding = Some(control::start_embedding(&self.session.home)?);
        }
        Ok(())
    }

    /// Prints the failures that are new since the last sync.
    fn report(&mut self, failures: &[Error]) {
        let unexpected = failures.iter().filter(|error| !is_expected(error));
        let messages: Vec<_> = unexpected.map(Error::to_string).collect();
        for message in messages.iter().filter(|message| !self.reported.contains(message)) {
            let _ = writeln!(io::stderr(), "Not synced: {}", message.escape_debug());
        }
        self.reported = messages;
    }
}

/// Whether `error` only says that there is no home yet, or nothing to sync with.
fn is_expected(error: &Error) -> bool {
    matches!(error.find(), Some(SyncError::NoBackend))
        || matches!(error.find(), Some(meshnode_store::Error::NoHome(_)))
}
