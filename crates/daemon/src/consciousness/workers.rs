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
    /// Whether it answers, and its lane.
    fn place(&self) -> (bool, &Lane) {
        match self {
            Self::Answer(_, lane) => (true, lane),
            Self::Carry(_, _, lane) => (false, lane),
        }
    }
}

pub(super) struct Workers {
    shared: Arc<Shared>,
    pub bell: Bell,
    running: Vec<Task>,
    idle: Vec<Session>,
    /// A failure that comes again is not logged again.
    last_failure: String,
}

impl Workers {
    pub fn new(shared: Arc<Shared>, bell: Bell) -> Self {
        Self { shared, bell, running: Vec::new(), idle: Vec::new(), last_failure: String::new() }
    }

    pub fn are_answering(&self) -> bool {
        self.running.iter().any(|task| task.place().0)
    }

    /// Starts `work`, unless too many tasks of its sort are running, or one in its lane is.
    pub fn offer(
        &mut self,
        task: Task,
        work: impl FnOnce(&mut Session) -> Result<()> + Send + 'static,
    ) {
        let alike =
            || self.running.iter().map(Task::place).filter(|other| other.0 == task.place().0);
        if alike().count() >= AT_ONCE || alike().any(|other| other == task.place()) {
            return;
        }
        let (mut session, bell) = (
            self.idle.pop().unwrap_or_else(|| self.shared.template().sibling()),
            self.bell.clone(),
        );
        session.config = self.shared.config.borrow().clone();
        self.running.push(task.clone());
        thread::spawn(move || {
            let done = catch_unwind(AssertUnwindSafe(|| work(&mut session)));
            let done = done.unwrap_or_else(|_| Err(ReplyError::WorkerPanicked.into()));
            bell.ring(News::Done(task, Box::new(session), done));
        });
    }

    pub fn ended(&mut self, task: &Task, session: Session, done: &Result<()>) {
        self.running.retain(|other| other != task);
        let (id, verb) = match task {
            Task::Answer(id, _) => (id, "answered"),
            Task::Carry(id, ..) => (id, "sent"),
        };
        self.idle.push(session);
        if let Err(why) = done {
            let failure = format!("{NAME}: {} was not {verb}: {why}; trying again", id.short());
            if std::mem::replace(&mut self.last_failure, failure.clone()) != failure {
                self.shared.say(&failure);
            }
        }
    }

    /// Closes all idle handles but one, and frees that one's caches.
    pub fn rest(&mut self) {
        self.idle.truncate(1);
        self.idle
            .iter()
            .filter_map(Session::store_if_open)
            .for_each(meshnode_store::Store::release_memory);
    }
}
