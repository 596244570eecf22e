//! Jobs and runs, as operations give them.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_error::Result;
use meshnode_jobs::{
    Actor, Cause, DeviceStatus, Ending, JobState, JobType, Missed, Placement, Plan, Run, RunState,
    Schedule, Status, Trigger,
};
use meshnode_memory::timestamp;
use meshnode_proto::{Digest, EntityId, Time, millis::SECOND};
use meshnode_session::names::Names;
use meshnode_store::View;
use schemars::JsonSchema;
use serde::Serialize;

/// What an agent is told in place of a job's output.
const WITHHELD: &str =
    "(A job runs as the user, so its output is for them alone: `meshnode job logs`.)";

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
    pub outcome: RunState,
    /// Its exit status.
    pub code: Option<i32>,
    /// The signal that killed it.
    pub signal: Option<i32>,
    /// The end of its output, or else why there is none.
    pub output: String,
}

/// The end of a run's output, as far as `actor` may have it. A job can print all that the owner can read.
pub(super) fn output_for(actor: &Actor, ending: Ending) -> String {
    // With no output, the tail is meshnode's own account of why there is none.
    if actor.is_owner() || ending.bytes == 0 { ending.tail } else { WITHHELD.to_owned() }
}

impl RunEntry {
    /// `run`, as `actor` may see it.
    pub(super) fn of(names: &Names, actor: &Actor, run: Run) -> Self {
        let outcome = run.state();
        let (ended, ending) = run.ended.unzip();
        Self {
            id: run.id,
            device: names.get(run.device),
            cause: run.cause,
            slot: run.slot,
            started: run.started,
            ended,
            outcome,
            code: ending.as_ref().and_then(|ending| ending.code),
            signal: ending.as_ref().and_then(|ending| ending.signal),
            output: ending.map(|ending| output_for(actor, ending)).unwrap_or_default(),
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
    pub sort: JobType,
    /// `removed`, `running`, `paused`, `waiting` for approval, `scheduled`, or how a job that runs
    /// no more has ended.
    pub state: JobState,
    /// Its cron expression.
    pub cron: Option<String>,
    /// The time zone of its cron expression.
    pub tz: Option<String>,
    /// Its cron expression, in words.
    pub described: Option<String>,
    /// When it runs, if it runs once.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    #[schemars(with = "Option<String>")]
    pub at: Option<Time>,
    /// When it is next due, if it is approved and not paused by then.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    #[schemars(with = "Option<String>")]
    pub next: Option<Time>,
    /// A device's name, `every` or `any`.
    pub on: String,
    /// The members that it is placed on.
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
    /// The `on` of a job that runs on every device.
    pub const ON_EVERY: &str = "every";
    /// The `on` of a job that runs on any one device.
    pub const ON_ANY: &str = "any";

    /// The job of `plan`, as `actor` may see it.
    pub(super) fn of(
        view: &View,
        names: &Names,
        actor: &Actor,
        plan: Plan,
        now: Time,
    ) -> Result<Self> {
        let status = Status::of(view, &plan)?;
        let mut devices = Vec::new();
        for DeviceStatus { device, is_approved, running } in status.devices {
            let here = device == view.device;
            devices.push(JobDevice {
                device: names.get(device),
                here,
                approved: is_approved,
                running,
            });
        }
        devices.sort_by(|a, b| a.device.cmp(&b.device));

        let Plan { id, job, digest, .. } = plan;
        let definition = job.definition;
        let schedule = Schedule::of(&definition.trigger).ok().filter(|_| !job.removed);
        // A time that is just now has not passed.
        let next = schedule.and_then(|schedule| schedule.next(now.plus(-1)));
        let sort = definition.trigger.job_type();
        let (cron, tz, at) = match definition.trigger {
            Trigger::Cron(cron, zone) => (Some(cron), Some(zone), None),
            Trigger::Once(time) => (None, None, Some(time)),
            Trigger::Persistent => (None, None, None),
        };
        let on = match definition.placement {
            Placement::Device(device) => names.get(device),
            Placement::Every => Self::ON_EVERY.to_owned(),
            Placement::Any => Self::ON_ANY.to_owned(),
        };
        let timeout_seconds = definition.timeout as f64 / SECOND as f64;
        Ok(Self {
            id,
            name: job.name,
            sort,
            state: status.state,
            described: cron.as_deref().and_then(Schedule::describe),
            cron,
            tz,
            at,
            next,
            on,
            devices,
            script: definition.program.script,
            command: definition.program.words,
            dir: definition.directory,
            env: definition.environment,
            secrets: definition.secrets,
            timeout: (definition.timeout > 0).then_some(timeout_seconds),
            missed: definition.missed,
            overlap: definition.overlap,
            agent: job.maker.agent,
            digest,
            last: status.last.map(|run| RunEntry::of(names, actor, run)),
        })
    }

    /// This device, if the job is placed on it.
    pub fn this_device(&self) -> Option<&JobDevice> {
        self.devices.iter().find(|device| device.here)
    }
}
