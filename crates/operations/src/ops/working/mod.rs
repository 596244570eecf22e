//! Having the agent work on code: plan, execute, reflect, persist.

pub(super) mod entries;
mod listing;

use meshnode_consciousness::{
    masked,
    work::{Limits, Task, Testing},
};
use meshnode_error::Result;
use meshnode_session::{
    Authority, Checked, Effect, Operation, Reach, Session, moment::span_millis,
};
use meshnode_world::{git::Checkout, plan::Plan, work::Step};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    HOST, Legacy,
    ops::{
        Choice, ScanWorld, Whence,
        world::{Map, ProjectTerms},
    },
};

pub use listing::{Runs, ShowRun, WorkEntry};

const MAX_TASK_BYTES: usize = 32 << 10;

/// How a run is tested, and how far it may go.
#[derive(Debug, Clone, clap::Args)]
pub struct Bounds {
    /// The shell command that tests the work [default: the one from `world set`, or the usual one]
    #[arg(long, value_name = "COMMAND")]
    pub test: Option<String>,
    /// Run the tests, and so what the model wrote, with access to all that is yours
    #[arg(long)]
    pub no_sandbox: bool,
    /// The longest that it may take
    #[arg(long, value_name = "SPAN", default_value = "10m", value_parser = span_millis)]
    pub time: i64,
    /// The most calls of tools
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u16).range(..=900))]
    pub steps: u16,
    /// The most tokens
    #[arg(long, value_name = "N", default_value_t = 500_000)]
    pub tokens: u64,
    /// See [`Choice`].
    #[command(flatten)]
    pub choice: Choice,
    /// Told of each step, for a person who is waiting. With none, the day's budget applies.
    #[arg(skip)]
    pub watcher: Option<fn(&Step)>,
}

/// The map of the project at hand, which is scanned first.
fn prepare(session: &mut Session, task: &mut String) -> Result<Map> {
    if task.trim().is_empty() || task.len() > MAX_TASK_BYTES {
        return Err(Legacy::BadInput(
            "a task must have some text, and at most 32 KiB; a plan's is its `# Title`".into(),
        )
        .into());
    }
    *task = masked(session, task)?;
    let here = session.caller().directory.as_deref().map(Checkout::around).transpose()?;
    here.and_then(|it| it.head).ok_or_else(|| {
        Legacy::Cannot("this folder is in no git repository that has a commit".into())
    })?;
    session.call(ScanWorld::default())?;
    Whence::default().map(session)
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

/// Has the agent work on the project at hand, in a worktree of its own. Work that passes the tests becomes a branch.
#[derive(Debug)]
pub struct RunTask {
    /// What to do.
    pub task: String,
    /// How, unless a model is to plan that.
    pub plan: Option<Plan>,
    /// See [`Bounds`].
    pub bounds: Bounds,
}

impl Operation for RunTask {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const REACH: Reach = Reach::Model;
    type Output = WorkEntry;

    fn run(mut self, session: &mut Checked<Self>) -> Result<WorkEntry> {
        let map = prepare(session, &mut self.task)?;
        let task = task_on(&map, map.checkout("a run")?, &self.task, &self.bounds);
        let set_command = session.read(|view| ProjectTerms::of(view, map.id))?.test;
        let testing = Testing {
            command: self.bounds.test.or(set_command),
            is_sandboxed: !self.bounds.no_sandbox,
        };
        let id = task.run(session, HOST, self.plan, testing)?;
        session.call(ShowRun { id: id.into() })
    }
}

/// Has a model draft a plan for a task, which changes nothing.
#[derive(Debug)]
pub struct DraftPlan {
    /// What to do.
    pub task: String,
    /// See [`Bounds`].
    pub bounds: Bounds,
}

/// That draft.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Drafted {
    /// It, in Markdown.
    pub plan: String,
}

impl Operation for DraftPlan {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const REACH: Reach = Reach::Model;
    type Output = Drafted;

    fn run(mut self, session: &mut Checked<Self>) -> Result<Drafted> {
        let map = prepare(session, &mut self.task)?;
        let task = task_on(&map, map.checkout("a plan")?, &self.task, &self.bounds);
        Ok(Drafted { plan: task.draft_plan(session, HOST)?.to_string() })
    }
}
