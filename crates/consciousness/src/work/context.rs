//! What the threads of a run share: its files, what it has spent, and the record of its steps.

use std::{
    collections::BTreeSet,
    sync::{Mutex, MutexGuard, PoisonError},
};

use meshnode_error::Result;
use meshnode_proto::{EntityId, Time};
use meshnode_session::Session;
use meshnode_store::{Ambient, Error as StoreError};
use meshnode_world::work::Step;

use super::{RunError, Task, limits::Spent, worktree::Worktree};
use crate::{masking::masked, message::trouble, tools::Project};

/// What a run's threads share.
pub(super) struct RunContext<'a> {
    pub task: &'a Task<'a>,
    pub worktree: &'a Worktree,
    /// The worktree's files, as the file tools reach them.
    pub files: Project,
    /// The run's id. The drafting of a plan has none, and its steps are not recorded.
    id: Option<EntityId>,
    clock: Ambient,
    began: Time,
    progress: Mutex<Progress>,
}

/// What a run has done so far.
#[derive(Default)]
pub(super) struct Progress {
    pub spent: Spent,
    /// The paths that its models have created, edited or deleted.
    pub written: BTreeSet<String>,
}

impl<'a> RunContext<'a> {
    /// Starts the run's clock.
    pub fn new(
        session: &mut Session,
        task: &'a Task<'a>,
        worktree: &'a Worktree,
        id: Option<EntityId>,
    ) -> Result<Self> {
        let folder = &worktree.folder;
        let files = Project::at(folder, session.home.path()).map_err(StoreError::at(folder))?;
        let clock = session.ambient.fork();
        let began = clock.now();
        Ok(Self { task, worktree, files, id, clock, began, progress: Mutex::default() })
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Fails once the run has gone past one of its limits.
    pub fn check_limits(&self) -> Result<()> {
        let progress = self.progress();
        let elapsed = self.clock.now().0 - self.began.0;
        match self.task.limits.exceeded_by(&progress.spent, elapsed) {
            Some(limit) => Err(RunError::LimitReached(limit).into()),
            None => Ok(()),
        }
    }

    /// Shows a step to whoever is watching, and commits it as an event of the run.
    pub fn record_step(
        &self,
        session: &mut Session,
        tool: &str,
        subject: &str,
        error: Option<&str>,
    ) -> Result<()> {
        // `trouble` masks a text, and cuts it to the length that an event keeps.
        let step = Step {
            tool: trouble(tool),
            subject: trouble(&masked(session, subject)?),
            error: error.map(trouble),
        };
        if let Some(watcher) = self.task.watcher {
            watcher(&step);
        }
        if let Some(id) = self.id {
            session.write(|writer| Ok(writer.commit(id, &step)?))?;
        }
        Ok(())
    }
}
