//! Reading runs back.

use meshnode_error::Result;
use meshnode_memory::timestamp;
use meshnode_proto::{EntityId, IdPrefix, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, names::Names};
use meshnode_store::View;
use meshnode_world::{
    project::Project,
    work::{Step, Work},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Legacy;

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
    /// `passed`, `failed`, `interrupted`, or `running` as far as this device knows.
    pub status: &'static str,
    /// The branch that has its work, in the repository on that device.
    pub branch: Option<String>,
    /// Why there is none.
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

fn entry(
    view: &View,
    attended: &std::collections::BTreeSet<EntityId>,
    (id, it): (EntityId, Work),
) -> Result<WorkEntry> {
    let status = match &it.end {
        Some(end) => {
            if end.branch.is_some() {
                "passed"
            } else {
                "failed"
            }
        }
        None => {
            if it.device == view.device && !attended.contains(&id) {
                "interrupted"
            } else {
                "running"
            }
        }
    };
    let (branch, failure, tokens, diff) =
        it.end.map(|end| (end.branch, end.failure, end.tokens, end.diff)).unwrap_or_default();
    let (project, device) = (
        view.state::<Project>(it.project)?.unwrap_or_default().name,
        Names::of(view)?.get(it.device),
    );
    Ok(WorkEntry {
        id,
        time: it.time,
        device,
        project,
        task: it.task,
        status,
        branch,
        failure,
        tokens,
        steps: it.steps,
        diff,
    })
}

/// Lists the agent's latest runs on code, newest first.
#[derive(Debug, clap::Args)]
pub struct Runs {
    /// The most to give
    #[arg(long, value_name = "N", default_value_t = 20)]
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
        all.sort_by_key(|(_, work)| std::cmp::Reverse(work.time));
        let latest = session.first(self.limit as usize, all);
        session.read(|view| {
            latest
                .into_iter()
                .map(|it| {
                    Ok(WorkEntry {
                        steps: Vec::new(),
                        diff: String::new(),
                        ..entry(view, &attended, it)?
                    })
                })
                .collect()
        })
    }
}

/// Gives one run, with its steps and its diff.
#[derive(Debug, clap::Args)]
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
        let none = || Legacy::NoSuchId("run", self.id.clone(), "agent runs");
        session.read(|view| {
            let entity = view.find_entity(&self.id)?.ok_or_else(none)?;
            entry(view, &attended, (entity.id, entity.state()?.ok_or_else(none)?))
        })
    }
}
