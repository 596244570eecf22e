//! How a job stands, over all of its devices.

use std::fmt;

use meshnode_proto::DeviceId;
use meshnode_store::View;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Job, Outcome, Page, Plan, Result, Run, Trigger};

/// Whether a run is under way, or else how it ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunState {
    /// It is not known to have ended.
    Running,
    /// It has ended.
    #[serde(untagged)]
    Ended(Outcome),
}

/// What a job is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    /// It was removed.
    Removed,
    /// A run is under way on some device.
    Running,
    /// It runs only when asked to.
    Paused,
    /// Some device has approved it, and it has more to do.
    Scheduled,
    /// No device has approved it, and it has more to do.
    Waiting,
    /// It runs no more by itself, and this is how its last run ended.
    #[serde(untagged)]
    Ended(Outcome),
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Removed => "removed",
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Scheduled => "scheduled",
            Self::Waiting => "waiting",
            Self::Ended(outcome) => outcome.name(),
        })
    }
}

/// How a job stands on one device that it is placed on.
#[derive(Debug)]
pub struct DeviceStatus {
    /// The device.
    pub device: DeviceId,
    /// Whether the job is approved there, as it now is.
    pub is_approved: bool,
    /// How many runs have started there, and are not known to have ended.
    pub running: usize,
}

/// How a job stands.
#[derive(Debug)]
pub struct Status {
    /// What the job is doing.
    pub state: JobState,
    /// The members that the job is placed on.
    pub devices: Vec<DeviceStatus>,
    /// Of each device's last run that has ended, the one that started last.
    pub last: Option<Run>,
}

impl Status {
    /// How the job of `plan` stands, as far as is known here.
    pub fn of(view: &View, plan: &Plan) -> Result<Self> {
        let by_device = Page::lately(view, plan.id)?;
        let mut devices = Vec::new();
        let mut is_over = false;
        for (device, is_approved) in plan.devices(view)? {
            let lately = by_device.get(&device);
            let running = lately.map_or(0, |lately| lately.open.len());
            devices.push(DeviceStatus { device, is_approved, running });
            if let Some(last) = lately.and_then(|lately| lately.last.as_ref()) {
                is_over |= is_final_run(&plan.job, last);
            }
        }
        let last_runs = by_device.into_values().filter_map(|lately| lately.last);
        let last = last_runs.max_by_key(|run| run.started);

        let state = if plan.job.removed {
            JobState::Removed
        } else if devices.iter().any(|device| device.running > 0) {
            JobState::Running
        } else if plan.job.paused {
            JobState::Paused
        } else if is_over && let Some(RunState::Ended(outcome)) = last.as_ref().map(Run::state) {
            JobState::Ended(outcome)
        } else if devices.iter().any(|device| device.is_approved) {
            JobState::Scheduled
        } else {
            JobState::Waiting
        };
        Ok(Self { state, devices, last })
    }
}

impl Run {
    /// Whether the run is under way, or else how it ended.
    pub fn state(&self) -> RunState {
        match &self.ended {
            Some((_, ending)) => RunState::Ended(ending.outcome),
            None => RunState::Running,
        }
    }
}

/// Whether `job` has nothing more to do after `run`, unless it is asked or resumed.
fn is_final_run(job: &Job, run: &Run) -> bool {
    match (&job.definition.trigger, &run.ended) {
        (Trigger::Once(time), _) => run.slot == Some(*time) || run.started >= *time,
        (Trigger::Persistent, Some((ended, ending))) => {
            *ended >= job.since && matches!(ending.outcome, Outcome::Succeeded | Outcome::CrashLoop)
        }
        _ => false,
    }
}

#[test]
fn every_state_is_one_word_in_json() {
    use serde_json::json;

    assert_eq!(json!(RunState::Running), "running");
    assert_eq!(json!(RunState::Ended(Outcome::TimedOut)), "timed_out");
    for state in [JobState::Removed, JobState::Waiting, JobState::Ended(Outcome::CrashLoop)] {
        assert_eq!(json!(state), state.to_string());
    }
}
