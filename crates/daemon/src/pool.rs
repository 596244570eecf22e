//! Running operations for callers that arrive at any time, off the thread that serves them.

use std::{
    io,
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use meshnode_error::Result;
use meshnode_operations::api::Entry;
use meshnode_session::{Caller, Config, Reach, Session};
use meshnode_store::Store;
use tokio::sync::{oneshot, watch};

/// A handle that has had no work for this long is closed, which frees its caches.
const IDLE: Duration = Duration::from_secs(60);

/// How many operations wait for a model at once.
const SLOW: usize = 3;

type Job = Box<dyn FnOnce(&mut Session) + Send>;

/// A few threads, each with a handle on one home. They end once this and its copies are dropped.
#[derive(Clone)]
pub(crate) struct Pool {
    jobs: mpsc::Sender<Job>,
    /// Those that wait for a model have threads of their own, so that they hold up no others.
    slow_jobs: mpsc::Sender<Job>,
    /// The settings, if they can change while it runs.
    config: Option<watch::Receiver<Config>>,
}

fn work(mut session: Session, jobs: &Mutex<mpsc::Receiver<Job>>) {
    loop {
        let job = jobs.lock().unwrap_or_else(PoisonError::into_inner).recv_timeout(IDLE);
        match job.map(|job| panic::catch_unwind(AssertUnwindSafe(|| job(&mut session)))) {
            Ok(Ok(())) => session.store_if_open().into_iter().for_each(Store::limit_memory),
            Ok(Err(_)) | Err(RecvTimeoutError::Timeout) => session.close_store(),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

impl Pool {
    /// One that runs up to `size` operations at once, in order of arrival.
    pub fn new(session: &mut Session, size: usize) -> Self {
        let [jobs, slow_jobs] = [size, SLOW].map(|size| {
            let (sender, jobs) = mpsc::channel();
            let jobs = Arc::new(Mutex::new(jobs));
            for _ in 0..size {
                let (session, jobs) = (session.sibling(), jobs.clone());
                thread::spawn(move || work(session, &jobs));
            }
            sender
        });
        Self { jobs, slow_jobs, config: None }
    }

    /// The same, with each operation under the settings that `config` has as it starts.
    pub fn following(self, config: watch::Receiver<Config>) -> Self {
        Self { config: Some(config), ..self }
    }

    /// The threads that `entry` is run on.
    pub fn for_entry(&self, entry: &Entry) -> Self {
        let jobs = if entry.declared.reach == Reach::Model { &self.slow_jobs } else { &self.jobs };
        Self { jobs: jobs.clone(), ..self.clone() }
    }

    /// Runs `work` as `caller`. It is done whether or not anyone waits for it.
    pub async fn run<T: Send + 'static>(
        &self,
        caller: Caller,
        work: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let ((answer, answered), config) = (oneshot::channel(), self.config.clone());
        let _ = self.jobs.send(Box::new(move |session| {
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
