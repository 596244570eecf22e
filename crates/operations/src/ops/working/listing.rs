//! Reading runs back.

use std::{cmp::Reverse, collections::BTreeSet, fmt};

use meshnode_consciousness::work::RunError;
use meshnode_error::Result;
use meshnode_memory::timestamp;
use meshnode_proto::{EntityId, IdPrefix, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, names::Names};
use meshnode_store::View;
use meshnode_world::{
    project::Project,
    work::{End, Step, Work},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One run.
#[derive(Debug, Serialize, JsonSchema)]
pub struct WorkEntry {
    /// Its id.
    pub id: EntityId,
    /// When it began.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub time: Time,
    /// On which device.
    pub device: String,
    /// Its project.
    pub project: String,
    /// What was asked for.
    pub task: String,
    /// How it stands.
    pub status: RunStatus,
    /// The branch that has its work, in the repository on that device.
    pub branch: Option<String>,
    /// Why it has no branch.
    pub failure: Option<String>,
    /// What its models used.
    pub tokens: u64,
    /// What it did.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    /// What it changed, whether or not that was kept.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub diff: String,
}

/// How a run stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    /// Its tests passed, and its work is on a branch.
    Passed,
    /// It ended, and nothing was kept.
    Failed,
    /// Its process ended before it did.
    Interrupted,
    /// It has not ended, as far as this device knows.
    Running,
}

impl RunStatus {
    /// The word that the user sees.
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
            Self::Running => "running",
        }
    }
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The entry of the run `id`. `attended` has the runs that have a live process on this device.
fn entry(
    view: &View,
    attended: &BTreeSet<EntityId>,
    id: EntityId,
    work: Work,
) -> Result<WorkEntry> {
    let status = match &work.end {
        Some(end) if end.branch.is_some() => RunStatus::Passed,
        Some(_) => RunStatus::Failed,
        None if work.device == view.device && !attended.contains(&id) => RunStatus::Interrupted,
        None => RunStatus::Running,
    };
    let end =
        work.end.unwrap_or(End { branch: None, failure: None, diff: String::new(), tokens: 0 });
    Ok(WorkEntry {
        id,
        time: work.time,
        project: view.state::<Project>(work.project)?.unwrap_or_default().name,
        device: Names::of(view)?.get(work.device),
        task: work.task,
        status,
        branch: end.branch,
        failure: end.failure,
        tokens: end.tokens,
        steps: work.steps,
        diff: end.diff,
    })
}

const DEFAULT_LIMIT: u32 = 20;

fn default_limit() -> u32 {
    DEFAULT_LIMIT
}

/// Lists the agent's latest runs on code, newest first.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct Runs {
    /// The most to give
    #[arg(long, value_name = "N", default_value_t = DEFAULT_LIMIT)]
    #[serde(default = "default_limit")]
    pub limit: u32,
}

impl Operation for Runs {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<WorkEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<WorkEntry>> {
        let attended = session.home.attended();
        let mut all = Vec::new();
        session.read(|view| {
            for (project, _) in Project::all(view)? {
                all.extend(Work::latest(view, project, u32::MAX)?);
            }
            Ok(())
        })?;
        all.sort_by_key(|(_, work)| Reverse(work.time));
        let latest = session.keep_first(self.limit as usize, all);
        session.read(|view| {
            let mut entries = Vec::new();
            for (id, work) in latest {
                let whole = entry(view, &attended, id, work)?;
                entries.push(WorkEntry { steps: Vec::new(), diff: String::new(), ..whole });
            }
            Ok(entries)
        })
    }
}

/// Gives one run, with its steps and its diff.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct ShowRun {
    /// Its id, or its first digits
    pub id: IdPrefix,
}

impl Operation for ShowRun {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    type Output = WorkEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<WorkEntry> {
        let attended = session.home.attended();
        let missing = || RunError::NoSuchRun(self.id.clone());
        session.read(|view| {
            let entity = view.find_entity(&self.id)?.ok_or_else(missing)?;
            entry(view, &attended, entity.id, entity.state()?.ok_or_else(missing)?)
        })
    }
}
