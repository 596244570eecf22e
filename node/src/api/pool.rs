//! Running operations for callers that arrive at any time, off the thread that serves them.

use std::{
    io,
    panic::{self, AssertUnwindSafe},
    path::PathBuf,
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use meshnode_store::Store;
use serde_json::{Map, Value as Json};
use tokio::sync::{oneshot, watch};

use super::Entry;
use crate::{Authority, Config, Error, Node, Result};

/// A handle that has had no work for this long is closed, which frees its caches.
const IDLE: Duration = Duration::from_secs(60);

/// How many operations wait for a model at once.
const SLOW: usize = 3;

/// Who is calling, and what they are bound to.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Caller {
    pub authority: Authority,
    pub is_read_only: bool,
    /// What its events record as their trigger.
    pub front: String,
    pub agent: Option<String>,
    pub stack: Option<String>,
    pub context: Option<String>,
    pub directory: Option<PathBuf>,
    pub all_stacks: bool,
}

impl Caller {
    /// Whoever holds `node`.
    pub fn of(node: &Node) -> Self {
        let Config { agent, stack, context, .. } = node.config.clone();
        let (front, directory) = (node.front.clone(), node.directory.clone());
        let (authority, all_stacks) = (node.caller, node.all_stacks);
        Self { authority, is_read_only: false, front, agent, stack, context, directory, all_stacks }
    }

    /// Fails if `entry` must write and it may only read.
    pub fn may(&self, entry: &Entry, input: &mut Map<String, Json>) -> Result<()> {
        if self.is_read_only && !entry.only_read(input) { Err(Error::ReadOnly) } else { Ok(()) }
    }

    fn take(self, node: &mut Node) {
        (node.caller, node.front) = (self.authority, self.front);
        (node.config.agent, node.config.stack) = (self.agent, self.stack);
        (node.config.context, node.sampler) = (self.context, None);
        (node.directory, node.all_stacks) = (self.directory, self.all_stacks);
    }
}

type Job = Box<dyn FnOnce(&mut Node) + Send>;

/// A few threads, each with a handle on one home. They end once this and its copies are dropped.
#[derive(Clone)]
pub(crate) struct Pool {
    jobs: mpsc::Sender<Job>,
    /// Those that wait for a model have threads of their own, so that they hold up no others.
    slow_jobs: mpsc::Sender<Job>,
    /// The settings, if they can change while it runs.
    config: Option<watch::Receiver<Config>>,
}

fn work(mut node: Node, jobs: &Mutex<mpsc::Receiver<Job>>) {
    loop {
        let job = jobs.lock().unwrap_or_else(PoisonError::into_inner).recv_timeout(IDLE);
        match job.map(|job| panic::catch_unwind(AssertUnwindSafe(|| job(&mut node)))) {
            Ok(Ok(())) => node.store.iter().for_each(Store::limit_memory),
            Ok(Err(_)) | Err(RecvTimeoutError::Timeout) => node.store = None,
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

impl Pool {
    /// One that runs up to `size` operations at once, in order of arrival.
    pub fn new(node: &mut Node, size: usize) -> Self {
        let [jobs, slow_jobs] = [size, SLOW].map(|size| {
            let (sender, jobs) = mpsc::channel();
            let jobs = Arc::new(Mutex::new(jobs));
            for _ in 0..size {
                let (node, jobs) = (node.sibling(), jobs.clone());
                thread::spawn(move || work(node, &jobs));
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
        let jobs = if entry.is_slow { &self.slow_jobs } else { &self.jobs };
        Self { jobs: jobs.clone(), ..self.clone() }
    }

    /// Runs `work` as `caller`. It is done whether or not anyone waits for it.
    pub async fn run<T: Send + 'static>(
        &self,
        caller: Caller,
        work: impl FnOnce(&mut Node) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let ((answer, answered), config) = (oneshot::channel(), self.config.clone());
        let _ = self.jobs.send(Box::new(move |node| {
            if let Some(config) = config {
                node.config = config.borrow().clone();
            }
            caller.take(node);
            drop(answer.send(work(node)));
        }));
        answered.await.map_err(|_| io::Error::other("the operation panicked"))?
    }
}
