//! `job`: defining, approving, running and watching jobs.

pub mod script;
pub mod secret;
mod wording;

use std::{io, sync::atomic::Ordering};

use meshnode_jobs::{JobState, Outcome, RunState, Steer};
use meshnode_operations::ops::{
    AddJob, ApproveJob, AskJob, EditJob, FollowJob, JobEntry, JobLogs, JobTimes, Jobs, RunJobHere,
    ShowJob, SteerJob,
};
use meshnode_platform::signal;
use meshnode_session::Session;

use super::Done;
use crate::{
    cli::{Failure, Ui, bounds::Honours},
    daemon,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a job
    #[command(after_help = "\
Examples:
  meshnode job add backup --cron \"30 2 * * *\" --on server -- restic backup /srv
  meshnode job add reminder --at \"in 2 hours\" -- notify-send \"Bread is done\"
  meshnode job add tunnel --persistent --on any --secret TOKEN --script tunnel.sh")]
    Add(AddJob),
    /// List the jobs, with their next and last runs
    List,
    /// Show one, with its latest runs on every device
    Show(ShowJob),
    /// Change one; it then waits for approval again
    #[command(after_help = "Example:\n  meshnode job edit backup --cron \"0 3 * * *\"")]
    Edit(EditJob),
    /// Read what a job would run, and let it run on this device
    Approve {
        /// The job's name, or its id
        name: String,
    },
    /// Run one now: here in the foreground, or else by the daemon of its device
    Run(AskJob),
    /// Start no more runs, and stop a persistent one
    Pause(SteerJob),
    /// Go on, also after a crash loop
    Resume(SteerJob),
    /// Stop the runs that are under way; a one-off or persistent job is paused too
    Cancel(SteerJob),
    /// Stop one, and drop it
    Remove(SteerJob),
    /// List the times at which one is due
    #[command(after_help = "Example:\n  meshnode job next backup --after 2027-03-27 --count 3")]
    Next(JobTimes),
    /// Show its output
    Logs {
        #[command(flatten)]
        input: JobLogs,
        /// Go on showing new lines
        #[arg(long, short, conflicts_with = "json")]
        follow: bool,
    },
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours { context: &["job*"], ..Honours::NONE };

pub fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Add(input) => report("Added", &session.call(input)?, session, ui),
        Command::Edit(input) => report("Changed", &session.call(input)?, session, ui),
        Command::Pause(input) => steer(input, Steer::Pause, "Paused", session, ui),
        Command::Resume(input) => steer(input, Steer::Resume, "Resumed", session, ui),
        Command::Cancel(input) => steer(input, Steer::Cancel, "Cancelled any run of", session, ui),
        Command::Remove(input) => steer(input, Steer::Remove, "Removed", session, ui),
        Command::Approve { name } => approve(name, session, ui),
        Command::Run(input) => run_now(input, session, ui),
        Command::Show(input) => {
            let now = session.ambient.now();
            ui.result(&session.call(input)?, |ui, shown| wording::show(ui, shown, now))
        }
        Command::List => list(session, ui),
        Command::Next(input) => next_times(input, session, ui),
        Command::Logs { input, follow: true } => {
            let sink = &mut |line: &str| print_at_once(ui, line);
            Ok(session.call(FollowJob(input, sink))?)
        }
        Command::Logs { input, follow: false } => logs(input, session, ui),
    }
}

/// Says what became of a job, when it will run, and what it still needs.
fn report(verb: &str, job: &JobEntry, session: &Session, ui: &mut Ui) -> Done {
    let now = session.ambient.now();
    ui.result(job, |ui, job| {
        ui.say(format!("{verb} {}.", job.name))?;
        wording::outlook(job, now).into_iter().try_for_each(|line| ui.say(line))
    })?;
    let is_approved_here = job.this_device().is_some_and(|device| device.approved);
    if is_approved_here && job.state == JobState::Scheduled && !daemon::is_running(&session.home) {
        ui.warn("no job runs here while the daemon does not; `meshnode daemon install` keeps it running");
    }
    Ok(())
}

fn steer(input: SteerJob, how: Steer, verb: &str, session: &mut Session, ui: &mut Ui) -> Done {
    let job = session.call(SteerJob { how, ..input })?;
    report(verb, &job, session, ui)
}

fn approve(name: String, session: &mut Session, ui: &mut Ui) -> Done {
    let shown = session.call(ShowJob { name, limit: 0 })?;
    // Another device's job is refused below, so the user is not asked about it first.
    if shown.job.this_device().is_some() {
        if !ui.json {
            wording::show(ui, &shown, session.ambient.now())?;
            ui.line("")?;
        }
        if !ui.yes && !ui.is_attended() {
            return Err(Failure::misuse(
                "there is no terminal to ask on",
                "read the job, and approve it with --yes",
            ));
        }
        ui.require("Let this run on this device, as you?")?;
    }
    let job =
        session.call(ApproveJob { name: shown.job.id.to_string(), digest: shown.job.digest })?;
    report("Approved", &job, session, ui)
}

/// Runs a job in the foreground if this device is meant and has approved it, or else asks a daemon to.
fn run_now(input: AskJob, session: &mut Session, ui: &mut Ui) -> Done {
    let job = session.call(ShowJob { name: input.name.clone(), limit: 0 })?.job;
    // Only the job was wanted, so its runs are not missed.
    session.take_left_out();
    let runs_here = job.this_device().is_some_and(|here| {
        let is_meant = match &input.on {
            Some(name) => name.trim().eq_ignore_ascii_case(&here.device),
            None => job.on != JobEntry::ON_EVERY,
        };
        here.approved && is_meant
    });
    if runs_here {
        return run_in_foreground(input.name, &job, session, ui);
    }
    ui.result(&session.call(input)?, |ui, request| {
        let devices = request.asked.join(", ");
        let name = &request.name;
        ui.say(format!(
            "Asked {devices} to run {name}, which a daemon does once it hears of this."
        ))?;
        ui.advise(format!("`meshnode job show {name}` says how it went."))
    })
}

fn run_in_foreground(name: String, job: &JobEntry, session: &mut Session, ui: &mut Ui) -> Done {
    let is_signalled = signal::flag_on_any()?;
    let is_interrupted = &|| is_signalled.load(Ordering::Relaxed);
    let mut is_first_line = true;
    let sink = &mut |line: &str| {
        // The first line is the run's heading in the log, which the job did not print.
        let is_heading = std::mem::take(&mut is_first_line);
        if is_heading || ui.json { Ok(()) } else { print_at_once(ui, line) }
    };
    let run = session.call(RunJobHere { name, sink, is_interrupted })?;
    ui.result(&run, |_, _| Ok(()))?;

    let summary = format!("{} {}", job.name, wording::ending(&run));
    if run.outcome != RunState::Ended(Outcome::Succeeded) {
        return Err(Failure::Failed(summary, None));
    }
    ui.note(&format!("{summary}."));
    Ok(())
}

fn print_at_once(ui: &mut Ui, line: &str) -> io::Result<()> {
    ui.block(line)?;
    ui.flush()
}

fn list(session: &mut Session, ui: &mut Ui) -> Done {
    let jobs = session.call(Jobs)?;
    ui.result(&jobs, |ui, jobs| wording::list(ui, jobs))?;
    if jobs.is_empty() {
        ui.note("There are no jobs. `meshnode job add --help` shows how to make one.");
    } else if jobs.iter().any(|job| job.state == JobState::Waiting) {
        ui.note("A job that is waiting needs `meshnode job approve NAME` on its device.");
    }
    Ok(())
}

fn next_times(input: JobTimes, session: &mut Session, ui: &mut Ui) -> Done {
    let zone = session.call(ShowJob { name: input.name.clone(), limit: 0 })?.job.tz;
    ui.result(&session.call(input)?, |ui, times| {
        times.iter().try_for_each(|next| ui.say(wording::time(next.0, zone.as_deref())))
    })
}

fn logs(input: JobLogs, session: &mut Session, ui: &mut Ui) -> Done {
    let log = session.call(input)?;
    ui.result(&log, |ui, log| log.lines.iter().try_for_each(|line| ui.block(line)))?;
    if log.lines.is_empty() {
        ui.note("No output of it is known here.");
    } else if !log.whole {
        ui.note("That is the end of each run's output. All of it is on the device that ran it.");
    }
    Ok(())
}
