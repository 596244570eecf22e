//! [`RunTask`] and [`DraftPlan`] as the table takes them.
//!
//! A caller over HTTP has no working folder and no files, so it names the project's folder, and
//! gives a plan as text.

use std::path::PathBuf;

use meshnode_error::Result;
use meshnode_session::{Authority, Checked, Effect, Operation, Reach};
use meshnode_world::plan::Plan;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Bounds, DraftPlan, Drafted, RunTask, WorkEntry};
use crate::{entry::InputError, ops::in_directory::InDirectory};

/// The input of `agent_run`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct RunRequest {
    /// What to do [default: the plan's title]
    task: Option<String>,
    /// The plan to follow, in Markdown, such as `spec` drafts [default: a model plans it]
    plan: Option<String>,
    /// A folder of the git repository to work on [default: the caller's own]
    #[schemars(extend("x-path" = true, "x-keeps-empty" = true))]
    directory: Option<PathBuf>,
    #[serde(flatten)]
    bounds: Bounds,
}

impl Operation for RunRequest {
    const AUTHORITY: Authority = RunTask::AUTHORITY;
    const EFFECT: Effect = RunTask::EFFECT;
    const REACH: Reach = RunTask::REACH;
    type Output = WorkEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<WorkEntry> {
        self.bounds.choice.check()?;
        let plan = self.plan.as_deref().map(Plan::read).transpose()?;
        let task = match (self.task, &plan) {
            (Some(task), _) => task,
            (None, Some(plan)) => plan.task.clone(),
            (None, None) => return Err(InputError::MissingAll(&["task", "plan"]).into()),
        };
        let operation = RunTask { task, plan, bounds: self.bounds };
        session.call(InDirectory { directory: self.directory, operation })
    }
}

/// The input of `spec`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct PlanRequest {
    /// What to do
    task: String,
    /// A folder of the git repository to plan for [default: the caller's own]
    #[schemars(extend("x-path" = true))]
    directory: Option<PathBuf>,
    #[serde(flatten)]
    bounds: Bounds,
}

impl Operation for PlanRequest {
    const AUTHORITY: Authority = DraftPlan::AUTHORITY;
    const EFFECT: Effect = DraftPlan::EFFECT;
    const REACH: Reach = DraftPlan::REACH;
    type Output = Drafted;

    fn run(self, session: &mut Checked<Self>) -> Result<Drafted> {
        self.bounds.choice.check()?;
        let operation = DraftPlan { task: self.task, bounds: self.bounds };
        session.call(InDirectory { directory: self.directory, operation })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_command_line_can_skip_the_sandbox() {
        let schema = crate::api::find("agent_run").unwrap().schema(|_| true);
        assert!(schema["properties"].get("no_sandbox").is_none());
        assert_eq!(schema["properties"]["time"]["default"], "10m");

        let input = json!({ "task": "Tidy up", "no_sandbox": true });
        let RunRequest { bounds, .. } = serde_json::from_value(input).unwrap();
        assert!(!bounds.no_sandbox);
        assert_eq!((bounds.time, bounds.steps, bounds.tokens), (600_000, 100, 500_000));
    }
}
