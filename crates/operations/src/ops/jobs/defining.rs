//! Making, changing and approving jobs.

use meshnode_error::{Noun, Result, UnknownName};
use meshnode_jobs::{
    Approval, Definition, Edit, Error as JobError, Job, Placement, Plan, Program, Script,
    Surroundings, Trigger,
};
use meshnode_proto::Digest;
use meshnode_session::{
    AccessError, Authority, Checked, Consent, Effect, Operation, Scoping, Session, names::Names,
};
use meshnode_store::View;

use super::{
    Hand, JobEntry,
    terms::{Terms, Whereabouts},
};
use crate::Legacy;

/// Fails for all that this device can tell to be wrong with `plan`.
fn check(view: &View, plan: &Plan, hand: &Hand) -> Result<()> {
    let definition = &plan.job.definition;
    if let Some(name) = &definition.program.script
        && !plan.script.as_ref().is_some_and(|script| hand.sees(&script.maker))
    {
        return Err(JobError::NoScript(name.clone()).into());
    }
    let is_here = definition.placement.includes(view.device);
    match is_here.then(|| plan.check_here(view, &Surroundings::here())) {
        // The owner may set that before they approve the job.
        Some(Err(JobError::NoSecret(_))) if hand.0.agent.is_some() => Ok(()),
        checked => Ok(checked.unwrap_or(Ok(()))?),
    }
}

fn whereabouts(session: &Session) -> Whereabouts {
    Whereabouts {
        is_owner: session.caller().is_owner(),
        directory: session.caller().directory.clone(),
        now: session.ambient.now(),
    }
}

/// Makes a job. The owner's own is approved for this device, and all else waits for approval.
#[derive(Debug, Default, clap::Args)]
pub struct AddJob {
    /// Its name, of letters, digits, dots, hyphens and underscores
    pub name: String,
    /// See [`Terms`].
    #[command(flatten)]
    pub terms: Terms,
    /// Run it only when asked to, until it is resumed
    #[arg(long)]
    pub paused: bool,
}

impl Operation for AddJob {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    const CONSENT: Consent = Consent::ToChangeJobs;
    type Output = JobEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<JobEntry> {
        let (hand, caller, name) =
            (super::hand(session)?, whereabouts(session), self.name.trim().to_lowercase());
        hand.may_unmask(self.terms.unmasked)?;
        session.write(|writer| {
            let program = Program { script: None, words: Vec::new() };
            let blank =
                Definition::new(Trigger::Persistent, program, Placement::Device(writer.device));
            let definition = self.terms.edit(writer, None, &caller)?.applied_to(blank);
            if Job::all(writer)?.iter().any(|(_, job)| job.name == name) {
                return Err(Legacy::Exists("job", name).into());
            }
            let id = writer.new_id();
            Job::create(writer, id, name, definition, hand.0.clone(), self.paused)?;
            let plan = Plan::held(writer, id)?;
            check(writer, &plan, &hand)?;
            // The owner has typed the command, but may not have read a script that another wrote.
            let is_own = match &plan.script {
                Some(it) => {
                    it.maker.agent.is_none()
                        && it.device == writer.device
                        && !writer.is_second_hand(Script::id(writer, &it.name)?.0)?
                }
                None => true,
            };
            if hand.0.agent.is_none()
                && is_own
                && plan.job.definition.placement.includes(writer.device)
            {
                Approval::give(writer, &plan, Surroundings::here())?;
            }
            JobEntry::of(
                writer,
                &Names::of(writer)?,
                Plan::held(writer, id)?,
                caller.now,
                hand.authority(),
            )
        })
    }
}

/// Changes what is given of a job, which then waits for approval on every device.
#[derive(Debug, Default, clap::Args)]
#[command(mut_args = crate::ops::memory::fields::without_default)]
pub struct EditJob {
    /// The job's name, or its id
    pub name: String,
    /// See [`Terms`].
    #[command(flatten)]
    pub terms: Terms,
    /// A variable or secret that it no longer gets; may be repeated
    #[arg(long, value_name = "NAME")]
    pub unset: Vec<String>,
    /// Start no run while another is under way
    #[arg(long, conflicts_with = "overlap")]
    pub no_overlap: bool,
}

impl Operation for EditJob {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    const CONSENT: Consent = Consent::ToChangeJobs;
    type Output = JobEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<JobEntry> {
        let (hand, caller) = (super::hand(session)?, whereabouts(session));
        hand.may_unmask(self.terms.unmasked)?;
        super::change_job(session, &self.name, |writer, Plan { id, job, .. }| {
            let old = job.definition;
            let mut edit = self.terms.edit(writer, Some(&old), &caller)?;
            edit.overlap = edit.overlap.or(self.no_overlap.then_some(false));
            for name in self.unset {
                if !old.environment.contains_key(&name) && !old.secrets.contains(&name) {
                    let known = old.environment.into_keys().chain(old.secrets).collect();
                    return Err(UnknownName {
                        what: Noun::new("variable or secret of the job"),
                        name,
                        known,
                    }
                    .into());
                }
                edit.environment.entry(name.clone()).or_default();
                edit.secrets.entry(name).or_default();
            }
            if edit == Edit::default() {
                return Err(Legacy::BadInput("say what is to change".into()).into());
            }
            let new = edit.clone().applied_to(old.clone());
            new.check()?;
            if new != old {
                writer.commit(id, &edit)?;
            }
            let plan = Plan::held(writer, id)?;
            check(writer, &plan, &hand)?;
            JobEntry::of(writer, &Names::of(writer)?, plan, caller.now, hand.authority())
        })
    }
}

/// Lets a job run on this device, as it was shown.
#[derive(Debug, clap::Args)]
pub struct ApproveJob {
    /// The job's name, or its id
    pub name: String,
    /// The `digest` that the job was shown with
    pub digest: Digest,
}

impl Operation for ApproveJob {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::Context;
    type Output = JobEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<JobEntry> {
        let hand = super::hand(session)?;
        super::change_job(session, &self.name, |writer, plan| {
            if let Some(context) = hand
                .0
                .context
                .clone()
                .filter(|_| plan.script.iter().any(|it| !hand.sees(&it.maker)))
            {
                return Err(AccessError::NotForContext("the job's script", context).into());
            }
            let names = Names::of(writer)?;
            match plan.job.definition.placement {
                Placement::Device(other) if other != writer.device => {
                    return Err(Legacy::PlacedElsewhere(plan.job.name, names.get(other)).into());
                }
                _ if plan.digest != self.digest => return Err(Legacy::JobChanged.into()),
                _ => Approval::give(writer, &plan, Surroundings::here())?,
            }
            JobEntry::of(
                writer,
                &names,
                Plan::held(writer, plan.id)?,
                writer.now(),
                Authority::Owner,
            )
        })
    }
}
