pub mod script;
pub mod secret;
mod wording;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use meshnode_error::Error;
use meshnode_jobs::Steer;
use meshnode_operations::ops::{
    AddJob, ApproveJob, AskJob, EditJob, FollowJob, JobEntry, JobLogs, JobTimes, Jobs, RunJobHere,
    ShowJob, SteerJob,
};
use meshnode_session::Session;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::Done;
use crate::{
    cli::{Failure, Ui},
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

/// Says what became of a job, when it will run, and what it still needs.
fn report(verb: &str, job: &JobEntry, session: &Session, ui: &mut Ui) -> Done {
    let now = session.ambient.now();
    ui.result(job, |ui, job| {
        ui.say(format!("{verb} {}.", job.name))?;
        wording::outlook(job, now).into_iter().try_for_each(|line| ui.say(line))
    })?;
    let is_due_here = job.devices.iter().any(|it| it.here && it.approved);
    if is_due_here && job.state == "scheduled" && !daemon::is_running(&session.home) {
        ui.warn("no job runs here while the daemon does not; `meshnode daemon install` keeps it running");
    }
    Ok(())
}

fn approve(name: String, session: &mut Session, ui: &mut Ui) -> Done {
    let shown = session.call(ShowJob { name, limit: 0 })?;
    if shown.job.devices.iter().any(|it| it.here) {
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

fn run_now(input: AskJob, session: &mut Session, ui: &mut Ui) -> Done {
    let job = session.call(ShowJob { name: input.name.clone(), limit: 0 })?.job;
    // Only the job was wanted, so its runs are not missed.
    session.take_left_out();
    let is_meant = |name: &String| {
        input.on.as_ref().map_or(job.on != "every", |on| on.trim().eq_ignore_ascii_case(name))
    };
    if !job.devices.iter().any(|it| it.here && it.approved && is_meant(&it.device)) {
        return ui.result(&session.call(input)?, |ui, it| {
            ui.say(format!(
                "Asked {} to run {}, which a daemon does once it hears of this.",
                it.asked.join(", "),
                it.name
            ))?;
            ui.advise(format!("`meshnode job show {}` says how it went.", it.name))
        });
    }
    let is_signalled = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, is_signalled.clone())?;
    }
    let (is_json, mut is_first) = (ui.json, true);
    let sink = &mut |line: &str| match std::mem::take(&mut is_first) || is_json {
        true => Ok(()),
        false => ui.block(line).and_then(|()| ui.flush()),
    };
    let is_interrupted = &|| is_signalled.load(Ordering::Relaxed);
    let run = session.call(RunJobHere { name: input.name, sink, is_interrupted })?;
    ui.result(&run, |_, _| Ok(()))?;
    let said = format!("{} {}", job.name, wording::ending(&run));
    if run.outcome != "succeeded" {
        return Err(Failure::Failed(said, None));
    }
    ui.note(&format!("{said}."));
    Ok(())
}

pub fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    let now = session.ambient.now();
    let steer = |session: &mut Session, input, how| session.call(SteerJob { how, ..input });
    let (verb, job): (_, Result<_, Error>) = match command {
        Command::Add(input) => ("Added", session.call(input)),
        Command::Edit(input) => ("Changed", session.call(input)),
        Command::Pause(input) => ("Paused", steer(session, input, Steer::Pause)),
        Command::Resume(input) => ("Resumed", steer(session, input, Steer::Resume)),
        Command::Cancel(input) => ("Cancelled any run of", steer(session, input, Steer::Cancel)),
        Command::Remove(input) => ("Removed", steer(session, input, Steer::Remove)),
        Command::Approve { name } => return approve(name, session, ui),
        Command::Run(input) => return run_now(input, session, ui),
        Command::Show(input) => {
            return ui.result(&session.call(input)?, |ui, shown| wording::show(ui, shown, now));
        }
        Command::List => {
            let jobs = session.call(Jobs)?;
            ui.result(&jobs, |ui, jobs| wording::list(ui, jobs))?;
            if jobs.is_empty() {
                ui.note("There are no jobs. `meshnode job add --help` shows how to make one.");
            } else if jobs.iter().any(|job| job.state == "waiting") {
                ui.note("A job that is waiting needs `meshnode job approve NAME` on its device.");
            }
            return Ok(());
        }
        Command::Next(input) => {
            let zone = session.call(ShowJob { name: input.name.clone(), limit: 0 })?.job.tz;
            let times = session.call(input)?;
            return ui.result(&times, |ui, times| {
                times.iter().try_for_each(|it| ui.say(wording::time(it.0, zone.as_deref())))
            });
        }
        Command::Logs { input, follow: true } => {
            let sink = &mut |line: &str| ui.block(line).and_then(|()| ui.flush());
            return Ok(session.call(FollowJob(input, sink))?);
        }
        Command::Logs { input, .. } => {
            let log = session.call(input)?;
            ui.result(&log, |ui, log| log.lines.iter().try_for_each(|line| ui.block(line)))?;
            match (log.lines.is_empty(), log.whole) {
                (true, _) => ui.note("No output of it is known here."),
                (_, false) => ui.note(
                    "That is the end of each run's output. All of it is on the device that ran it.",
                ),
                _ => {}
            }
            return Ok(());
        }
    };
    report(verb, &job?, session, ui)
}
