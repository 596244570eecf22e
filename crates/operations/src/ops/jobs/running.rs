//! Starting and stopping a job's runs by hand.

use std::{io, thread, time::Duration};

use meshnode_error::Result;
use meshnode_jobs::{
    Approval, Cause, Job, Launch, Outcome, Plan, Process, Refusal, Run, Steer, logs,
};
use meshnode_session::{Authority, Checked, Consent, Effect, Operation, Scoping, names::Names};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{JobEntry, RunEntry, masked};
use crate::tail::Tail;

/// How often a run in the foreground is checked for output, and for a reason to stop it.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Pauses, resumes, cancels or removes a job, on every device.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct SteerJob {
    /// The job's name, or its id
    pub name: String,
    /// Which of those is done.
    #[arg(skip = default_steer())]
    #[serde(skip, default = "default_steer")]
    pub how: Steer,
}

impl Operation for SteerJob {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    const CONSENT: Consent = Consent::ToChangeJobs;
    type Output = JobEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<JobEntry> {
        super::change_job(session, &self.name, |writer, actor, plan| {
            plan.steer(writer, self.how)?;
            let steered = Plan::held(writer, plan.id)?;
            JobEntry::of(writer, &Names::of(writer)?, actor, steered, writer.now())
        })
    }
}

/// Stands in until the command, or the entry of the table, says what is to be done.
fn default_steer() -> Steer {
    Steer::Pause
}

/// Has the daemons that a job is placed on run it once, now.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct AskJob {
    /// The job's name, or its id
    pub name: String,
    /// Only this device
    #[arg(long, value_name = "DEVICE")]
    pub on: Option<String>,
}

/// A request to run a job.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Asked {
    /// The job's name.
    pub name: String,
    /// The devices whose daemons run it once they hear of this.
    #[serde(default)]
    pub asked: Vec<String>,
}

impl Operation for AskJob {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    const CONSENT: Consent = Consent::ToChangeJobs;
    type Output = Asked;

    fn run(self, session: &mut Checked<Self>) -> Result<Asked> {
        super::change_job(session, &self.name, |writer, _, plan| {
            plan.check_runs_on_request()?;
            let names = Names::of(writer)?;
            let only = self.on.map(|name| names.find(writer, &name)).transpose()?;
            let devices = plan.ask_to_run(writer, only)?;
            let asked = devices.into_iter().map(|device| names.get(device)).collect();
            Ok(Asked { name: plan.job.name, asked })
        })
    }
}

/// Runs a job once in this process, if it is approved here, and waits for its end.
pub struct RunJobHere<'a> {
    /// The job's name, or its id.
    pub name: String,
    /// Takes each line of its output.
    pub sink: &'a mut dyn FnMut(&str) -> io::Result<()>,
    /// Says whether the caller wants it stopped.
    pub is_interrupted: &'a dyn Fn() -> bool,
}

impl Operation for RunJobHere<'_> {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::Context;
    type Output = RunEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<RunEntry> {
        session.claim_home()?;
        meshnode_jobs::recover(session.store()?)?;
        let home = session.home.clone();
        let actor = super::actor(session)?;
        let (launch, cancels_at_start, started) = session.write(|writer| {
            let plan = actor.find_job_to_change(writer, &self.name)?;
            plan.check_runs_on_request()?;
            let Some(approval) = Approval::of(writer, &plan)? else {
                return Err(Refusal::NotApproved(plan.job.name).into());
            };
            let launch = Launch::open(writer, &home, (&plan, &approval), Cause::Request, None)?;
            Ok((launch, plan.job.cancels, writer.now()))
        })?;

        let ticket = launch.ticket;
        let process = Process::new(launch);
        let stopper = process.stopper.clone();
        let mut tail = Tail::from_end(logs::files(&home, ticket.job).into());
        // The process is kept until its end is on record, since until then its run needs an owner.
        let running = thread::spawn(move || (process.run(), process));
        let mut is_over = false;
        while !is_over {
            thread::sleep(POLL_INTERVAL);
            // This is asked before the output is read, so that the last lines are not missed.
            is_over = running.is_finished();
            let has_lost_sink = tail.more(&mut *self.sink).is_err();
            let job = session.read(|view| Ok(view.state::<Job>(ticket.job)?))?;
            let is_cancelled = job.is_none_or(|job| job.removed || job.cancels != cancels_at_start);
            if has_lost_sink || (self.is_interrupted)() || is_cancelled {
                stopper.stop(Outcome::Cancelled);
            }
        }
        let (ending, _process) =
            running.join().map_err(|_| io::Error::other("the run broke off"))?;

        let ending = masked(ending);
        session.write(|writer| {
            ticket.close(writer, ending.clone())?;
            let run = Run {
                id: ticket.run,
                device: writer.device,
                cause: Cause::Request,
                slot: None,
                started,
                ended: Some((writer.now(), ending)),
            };
            Ok(RunEntry::of(&Names::of(writer)?, &actor, run))
        })
    }
}
