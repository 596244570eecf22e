//! Having the agent work on code. These operations find the project, and
//! [`meshnode_consciousness::work`] does the work.

mod bounds;
pub(super) mod entries;
pub(super) mod goal_runs;
mod listing;
mod requests;

pub use bounds::*;
pub use goal_runs::*;
pub use listing::*;
use meshnode_consciousness::{
    masked,
    work::{Limits, RunError, Task, Testing},
};
use meshnode_error::Result;
use meshnode_session::{Authority, Checked, Effect, Operation, Reach, Session};
use meshnode_world::{git::Checkout, plan::Plan};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    HOST,
    ops::{
        ScanWorld, Whence,
        world::{Map, ProjectTerms},
    },
};

const MAX_TASK_BYTES: usize = 32 << 10;

/// The text of a task as it is sent and kept, which is with its credentials masked.
fn checked_text(session: &mut Session, task: &str) -> Result<String> {
    if task.trim().is_empty() || task.len() > MAX_TASK_BYTES {
        return Err(RunError::BadTask.into());
    }
    masked(session, task)
}

/// Scans the project that the caller is in, and gives its map.
fn scan_project(session: &mut Session) -> Result<Map> {
    let checkout = session.caller().directory.as_deref().map(Checkout::around).transpose()?;
    if checkout.is_none_or(|checkout| checkout.head.is_none()) {
        return Err(RunError::NoRepository.into());
    }
    session.call(ScanWorld::default())?;
    Whence::default().load_map(session)
}

fn task_on<'a>(map: &'a Map, checkout: &'a Checkout, text: &'a str, bounds: &Bounds) -> Task<'a> {
    Task {
        text,
        project: map.id,
        checkout,
        graph: &map.graph,
        models: bounds.choice.request(),
        limits: Limits { time: bounds.time, steps: bounds.steps, tokens: bounds.tokens },
        watcher: bounds.watcher,
    }
}

/// Has the agent work on the project at hand, in a worktree of its own.
///
/// Work that passes the tests becomes a branch.
#[derive(Debug)]
pub struct RunTask {
    /// What to do.
    pub task: String,
    /// The plan to follow. With none, a model makes one.
    pub plan: Option<Plan>,
    /// The limits of the work, and the models and tests that it uses.
    pub bounds: Bounds,
}

impl Operation for RunTask {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const REACH: Reach = Reach::Model;
    type Output = WorkEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<WorkEntry> {
        let text = checked_text(session, &self.task)?;
        let map = scan_project(session)?;
        let task = task_on(&map, map.checkout("a run")?, &text, &self.bounds);
        let project_command = session.read(|view| ProjectTerms::of(view, map.id))?.test;
        let testing = Testing {
            command: self.bounds.test.or(project_command),
            is_sandboxed: !self.bounds.no_sandbox,
        };
        let id = task.run(session, HOST, self.plan, testing)?;
        session.call(ShowRun { id: id.into() })
    }
}

/// Has a model draft a plan for a task. No file is changed.
#[derive(Debug)]
pub struct DraftPlan {
    /// What to do.
    pub task: String,
    /// The limits of the work, and the models and tests that it uses.
    pub bounds: Bounds,
}

/// A plan that a model has drafted.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Drafted {
    /// The plan, in Markdown.
    pub plan: String,
}

impl Operation for DraftPlan {
    const AUTHORITY: Authority = Authority::Owner;
    // It records a scan of the project.
    const EFFECT: Effect = Effect::Adds;
    const REACH: Reach = Reach::Model;
    type Output = Drafted;

    fn run(self, session: &mut Checked<Self>) -> Result<Drafted> {
        let text = checked_text(session, &self.task)?;
        let map = scan_project(session)?;
        let task = task_on(&map, map.checkout("a plan")?, &text, &self.bounds);
        Ok(Drafted { plan: task.draft_plan(session, HOST)?.to_string() })
    }
}
