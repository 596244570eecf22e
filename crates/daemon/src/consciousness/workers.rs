//! The threads that wait for models and for peers.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    thread,
};

use meshnode_consciousness::{
    message::{Lane, Part},
    replying::ReplyError,
};
use meshnode_error::Result;
use meshnode_proto::EntityId;
use meshnode_session::Session;

use super::{Bell, NAME, News, Shared};

/// How many messages are answered at once, and how many are sent.
const AT_ONCE: usize = 3;

/// What a worker does with a message.
#[derive(Clone, PartialEq)]
pub(crate) enum Task {
    Answer(EntityId, Lane),
    Carry(EntityId, Part, Lane),
}

impl Task {
    fn is_answer(&self) -> bool {
        matches!(self, Self::Answer(..))
    }

    fn lane(&self) -> &Lane {
        match self {
            Self::Answer(_, lane) | Self::Carry(_, _, lane) => lane,
        }
    }
}

/// The tasks that are running, each on a thread of its own.
pub(super) struct Workers {
    shared: Arc<Shared>,
    pub bell: Bell,
    running: Vec<Task>,
    /// Sessions that workers have given back, whose stores are still open.
    idle: Vec<Session>,
    /// A failure that comes again is not logged again.
    last_failure: String,
}

impl Workers {
    pub fn new(shared: Arc<Shared>, bell: Bell) -> Self {
        Self { shared, bell, running: Vec::new(), idle: Vec::new(), last_failure: String::new() }
    }

    pub fn are_answering(&self) -> bool {
        self.running.iter().any(Task::is_answer)
    }

    /// Starts `work`, unless too many tasks of its sort are running, or one in its lane is.
    pub fn offer(
        &mut self,
        task: Task,
        work: impl FnOnce(&mut Session) -> Result<()> + Send + 'static,
    ) {
        let alike = || self.running.iter().filter(|other| other.is_answer() == task.is_answer());
        if alike().count() >= AT_ONCE || alike().any(|other| other.lane() == task.lane()) {
            return;
        }
        let mut session = self.idle.pop().unwrap_or_else(|| self.shared.template().sibling());
        let bell = self.bell.clone();
        let shared = self.shared.clone();
        self.running.push(task.clone());
        thread::spawn(move || {
            let done = catch_unwind(AssertUnwindSafe(|| shared.under_settings(&mut session, work)));
            let done = done.unwrap_or_else(|_| Err(ReplyError::WorkerPanicked.into()));
            bell.ring(News::Done(task, Box::new(session), done));
        });
    }

    /// Notes that `task` has ended, and takes its worker's session back.
    pub fn ended(&mut self, task: &Task, session: Session, done: &Result<()>) {
        self.running.retain(|other| other != task);
        let (id, verb) = match task {
            Task::Answer(id, _) => (id, "answered"),
            Task::Carry(id, ..) => (id, "sent"),
        };
        self.idle.push(session);
        if let Err(why) = done {
            let failure = format!("{NAME}: {} was not {verb}: {why}; trying again", id.short());
            if failure != self.last_failure {
                self.shared.say(&failure);
                self.last_failure = failure;
            }
        }
    }

    /// Closes all idle sessions but one, and frees that one's caches.
    pub fn rest(&mut self) {
        self.idle.truncate(1);
        if let Some(store) = self.idle.first().and_then(Session::store_if_open) {
            store.release_memory();
        }
    }
}
