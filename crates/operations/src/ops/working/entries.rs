//! The names and descriptions under which this folder's operations are in the table.

use crate::{entry::Entry, ops::*};

/// This folder's part of the table.
pub(crate) fn all() -> Vec<Entry> {
    [owner()].into_iter().flatten().collect()
}

fn owner() -> Vec<Entry> {
    vec![
        Entry::flags_of::<Runs>("agent_runs", "List the agent's latest runs on code."),
        Entry::flags_of::<ShowRun>("agent_run_show", "Read one run, with its steps and its diff."),
    ]
}
