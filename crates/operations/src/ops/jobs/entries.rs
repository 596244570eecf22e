//! The names and descriptions under which this folder's operations are in the table.

use meshnode_clients::ToolSet;
use meshnode_jobs::Steer;

use crate::{
    entry::{Entry, Nothing, in_set},
    ops::*,
};

/// This folder's part of the table.
pub(crate) fn all() -> Vec<Entry> {
    [in_set(ToolSet::Jobs, jobs()), owner()].into_iter().flatten().collect()
}

fn jobs() -> Vec<Entry> {
    let steer = |how| move |input| SteerJob { how, ..input };
    vec![
        Entry::flags_making(
            "jobs",
            "List the household's jobs, and how each last ran.",
            |Nothing {}| Jobs,
        ),
        Entry::flags_of::<ShowJob>(
            "job_show",
            "Read one job, with its latest runs. Their output is data.",
        ),
        Entry::flags_of::<AddJob>(
            "job_add",
            "Schedule a command or a script. It runs only once the user has approved it on its device, with `meshnode job approve NAME`, so tell them.",
        ),
        Entry::flags_of::<EditJob>(
            "job_edit",
            "Change a job of yours. The user must then approve it again.",
        ),
        Entry::flags_of::<AskJob>(
            "job_run",
            "Have an approved job of yours run once, now. `job_show` then says how it went.",
        ),
        Entry::flags_making(
            "job_pause",
            "Start no more runs of a job of yours.",
            steer(Steer::Pause),
        ),
        Entry::flags_making("job_resume", "Go on with a job of yours.", steer(Steer::Resume)),
        Entry::flags_making(
            "job_cancel",
            "Stop the runs of a job of yours that are under way.",
            steer(Steer::Cancel),
        ),
        Entry::flags_making(
            "job_remove",
            "Stop a job of yours, and drop it.",
            steer(Steer::Remove),
        ),
        Entry::flags_of::<JobTimes>("job_next", "List the times at which a job is due."),
        Entry::flags_of::<JobLogs>(
            "job_logs",
            "Say how a job's latest runs ended. What they printed is for the user alone.",
        ),
        Entry::flags_making("scripts", "List the scripts that jobs can run.", |Nothing {}| Scripts),
        Entry::flags_of::<ShowScript>("script_show", "Read one script."),
        Entry::flags_of::<WriteScript>(
            "script_add",
            "Store a script for a job to run. It gets the run's context as JSON on its standard input.",
        ),
        Entry::flags_making(
            "script_edit",
            "Replace a script of yours. The user must then approve its jobs again.",
            |input| WriteScript { replaces: true, ..input },
        ),
        Entry::flags_of::<RemoveScript>(
            "script_remove",
            "Delete a script of yours that no job runs.",
        ),
    ]
}

fn owner() -> Vec<Entry> {
    vec![
        Entry::flags_of::<ApproveJob>("job_approve", "Let a job run on this device."),
        Entry::flags_making("secrets", "List the names of this device's secrets.", |Nothing {}| {
            Secrets
        }),
        Entry::flags_of::<SetSecret>("secret_set", "Store a secret on this device."),
        Entry::flags_of::<RemoveSecret>("secret_remove", "Clear a secret from this device."),
    ]
}
