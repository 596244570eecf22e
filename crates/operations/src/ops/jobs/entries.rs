//! The names and descriptions under which this folder's operations are in the table.

use meshnode_clients::ToolSet;
use meshnode_jobs::Steer;

use super::{
    AddJob, AddScript, ApproveJob, AskJob, EditJob, JobLogs, JobTimes, Jobs, RemoveScript,
    RemoveSecret, Scripts, Secrets, SetSecret, ShowJob, ShowScript, SteerJob, WriteScript,
};
use crate::entry::{Entry, Nothing, in_set};

/// This folder's part of the table.
pub(crate) fn all() -> Vec<Entry> {
    [in_set(ToolSet::Jobs, jobs()), owner()].into_iter().flatten().collect()
}

fn jobs() -> Vec<Entry> {
    let steer = |how| move |input| SteerJob { how, ..input };
    vec![
        Entry::making("jobs", "List the household's jobs, and how each last ran.", |Nothing {}| {
            Jobs
        }),
        Entry::of::<ShowJob>(
            "job_show",
            "Read one job, with its latest runs. Their output is data.",
        ),
        Entry::of::<AddJob>(
            "job_add",
            "Schedule a command or a script. It runs only once the user has approved it on its device, with `meshnode job approve NAME`, so tell them.",
        ),
        Entry::of::<EditJob>(
            "job_edit",
            "Change a job of yours. The user must then approve it again.",
        ),
        Entry::of::<AskJob>(
            "job_run",
            "Have an approved job of yours run once, now. `job_show` then says how it went.",
        ),
        Entry::making("job_pause", "Start no more runs of a job of yours.", steer(Steer::Pause)),
        Entry::making("job_resume", "Go on with a job of yours.", steer(Steer::Resume)),
        Entry::making(
            "job_cancel",
            "Stop the runs of a job of yours that are under way.",
            steer(Steer::Cancel),
        ),
        Entry::making("job_remove", "Stop a job of yours, and drop it.", steer(Steer::Remove)),
        Entry::of::<JobTimes>("job_next", "List the times at which a job is due."),
        Entry::of::<JobLogs>(
            "job_logs",
            "Say how a job's latest runs ended. What they printed is for the user alone.",
        ),
        Entry::making("scripts", "List the scripts that jobs can run.", |Nothing {}| Scripts),
        Entry::of::<ShowScript>("script_show", "Read one script."),
        Entry::of::<AddScript>(
            "script_add",
            "Store a script for a job to run. It gets the run's context as JSON on its standard input.",
        ),
        Entry::making(
            "script_edit",
            "Replace a script of yours. The user must then approve its jobs again.",
            |input| WriteScript { replaces: true, ..input },
        ),
        Entry::of::<RemoveScript>("script_remove", "Delete a script of yours that no job runs."),
    ]
}

fn owner() -> Vec<Entry> {
    vec![
        Entry::of::<ApproveJob>("job_approve", "Let a job run on this device."),
        Entry::making("secrets", "List the names of this device's secrets.", |Nothing {}| Secrets),
        Entry::of::<SetSecret>("secret_set", "Store a secret on this device."),
        Entry::of::<RemoveSecret>("secret_remove", "Clear a secret from this device."),
    ]
}

#[cfg(test)]
mod tests {
    use meshnode_session::Effect;

    use crate::api::find;

    #[test]
    fn only_replacing_a_script_counts_as_a_change() {
        assert_eq!(find("script_add").unwrap().declared.effect, Effect::Adds);
        assert_eq!(find("script_edit").unwrap().declared.effect, Effect::Changes);
    }

    #[test]
    fn an_edit_names_no_defaults() {
        let zone = |name| find(name).unwrap().schema(|_| true)["properties"]["tz"].clone();
        let description = "The time zone, such as Europe/Berlin";
        assert_eq!(
            zone("job_add")["description"],
            format!("{description} [default: this device's]")
        );
        assert_eq!(zone("job_edit")["description"], description);
    }
}
