//! Having the agent work on code: plan, execute, reflect, persist.
//!
//! [`Task::run`] copies the project into a worktree, has a runner take the models through the first
//! three steps there, and records how that ended.

mod context;
mod error;
mod models;
mod runner;
mod testing;
mod worktree;

pub use context::Limits;
pub use error::RunError;
use meshnode_error::Result;
use meshnode_memory::{Field, Kind, Value, Values};
use meshnode_proto::EntityId;
use meshnode_session::Session;
use meshnode_world::{
    Graph,
    git::Checkout,
    ledger::{Finding, Ledger, Note},
    plan::Plan,
    survey::Survey,
    work::{End, MAX_DIFF_BYTES, Step, Work},
};
use models::TaskModels;
use runner::Runner;
use testing::Tests;
use worktree::Worktree;

use crate::{Host, masking::masked, message::trouble, models::ModelRequest};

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
    /// Does the task by `plan`, or by a model's, and gives the run's id. Work that passes the tests becomes a branch.
    pub fn run(
        &self,
        session: &mut Session,
        host: &'static dyn Host,
        plan: Option<Plan>,
        testing: Testing,
    ) -> Result<EntityId> {
        let checkout = self.checkout;
        let models = TaskModels::of(session, host, &self.models, self.watcher.is_some())?;
        let author = session.lens()?.agent_name;
        let test = testing.command.or(testing::usual_command(&checkout.top).map(str::to_owned));
        let test = test.ok_or(RunError::NoTestCommand)?;
        let base = checkout.head.clone().unwrap_or_default();
        let work = Work::new(self.project, self.text.to_owned(), base, models.is_local_only);
        let id = session.write(|writer| Ok(writer.new_id()))?;
        let worktree = Worktree::open(session, id, &checkout.top, &work.base)?;
        let tests = if !testing.is_sandboxed {
            Tests::unconfined(test, &worktree)
        } else {
            Tests::sandboxed(test, &worktree, session.home.path())?
        };
        let runner = Runner::new(session, models, self, &worktree, Some(id))?;
        session.write(|writer| Ok(writer.commit(id, &work)?))?;
        let branch = format!("meshnode/{}", id.short());
        let done = plan.map_or_else(|| runner.plan(session), Ok).and_then(|plan| {
            runner.context.record(
                session,
                "plan",
                &Vec::from_iter(plan.phases.iter().map(|phase| phase.join("; "))).join(". Then: "),
                None,
            )?;
            runner.execute(session, &plan)?;
            runner.reflect(session, &worktree, &tests)
        });
        let (paths, tokens) = {
            let spent = runner.context.spent();
            (spent.paths.clone(), spent.tokens)
        };
        let diff = worktree.stage(paths)?;
        let failure = done
            .and_then(|()| worktree.keep(&branch, &author, self.text))
            .err()
            .map(|why| trouble(&why.to_string()));
        persist(
            session,
            (id, &work),
            self,
            &worktree,
            End { branch: failure.is_none().then_some(branch), failure, diff, tokens },
        )?;
        Ok(id)
    }

    /// Has a model draft a plan for the task, which changes nothing.
    pub fn draft_plan(&self, session: &mut Session, host: &'static dyn Host) -> Result<Plan> {
        let models = TaskModels::of(session, host, &self.models, self.watcher.is_some())?;
        // It reads what is committed, and so none of the user's ignored files.
        let id = session.write(|writer| Ok(writer.new_id()))?;
        let base = self.checkout.head.as_deref().unwrap_or_default();
        let worktree = Worktree::open(session, id, &self.checkout.top, base)?;
        Runner::new(session, models, self, &worktree, None)?.plan(session)
    }
}

/// Records how the run `id` ended, as its last event, an episode, and evidence about what it changed.
fn persist(
    session: &mut Session,
    (id, work): (EntityId, &Work),
    task: &Task,
    worktree: &Worktree,
    mut end: End,
) -> Result<()> {
    end.diff = masked(session, &end.diff)?;
    end.diff.truncate(end.diff.floor_char_boundary(MAX_DIFF_BYTES));
    session.write(|writer| {
        writer.commit(id, &end)?;
        if end.branch.is_some() {
            let checkout =
                Checkout { top: worktree.folder.clone(), branch: String::new(), head: None };
            let (new, old) = (Survey::of(writer, &checkout)?.sources, &task.graph.sources);
            let findings = new
                .differing(old)
                .into_iter()
                .map(|it| (new.key(it), Finding::Confirmed))
                .collect();
            writer.commit(Ledger::id(writer, task.project)?, &Note { report: None, findings })?;
        }
        Ok(())
    })?;
    let (result, outcome) = match (&end.branch, end.failure) {
        (Some(branch), _) => ("success", format!("The tests pass on the branch {branch}.")),
        (None, why) => ("failure", format!("Nothing was kept: {}", why.unwrap_or_default())),
    };
    let mut values = Values::from([
        (Field::Text, Value::Text(work.task.clone())),
        (Field::Result, result.into()),
        (Field::Outcome, Value::Text(outcome)),
    ]);
    if work.is_local_only {
        values.insert(Field::LocalOnly, Value::SET);
    }
    session.author(|author| {
        author.masks = true;
        let episode = author.add(Kind::Episode, values)?;
        author.keep_originals(episode)
    })?;
    Ok(())
}
