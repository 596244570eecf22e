//! The names and descriptions under which this folder's operations are in the table.

use super::{
    Runs, ShowRun,
    requests::{PlanRequest, RunRequest},
};
use crate::entry::Entry;

/// This folder's part of the table.
pub(crate) fn all() -> Vec<Entry> {
    vec![
        Entry::of::<RunRequest>(
            "agent_run",
            "Have the agent work on a project's code, in a worktree. Its tests run in a sandbox, and work that passes them becomes a branch.",
        ),
        Entry::of::<PlanRequest>(
            "spec",
            "Have a model draft a plan for a task. No file is changed.",
        ),
        Entry::of::<Runs>("agent_runs", "List the agent's latest runs on code."),
        Entry::of::<ShowRun>("agent_run_show", "Read one run, with its steps and its diff."),
    ]
}
