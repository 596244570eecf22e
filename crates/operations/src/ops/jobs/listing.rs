//! What each job is, and how it has gone.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_error::Result;
use meshnode_jobs::{
    Approval, Cause, Definition, Ending, Missed, Outcome, Page, Placement, Plan, Run, Schedule,
    Trigger,
};
use meshnode_memory::{Lens, timestamp};
use meshnode_proto::{Digest, EntityId, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, names::Names};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Legacy;

const MAX_TIMES: usize = 100_000;

/// One run.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RunEntry {
    /// Its id.
    pub id: EntityId,
    /// The name of the device that it ran on.
    pub device: String,
    /// Why it started.
    pub cause: Cause,
    /// The time of the schedule that it is for.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    #[schemars(with = "Option<String>")]
    pub slot: Option<Time>,
    /// When it started.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub started: Time,
    /// When it ended, if that is known here.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    #[schemars(with = "Option<String>")]
    pub ended: Option<Time>,
    /// How it ended, or `running`.
    pub outcome: &'static str,
    /// Its exit status.
    pub code: Option<i32>,
    /// The signal that killed it.
    pub signal: Option<i32>,
    /// The end of its output, or else why there is none.
    pub output: String,
}

/// What an agent is told in place of a job's output.
pub(super) const WITHHELD: &str =
    "(A job runs as the user, so its output is for them alone: `meshnode job logs`.)";

/// The end of a run's output, as far as `caller` may have it. A job can print all that the owner can read.
pub(super) fn tail_for(caller: Authority, ending: Ending) -> String {
    // With no output, the tail is meshnode's own account of why there is none.
    if caller == Authority::Owner || ending.bytes == 0 { ending.tail } else { WITHHELD.to_owned() }
}

impl RunEntry {
    pub(super) fn of(names: &Names, run: Run, caller: Authority) -> Self {
        let (ended, ending) = run.ended.unzip();
        Self {
            id: run.id,
            device: names.get(run.device),
            cause: run.cause,
            slot: run.slot,
            started: run.started,
            ended,
            outcome: ending.as_ref().map_or("running", |it| it.outcome.name()),
            code: ending.as_ref().and_then(|it| it.code),
            signal: ending.as_ref().and_then(|it| it.signal),
            output: ending.map(|ending| tail_for(caller, ending)).unwrap_or_default(),
        }
    }
}

/// A device that a job is placed on.
#[derive(Debug, Serialize, JsonSchema)]
pub struct JobDevice {
    /// Its name.
    pub device: String,
    /// Whether it is this one.
    pub here: bool,
    /// Whether the job is approved there, as it now is.
    pub approved: bool,
    /// How many runs have started there, and are not known to have ended.
    pub running: usize,
}

/// One job.
#[derive(Debug, Serialize, JsonSchema)]
pub struct JobEntry {
    /// Its id.
    pub id: EntityId,
    /// Its name.
    pub name: String,
    /// `scheduled`, `once` or `persistent`.
    #[serde(rename = "type")]
    pub sort: &'static str,
    /// `removed`, `running`, `paused`, `waiting` for approval, `scheduled`, or how a job that runs
    /// no more has ended.
    pub state: &'static str,
    /// Its cron expression.
    pub cron: Option<String>,
    /// The time zone of that.
    pub tz: Option<String>,
    /// That schedule in words.
    pub described: Option<String>,
    /// Its one time.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    #[schemars(with = "Option<String>")]
    pub at: Option<Time>,
    /// When it is next due, if it is approved and not paused by then.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    #[schemars(with = "Option<String>")]
    pub next: Option<Time>,
    /// A device's name, `every` or `any`.
    pub on: String,
    /// The members that this stands for.
    pub devices: Vec<JobDevice>,
    /// The name of its script.
    pub script: Option<String>,
    /// The script's arguments, or else a program and its own.
    pub command: Vec<String>,
    /// Where it starts, from the user's home unless it is absolute.
    pub dir: String,
    /// The variables that it is given.
    pub env: BTreeMap<String, String>,
    /// The names of the secrets that it is given.
    pub secrets: BTreeSet<String>,
    /// How many seconds a run may take.
    pub timeout: Option<f64>,
    /// What becomes of times that are missed.
    pub missed: Missed,
    /// Whether runs may overlap.
    pub overlap: bool,
    /// The agent that made it, unless the owner did.
    pub agent: Option<String>,
    /// The hash of all that an approval covers.
    pub digest: Digest,
    /// The last run to have ended.
    pub last: Option<RunEntry>,
}

impl JobEntry {
    pub(super) fn of(
        view: &View,
        names: &Names,
        plan: Plan,
        now: Time,
        caller: Authority,
    ) -> Result<Self> {
        let (lately, mut devices) = (Page::lately(view, plan.id)?, Vec::new());
        let Plan { id, job, digest, .. } = &plan;
        let Definition {
            trigger,
            program,
            placement,
            missed,
            overlap,
            timeout,
            directory,
            environment,
            secrets,
        } = job.definition.clone();
        let (schedule, mut is_over) = (Schedule::of(&trigger).ok(), Vec::new());
        let ends_it = |run: &Run| match (&trigger, &run.ended) {
            (Trigger::Once(time), _) => run.slot == Some(*time) || run.started >= *time,
            (Trigger::Persistent, Some((ended, it))) => {
                *ended >= job.since && matches!(it.outcome, Outcome::Succeeded | Outcome::CrashLoop)
            }
            _ => false,
        };
        for (device, approved) in plan.devices(view)? {
            let own = lately.get(&device);
            let running = own.map_or(0, |own| own.open.len());
            devices.push(JobDevice {
                device: names.get(device),
                here: device == view.device,
                approved,
                running,
            });
            is_over.push(own.and_then(|own| own.last.as_ref()).is_some_and(ends_it));
        }
        devices.sort_by(|a, b| a.device.cmp(&b.device));
        let last = lately.into_values().filter_map(|own| own.last).max_by_key(|run| run.started);
        let last = last.map(|run| RunEntry::of(names, run, caller));
        let (cron, tz) = match &trigger {
            Trigger::Cron(cron, zone) => (Some(cron.clone()), Some(zone.clone())),
            _ => (None, None),
        };
        Ok(Self {
            id: *id,
            name: job.name.clone(),
            sort: trigger.name(),
            state: match &last {
                _ if job.removed => "removed",
                _ if devices.iter().any(|it| it.running > 0) => "running",
                _ if job.paused => "paused",
                Some(last) if is_over.contains(&true) => last.outcome,
                _ if devices.iter().any(|it| it.approved) => "scheduled",
                _ => "waiting",
            },
            described: cron.as_deref().and_then(Schedule::describe),
            cron,
            tz,
            at: if let Trigger::Once(time) = trigger { Some(time) } else { None },
            next: schedule.and_then(|it| it.next(now.plus(-1))).filter(|_| !job.removed),
            on: match placement {
                Placement::Device(device) => names.get(device),
                Placement::Every => "every".to_owned(),
                Placement::Any => "any".to_owned(),
            },
            devices,
            script: program.script,
            command: program.words,
            dir: directory,
            env: environment,
            secrets,
            timeout: (timeout > 0).then(|| timeout as f64 / 1000.0),
            missed,
            overlap,
            agent: job.maker.agent.clone(),
            digest: *digest,
            last,
        })
    }
}

/// The names of the jobs in view that would run here, but for an approval.
pub(crate) fn waiting_here(view: &View, lens: &Lens) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for plan in Plan::all(view)? {
        let is_seen = lens.context.is_none() || lens.context == plan.job.maker.context;
        let placement = plan.job.definition.placement;
        // One that another device runs for all does not need this one.
        let is_covered = placement == Placement::Any
            && plan.devices(view)?.iter().any(|(_, is_ready)| *is_ready);
        if is_seen
            && !plan.job.paused
            && placement.includes(view.device)
            && !is_covered
            && Approval::of(view, &plan)?.is_none()
        {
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
        let (hand, now) = (super::hand(session)?, session.ambient.now());
        session.read(|view| {
            let (names, all) = (Names::of(view)?, Plan::all(view)?.into_iter());
            all.filter(|plan| hand.sees(&plan.job.maker))
                .map(|plan| JobEntry::of(view, &names, plan, now, hand.authority()))
                .collect()
        })
    }
}

/// Gives one job, with its script and its latest runs on every device.
#[derive(Debug, clap::Args)]
pub struct ShowJob {
    /// The job's name, or its id
    pub name: String,
    /// How many runs to give
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub limit: usize,
}

/// One job in full.
#[derive(Debug, Serialize, JsonSchema)]
pub struct JobShown {
    /// See [`JobEntry`].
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
        let (hand, now) = (super::hand(session)?, session.ambient.now());
        let mut run_count = 0;
        let shown = super::read_job(session, &self.name, |view, plan| {
            let (names, runs) = (Names::of(view)?, Page::runs(view, plan.id, self.limit)?);
            run_count = Page::run_count(view, plan.id)?;
            Ok(JobShown {
                script_text: plan
                    .script
                    .clone()
                    .filter(|it| hand.sees(&it.maker))
                    .map(|it| it.text),
                runs: runs
                    .into_iter()
                    .map(|run| RunEntry::of(&names, run, hand.authority()))
                    .collect(),
                job: JobEntry::of(view, &names, plan, now, hand.authority())?,
            })
        })?;
        session.leave_out(run_count.saturating_sub(self.limit));
        Ok(shown)
    }
}

/// Lists the times at which a job is due.
#[derive(Debug, clap::Args)]
pub struct JobTimes {
    /// The job's name, or its id
    pub name: String,
    /// Start after this time [default: now]
    #[arg(long, value_name = "TIME")]
    pub after: Option<String>,
    /// How many to give
    #[arg(long, alias = "limit", value_name = "N", default_value_t = 5)]
    pub count: usize,
}

/// One time at which a job is due.
#[derive(Debug, Serialize, JsonSchema)]
pub struct NextTime(#[serde(serialize_with = "timestamp::rfc3339")] pub Time);

impl Operation for JobTimes {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<NextTime>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<NextTime>> {
        if self.count > MAX_TIMES {
            return Err(Legacy::BadInput(format!("at most {MAX_TIMES} times are listed")).into());
        }
        let after = self.after.map(|time| timestamp::parse(&time, &jiff::tz::TimeZone::system()));
        let after = after
            .unwrap_or(Ok(session.ambient.now()))
            .map_err(|why| Legacy::BadInput(why.to_string()))?;
        let schedule = super::read_job(session, &self.name, |_, plan| {
            Ok(Schedule::of(&plan.job.definition.trigger)?)
        })?;
        Ok(schedule.after(after).take(self.count).map(NextTime).collect())
    }
}
