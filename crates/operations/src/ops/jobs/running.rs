//! Starting and stopping a job's runs by hand.

use std::{io, thread, time::Duration};

use meshnode_error::Result;
use meshnode_jobs::{
    Approval, Cause, Job, Launch, Outcome, Page, Placement, Plan, Process, Run, Steer, Trigger,
    logs,
};
use meshnode_session::{Authority, Checked, Consent, Effect, Operation, Scoping, names::Names};
use schemars::JsonSchema;
use serde::Serialize;

use super::{JobEntry, RunEntry, masked};
use crate::{Legacy, tail::Tail};

/// Pauses, resumes, cancels or removes a job, on every device.
#[derive(Debug, clap::Args)]
pub struct SteerJob {
    /// The job's name, or its id
    pub name: String,
    /// Which of those.
    #[arg(skip = Steer::Pause)]
    pub how: Steer,
}

impl Operation for SteerJob {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    const CONSENT: Consent = Consent::ToChangeJobs;
    type Output = JobEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<JobEntry> {
        let caller = session.caller().authority;
        super::change_job(session, &self.name, |writer, Plan { id, job, .. }| {
            // Any other job would just start again, or still be to come.
            if self.how == Steer::Cancel && !matches!(job.definition.trigger, Trigger::Cron(..)) {
                writer.commit(id, &Steer::Pause)?;
            }
            writer.commit(id, &self.how)?;
            JobEntry::of(writer, &Names::of(writer)?, Plan::held(writer, id)?, writer.now(), caller)
        })
    }
}

fn refuse_persistent(job: &Job) -> Result<()> {
    let why =
        "a persistent job runs whenever it is not paused; `meshnode job resume` starts it again";
    if job.definition.trigger == Trigger::Persistent {
        Err(Legacy::Cannot(why.into()).into())
    } else {
        Ok(())
    }
}

/// Has the daemons that a job is placed on run it once, now.
#[derive(Debug, clap::Args)]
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
    pub asked: Vec<String>,
}

impl Operation for AskJob {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    const CONSENT: Consent = Consent::ToChangeJobs;
    type Output = Asked;

    fn run(self, session: &mut Checked<Self>) -> Result<Asked> {
        super::change_job(session, &self.name, |writer, plan| {
            refuse_persistent(&plan.job)?;
            let names = Names::of(writer)?;
            let only = self.on.map(|name| names.find(writer, &name)).transpose()?;
            let mut ready = plan.devices(writer)?;
            ready.retain(|&(device, is_ready)| is_ready && only.is_none_or(|only| only == device));
            if plan.job.definition.placement == Placement::Any {
                let lately = Page::lately(writer, plan.id)?;
                let slot = |device| lately.get(device).and_then(|own| own.slot);
                let likeliest = ready.iter().max_by_key(|(it, _)| (*it == writer.device, slot(it)));
                ready = Vec::from_iter(likeliest.copied());
            }
            ready.first().ok_or_else(|| Legacy::NotApproved(plan.job.name.clone()))?;
            for &(device, _) in &ready {
                writer.commit(plan.id, &Steer::Ask(device))?;
            }
            Ok(Asked {
                name: plan.job.name,
                asked: ready.iter().map(|(it, _)| names.get(*it)).collect(),
            })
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
        let (launch, cancels, started) = super::change_job(session, &self.name, |writer, plan| {
            refuse_persistent(&plan.job)?;
            let approval = Approval::of(writer, &plan)?
                .ok_or_else(|| Legacy::NotApproved(plan.job.name.clone()))?;
            let launch = Launch::open(writer, &home, (&plan, &approval), Cause::Request, None)?;
            Ok((launch, plan.job.cancels, writer.now()))
        })?;
        let (ticket, process) = (launch.ticket, Process::new(launch));
        let (stopper, mut tail) =
            (process.stopper.clone(), Tail::from_end(logs::files(&home, ticket.job).into()));
        // The process is kept until its end is on record, since until then its run needs an owner.
        let running = thread::spawn(move || (process.run(), process));
        let mut is_over = false;
        while !is_over {
            thread::sleep(Duration::from_millis(50));
            is_over = running.is_finished();
            let is_unheard = tail.more(&mut *self.sink).is_err();
            let job = session.read(|view| Ok(view.state::<Job>(ticket.job)?))?;
            if is_unheard
                || (self.is_interrupted)()
                || job.is_none_or(|job| job.removed || job.cancels != cancels)
            {
                stopper.stop(Outcome::Cancelled);
            }
        }
        let (ending, _process) =
            running.join().map_err(|_| io::Error::other("the run broke off"))?;
        session.write(|writer| {
            let ending = masked(ending);
            ticket.close(writer, ending.clone())?;
            let (id, device, ended) = (ticket.run, writer.device, Some((writer.now(), ending)));
            Ok(RunEntry::of(
                &Names::of(writer)?,
                Run { id, device, cause: Cause::Request, slot: None, started, ended },
                Authority::Owner,
            ))
        })
    }
}
