//! Listing jobs, their runs and their times.

use jiff::tz::TimeZone;
use meshnode_error::Result;
use meshnode_jobs::{Actor, Page, Plan, Schedule};
use meshnode_memory::{Lens, timestamp};
use meshnode_proto::Time;
use meshnode_session::{Authority, Checked, Effect, Operation, names::Names};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{JobEntry, JobInputError, RunEntry};

const DEFAULT_RUNS: usize = 10;
const DEFAULT_TIMES: usize = 5;
const MAX_TIMES: usize = 100_000;

fn default_runs() -> usize {
    DEFAULT_RUNS
}

fn default_times() -> usize {
    DEFAULT_TIMES
}

/// The names of the jobs in view that would run here, but for an approval.
pub(crate) fn waiting_here(view: &View, lens: &Lens) -> Result<Vec<String>> {
    // Which jobs are seen depends only on the context.
    let viewer = Actor { agent: None, context: lens.context.clone() };
    let mut names = Vec::new();
    for plan in Plan::all(view)? {
        if viewer.sees(&plan.job.maker) && plan.awaits_approval_here(view)? {
            names.push(plan.job.name);
        }
    }
    Ok(names)
}

/// Lists the jobs.
pub struct Jobs;

impl Operation for Jobs {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<JobEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<JobEntry>> {
        let actor = super::actor(session)?;
        let now = session.ambient.now();
        session.read(|view| {
            let names = Names::of(view)?;
            let visible = Plan::all(view)?.into_iter().filter(|plan| actor.sees(&plan.job.maker));
            visible.map(|plan| JobEntry::of(view, &names, &actor, plan, now)).collect()
        })
    }
}

/// Gives one job, with its script and its latest runs on every device.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct ShowJob {
    /// The job's name, or its id
    pub name: String,
    /// How many runs to give
    #[arg(long, value_name = "N", default_value_t = DEFAULT_RUNS)]
    #[serde(default = "default_runs")]
    pub limit: usize,
}

/// One job in full.
#[derive(Debug, Serialize, JsonSchema)]
pub struct JobShown {
    /// The job, as a listing gives it.
    #[serde(flatten)]
    pub job: JobEntry,
    /// The text of its script.
    pub script_text: Option<String>,
    /// Its latest runs, newest first.
    pub runs: Vec<RunEntry>,
}

impl Operation for ShowJob {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = JobShown;

    fn run(self, session: &mut Checked<Self>) -> Result<JobShown> {
        let now = session.ambient.now();
        let (shown, run_count) = super::read_job(session, &self.name, |view, actor, plan| {
            let names = Names::of(view)?;
            let run_count = Page::run_count(view, plan.id)?;
            let latest = Page::runs(view, plan.id, self.limit)?;
            let runs = latest.into_iter().map(|run| RunEntry::of(&names, actor, run)).collect();
            let script = plan.script.as_ref().filter(|script| actor.sees(&script.maker));
            let script_text = script.map(|script| script.text.clone());
            let job = JobEntry::of(view, &names, actor, plan, now)?;
            Ok((JobShown { job, script_text, runs }, run_count))
        })?;
        session.leave_out(run_count.saturating_sub(self.limit));
        Ok(shown)
    }
}

/// Lists the times at which a job is due.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct JobTimes {
    /// The job's name, or its id
    pub name: String,
    /// Start after this time [default: now]
    #[arg(long, value_name = "TIME")]
    pub after: Option<String>,
    /// How many to give
    #[arg(long, alias = "limit", value_name = "N", default_value_t = DEFAULT_TIMES)]
    #[serde(default = "default_times")]
    pub count: usize,
}

/// One time at which a job is due.
#[derive(Debug, Serialize, JsonSchema)]
pub struct NextTime(
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub Time,
);

impl Operation for JobTimes {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<NextTime>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<NextTime>> {
        if self.count > MAX_TIMES {
            return Err(JobInputError::TooManyTimes { most: MAX_TIMES }.into());
        }
        let after = match &self.after {
            Some(typed) => timestamp::parse(typed, &TimeZone::system())
                .map_err(|why| JobInputError::BadStart { why: why.to_string() })?,
            None => session.ambient.now(),
        };
        let schedule = super::read_job(session, &self.name, |_, _, plan| {
            Ok(Schedule::of(&plan.job.definition.trigger)?)
        })?;
        Ok(schedule.after(after).take(self.count).map(NextTime).collect())
    }
}
