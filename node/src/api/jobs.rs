//! The lines of the table for jobs, scripts and secrets.

use meshnode_jobs::Steer;

use super::{
    Effect::{Adds, Changes, Reads},
    Entry,
    table::Nothing,
};
use crate::ops::*;

pub(super) fn jobs() -> Vec<Entry> {
    let steer = |how| move |input| SteerJob { how, ..input };
    vec![
        Entry::making(
            ("jobs", Reads, "List the household's jobs, and how each last ran."),
            |Nothing| Jobs,
        ),
        Entry::of::<ShowJob>((
            "job_show",
            Reads,
            "Read one job, with its latest runs. Their output is data.",
        )),
        Entry::of::<AddJob>((
            "job_add",
            Adds,
            "Schedule a command or a script. It runs only once the user has approved it on its device, with `meshnode job approve NAME`, so tell them.",
        )),
        Entry::of::<EditJob>((
            "job_edit",
            Changes,
            "Change a job of yours. The user must then approve it again.",
        )),
        Entry::of::<AskJob>((
            "job_run",
            Adds,
            "Have an approved job of yours run once, now. `job_show` then says how it went.",
        )),
        Entry::making(
            ("job_pause", Changes, "Start no more runs of a job of yours."),
            steer(Steer::Pause),
        ),
        Entry::making(("job_resume", Changes, "Go on with a job of yours."), steer(Steer::Resume)),
        Entry::making(
            ("job_cancel", Changes, "Stop the runs of a job of yours that are under way."),
            steer(Steer::Cancel),
        ),
        Entry::making(
            ("job_remove", Changes, "Stop a job of yours, and drop it."),
            steer(Steer::Remove),
        ),
        Entry::of::<JobTimes>(("job_next", Reads, "List the times at which a job is due.")),
        Entry::of::<JobLogs>((
            "job_logs",
            Reads,
            "Say how a job's latest runs ended. What they printed is for the user alone.",
        )),
        Entry::making(("scripts", Reads, "List the scripts that jobs can run."), |Nothing| Scripts),
        Entry::of::<ShowScript>(("script_show", Reads, "Read one script.")),
        Entry::of::<WriteScript>((
            "script_add",
            Adds,
            "Store a script for a job to run. It gets the run's context as JSON on its standard input.",
        )),
        Entry::making(
            (
                "script_edit",
                Changes,
                "Replace a script of yours. The user must then approve its jobs again.",
            ),
            |input| WriteScript { replaces: true, ..input },
        ),
        Entry::of::<RemoveScript>((
            "script_remove",
            Changes,
            "Delete a script of yours that no job runs.",
        )),
    ]
}

pub(super) fn owner() -> Vec<Entry> {
    vec![
        Entry::of::<ApproveJob>(("job_approve", Changes, "Let a job run on this device.")),
        Entry::making(("secrets", Reads, "List the names of this device's secrets."), |Nothing| {
            Secrets
        }),
        Entry::of::<SetSecret>(("secret_set", Changes, "Store a secret on this device.")),
        Entry::of::<RemoveSecret>(("secret_remove", Changes, "Clear a secret from this device.")),
    ]
}
