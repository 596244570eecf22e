//! Having the agent work on code, as `meshnode agent run` does.
//!
//! Start at [`Task::run`]. It copies the project into a worktree, and goes through four steps:
//!
//! 1. Plan: a model reads the code, and splits the task into phases of subtasks.
//! 2. Execute: models do the subtasks, with tools that reach only the worktree's files.
//! 3. Reflect: the tests run, and a model corrects the work while they fail.
//! 4. Persist: work that passes becomes a branch. The outcome is recorded either way.
//!
//! The first three are in `runner.rs`, and the last is in `persisting.rs`.

mod context;
mod error;
mod limits;
mod models;
mod persisting;
mod run_tools;
mod runner;
mod testing;
mod worktree;

pub use error::RunError;
pub use limits::{Limit, Limits};
use meshnode_error::Result;
use meshnode_proto::EntityId;
use meshnode_session::Session;
use meshnode_world::{
    Graph,
    git::Checkout,
    plan::Plan,
    work::{End, Step, Work},
};
use models::TaskModels;
use runner::Runner;
use testing::Tests;
use worktree::Worktree;

use crate::{Host, message::trouble, models::ModelRequest};

/// Some work on one project's code.
pub struct Task<'a> {
    /// What to do, with its credentials masked.
    pub text: &'a str,
    /// The project.
    pub project: EntityId,
    /// The user's checkout of it, which is not changed.
    pub checkout: &'a Checkout,
    /// The map of its code, as it is before the work.
    pub graph: &'a Graph,
    /// Which models do the work.
    pub models: ModelRequest,
    /// How far the work may go.
    pub limits: Limits,
    /// Told of each step, for a person who is waiting. With none, the day's budget applies.
    pub watcher: Option<fn(&Step)>,
}

/// How a run's work is tested.
pub struct Testing {
    /// The shell command, if not the usual one for such a project.
    pub command: Option<String>,
    /// Whether it runs in a sandbox.
    pub is_sandboxed: bool,
}

impl Task<'_> {
    /// Does the task, and gives the run's id. Without a `plan`, a model makes one.
    ///
    /// A run whose work fails is no error here: it is recorded as a run that failed.
    pub fn run(
        &self,
        session: &mut Session,
        host: &'static dyn Host,
        plan: Option<Plan>,
        testing: Testing,
    ) -> Result<EntityId> {
        // All that may refuse the run comes before its first event.
        let models = self.choose_models(session, host)?;
        let author = session.lens()?.agent_name;
        let command = self.test_command(testing.command)?;
        let base = self.base_commit().to_owned();
        let work = Work::new(self.project, self.text.to_owned(), base, models.is_local_only);
        let id = session.write(|writer| Ok(writer.new_id()))?;
        let worktree = Worktree::open(session, id, &self.checkout.top, &work.base)?;
        let tests = if testing.is_sandboxed {
            Tests::sandboxed(command, &worktree, session.home.path())?
        } else {
            Tests::unconfined(command, &worktree)
        };
        let runner = Runner::new(session, models, self, &worktree, Some(id))?;
        session.write(|writer| Ok(writer.commit(id, &work)?))?;

        let outcome = runner.work(session, plan, &tests);

        // The diff is recorded even if the work is not kept.
        let diff = runner.stage_changes()?;
        let tokens = runner.tokens_spent();
        let branch = format!("meshnode/{}", id.short());
        let end = match outcome.and_then(|()| worktree.keep(&branch, &author, self.text)) {
            Ok(()) => End { branch: Some(branch), failure: None, diff, tokens },
            Err(why) => {
                End { branch: None, failure: Some(trouble(&why.to_string())), diff, tokens }
            }
        };
        persisting::record_end(session, id, self, &worktree, &end)?;
        persisting::remember_episode(session, &work, &end)?;
        Ok(id)
    }

    /// Has a model draft a plan for the task. No file is changed, and no run is recorded.
    pub fn draft_plan(&self, session: &mut Session, host: &'static dyn Host) -> Result<Plan> {
        let models = self.choose_models(session, host)?;
        // In a worktree the model reads what is committed, and so none of the user's ignored files.
        let id = session.write(|writer| Ok(writer.new_id()))?;
        let worktree = Worktree::open(session, id, &self.checkout.top, self.base_commit())?;
        Runner::new(session, models, self, &worktree, None)?.plan(session)
    }

    fn choose_models(&self, session: &mut Session, host: &'static dyn Host) -> Result<TaskModels> {
        let is_attended = self.watcher.is_some();
        TaskModels::of(session, host, &self.models, is_attended)
    }

    /// The commit that the work starts from.
    fn base_commit(&self) -> &str {
        self.checkout.head.as_deref().unwrap_or_default()
    }

    /// The `given` command, or else the usual one for such a project.
    fn test_command(&self, given: Option<String>) -> Result<String, RunError> {
        let usual = || testing::usual_command(&self.checkout.top).map(str::to_owned);
        given.or_else(usual).ok_or(RunError::NoTestCommand)
    }
}
