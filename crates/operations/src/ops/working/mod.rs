//! Having the agent work on code: plan, execute, reflect, persist.

mod crew;
pub(super) mod entries;
mod hands;
mod listing;
mod testing;
mod workshop;

use crew::Crew;
pub use listing::{Runs, ShowRun, WorkEntry};
use meshnode_error::Result;
use meshnode_memory::{Field, Kind, Value};
use meshnode_proto::EntityId;
use meshnode_session::{Authority, Checked, Effect, Operation, Session, moment::span_millis};
use meshnode_world::{
    git::Checkout,
    ledger::{Finding, Ledger, Note},
    plan::Plan,
    survey::Survey,
    work::{End, MAX_DIFF_BYTES, Step, Work},
};
use schemars::JsonSchema;
use serde::Serialize;
use testing::Tests;
use workshop::Workshop;

use crate::{
    Legacy,
    ops::{
        Choice, Remember, ScanWorld, Whence,
        answering::Counsel,
        mask, trouble,
        world::{Map, ProjectTerms},
    },
};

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

/// `text` without credentials, or this device's secrets.
fn masked(session: &mut Session, text: &str) -> Result<String> {
    let mut text = crate::ops::memory::masking::without_secrets(session, Ok(text.to_owned()))?
        .unwrap_or_default();
    mask([&mut text]);
    Ok(text)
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

/// Records how the run `id` ended, as its last event, an episode, and evidence about what it changed.
fn persist(
    session: &mut Session,
    (id, work): (EntityId, &Work),
    map: &Map,
    workshop: &Workshop,
    mut end: End,
) -> Result<()> {
    end.diff = masked(session, &end.diff)?;
    end.diff.truncate(end.diff.floor_char_boundary(MAX_DIFF_BYTES));
    session.write(|writer| {
        writer.commit(id, &end)?;
        if end.branch.is_some() {
            let checkout =
                Checkout { top: workshop.folder.clone(), branch: String::new(), head: None };
            let (new, old) = (Survey::of(writer, &checkout)?.sources, &map.graph.sources);
            let findings = new
                .differing(old)
                .into_iter()
                .map(|it| (new.key(it), Finding::Confirmed))
                .collect();
            writer.commit(Ledger::id(writer, map.id)?, &Note { report: None, findings })?;
        }
        Ok(())
    })?;
    let (result, outcome) = match (&end.branch, end.failure) {
        (Some(branch), _) => ("success", format!("The tests pass on the branch {branch}.")),
        (None, why) => ("failure", format!("Nothing was kept: {}", why.unwrap_or_default())),
    };
    let mut episode = Remember { kind: Kind::Episode, ..Remember::new(&work.task) };
    episode
        .fields
        .0
        .extend([(Field::Result, result.into()), (Field::Outcome, Value::Text(outcome))]);
    episode.fields.0.extend(work.is_local_only.then_some((Field::LocalOnly, Value::SET)));
    session.call(episode).map(drop)
}

impl Operation for RunTask {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = WorkEntry;

    fn run(mut self, session: &mut Checked<Self>) -> Result<WorkEntry> {
        let (map, wish) = (prepare(session, &mut self.task)?, session.scope_request());
        let (checkout, counsel) = (
            map.checkout("a run")?,
            Counsel::of(session, &self.bounds.choice, self.bounds.watcher.is_some())?,
        );
        let (set, author) = session.read(|view| {
            Ok((ProjectTerms::of(view, map.id)?.test, wish.scope(view)?.lens.agent_name))
        })?;
        let test = self
            .bounds
            .test
            .clone()
            .or(set)
            .or(testing::usual_command(&checkout.top).map(str::to_owned));
        let test = test.ok_or_else(|| {
            Legacy::Cannot(
                "say how the work is tested, with --test or `meshnode world set --test COMMAND`"
                    .into(),
            )
        })?;
        let work = Work::new(
            map.id,
            self.task.clone(),
            checkout.head.clone().unwrap_or_default(),
            counsel.is_local_only,
        );
        let id = session.write(|writer| Ok(writer.new_id()))?;
        let workshop = Workshop::open(session, id, &checkout.top, &work.base)?;
        let tests = if self.bounds.no_sandbox {
            Tests::unconfined(test, &workshop)
        } else {
            Tests::sandboxed(test, &workshop, session.home.path())?
        };
        let crew =
            Crew::new(session, counsel, &map, (&self.task, &self.bounds), &workshop, Some(id))?;
        session.write(|writer| Ok(writer.commit(id, &work)?))?;
        let branch = format!("meshnode/{}", id.short());
        let done = self.plan.map_or_else(|| crew.plan(session), Ok).and_then(|plan| {
            crew.hands.record(
                session,
                "plan",
                &Vec::from_iter(plan.phases.iter().map(|phase| phase.join("; "))).join(". Then: "),
                None,
            )?;
            crew.execute(session, &plan)?;
            crew.reflect(session, &workshop, &tests)
        });
        let (paths, tokens) = {
            let spent = crew.hands.spent();
            (spent.paths.clone(), spent.tokens)
        };
        let diff = workshop.stage(paths)?;
        let failure = done
            .and_then(|()| workshop.keep(&branch, &author, &self.task))
            .err()
            .map(|why| trouble(&why.to_string()));
        persist(
            session,
            (id, &work),
            &map,
            &workshop,
            End { branch: failure.is_none().then_some(branch), failure, diff, tokens },
        )?;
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
    type Output = Drafted;

    fn run(mut self, session: &mut Checked<Self>) -> Result<Drafted> {
        let map = prepare(session, &mut self.task)?;
        let (checkout, counsel) = (
            map.checkout("a plan")?,
            Counsel::of(session, &self.bounds.choice, self.bounds.watcher.is_some())?,
        );
        // It reads what is committed, and so none of the user's ignored files.
        let id = session.write(|writer| Ok(writer.new_id()))?;
        let workshop = Workshop::open(
            session,
            id,
            &checkout.top,
            checkout.head.as_deref().unwrap_or_default(),
        )?;
        Ok(Drafted {
            plan: Crew::new(session, counsel, &map, (&self.task, &self.bounds), &workshop, None)?
                .plan(session)?
                .to_string(),
        })
    }
}
