//! Running operations for callers that arrive at any time, off the thread that serves them.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Mutex,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use meshnode_error::Result;
use meshnode_operations::api::Entry;
use meshnode_session::{Caller, Config, Reach, Session};
use tokio::sync::{oneshot, watch};
use tracing::debug;

use crate::shared::lock;

/// A thread that has had no work for this long closes its store, which frees its caches.
const IDLE: Duration = Duration::from_secs(60);

/// How many operations can wait for a model at once.
const MODEL_THREADS: usize = 3;

type Task = Box<dyn FnOnce(&mut Session) + Send>;
type Queue = mpsc::Sender<Task>;

/// A few threads, each with a session on one home. They end once this and its copies are dropped.
#[derive(Clone)]
pub(crate) struct Pool {
    queue: Queue,
    /// Operations that wait for a model have threads of their own, so that they hold up no others.
    model_queue: Queue,
    /// The settings, if they can change while the pool runs.
    config: Option<watch::Receiver<Config>>,
}

/// Starts `count` threads with siblings of `session`, and gives the queue that they share.
fn spawn_threads(session: &mut Session, count: usize) -> Queue {
    let (queue, tasks) = mpsc::channel();
    let tasks = Arc::new(Mutex::new(tasks));
    for _ in 0..count {
        let sibling = session.sibling();
        let tasks = tasks.clone();
        thread::spawn(move || run_tasks(sibling, &tasks));
    }
    queue
}

fn run_tasks(mut session: Session, tasks: &Mutex<mpsc::Receiver<Task>>) {
    loop {
        // A statement of its own, so that the lock is not held while the task runs.
        let next = lock(tasks).recv_timeout(IDLE);
        match next {
            Ok(task) => {
                let has_panicked = catch_unwind(AssertUnwindSafe(|| task(&mut session))).is_err();
                if has_panicked {
                    session.close_store();
                } else if let Some(store) = session.store_if_open() {
                    store.limit_memory();
                }
            }
            Err(RecvTimeoutError::Timeout) => session.close_store(),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

impl Pool {
    /// A pool that runs up to `size` operations at once, in order of arrival.
    pub fn new(session: &mut Session, size: usize) -> Self {
        let queue = spawn_threads(session, size);
        let model_queue = spawn_threads(session, MODEL_THREADS);
        Self { queue, model_queue, config: None }
    }

    /// This pool, with each operation under the settings that `config` has as it starts.
    pub fn following(self, config: watch::Receiver<Config>) -> Self {
        Self { config: Some(config), ..self }
    }

    /// Runs `work` as `caller`. Once it is queued, it is done whether or not anyone waits for it.
    pub async fn run<T: Send + 'static>(
        &self,
        caller: Caller,
        work: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_on(&self.queue, caller, work).await
    }

    /// Like [`Pool::run`], for `work` that calls the operation of `entry`. Its outcome is logged.
    pub async fn run_entry<T: Send + 'static>(
        &self,
        entry: &Entry,
        caller: Caller,
        work: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let waits_for_model = entry.declared.reach == Reach::Model;
        let queue = if waits_for_model { &self.model_queue } else { &self.queue };
        let output = self.run_on(queue, caller, work).await;
        // An error's message may quote the input, so only its kind is logged.
        let outcome = match &output {
            Ok(_) => "ok",
            Err(error) => error.class().name(),
        };
        debug!("operation {}: {outcome}", entry.name);
        output
    }

    async fn run_on<T: Send + 'static>(
        &self,
        queue: &Queue,
        caller: Caller,
        work: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (answer, answered) = oneshot::channel();
        let config = self.config.clone();
        let _ = queue.send(Box::new(move |session| {
            if let Some(config) = config {
                session.config = config.borrow().clone();
            }
            let output = session.acting_as(caller, work);
            // Whoever asked may have gone.
            let _ = answer.send(output);
        }));
        answered.await.map_err(|_| io::Error::other("the operation panicked"))?
    }
}
