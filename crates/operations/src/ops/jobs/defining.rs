//! Making, changing and approving jobs.

use meshnode_error::Result;
use meshnode_jobs::{Approval, Edit, Obstacle, Plan, Refusal, Surroundings};
use meshnode_proto::Digest;
use meshnode_session::{
    AccessError, Authority, Checked, Consent, Effect, Operation, Scoping, names::Names,
};
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::Value as Json;

use super::{
    JobEntry, JobInputError,
    credentials::check_may_unmask,
    terms::{Origin, Terms},
};
use crate::entry::at_most_one;

/// Makes a job. The owner's own is approved for this device, and all else waits for approval.
#[derive(Debug, Default, Deserialize, JsonSchema, clap::Args)]
pub struct AddJob {
    /// Its name, of letters, digits, dots, hyphens and underscores
    pub name: String,
    /// What the job runs, when and where.
    #[command(flatten)]
    #[serde(flatten)]
    pub terms: Terms,
    /// Run it only when asked to, until it is resumed
    #[arg(long)]
    #[serde(default)]
    pub paused: bool,
}

impl Operation for AddJob {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    const CONSENT: Consent = Consent::ToChangeJobs;
    type Output = JobEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<JobEntry> {
        self.terms.check()?;
        let actor = super::actor(session)?;
        check_may_unmask(&actor, self.terms.unmasked)?;
        let directory = session.caller().directory.clone();
        let now = session.ambient.now();
        session.write(|writer| {
            let origin = Origin { actor: &actor, directory: directory.as_deref(), now };
            let definition = self.terms.into_definition(writer, &origin)?;
            let id = actor.add_job(writer, &self.name, definition, self.paused)?;
            JobEntry::of(writer, &Names::of(writer)?, &actor, Plan::held(writer, id)?, now)
        })
    }
}

/// Changes what is given of a job, which then waits for approval on every device.
#[derive(Debug, Default, Deserialize, JsonSchema, clap::Args)]
#[command(mut_args = flag_without_default)]
#[schemars(transform = properties_without_defaults)]
pub struct EditJob {
    /// The job's name, or its id
    pub name: String,
    /// What the job runs, when and where.
    #[command(flatten)]
    #[serde(flatten)]
    pub terms: Terms,
    /// A variable or secret that it no longer gets; may be repeated
    #[arg(long, value_name = "NAME")]
    #[serde(default)]
    pub unset: Vec<String>,
    /// Start no run while another is under way
    #[arg(long, conflicts_with = "overlap")]
    #[serde(default)]
    pub no_overlap: bool,
}

impl Operation for EditJob {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    const CONSENT: Consent = Consent::ToChangeJobs;
    type Output = JobEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<JobEntry> {
        self.terms.check()?;
        at_most_one(&[("overlap", self.terms.overlap), ("no_overlap", self.no_overlap)])?;
        let actor = super::actor(session)?;
        check_may_unmask(&actor, self.terms.unmasked)?;
        let directory = session.caller().directory.clone();
        let now = session.ambient.now();
        session.write(|writer| {
            let plan = actor.find_job_to_change(writer, &self.name)?;
            let old = &plan.job.definition;
            let origin = Origin { actor: &actor, directory: directory.as_deref(), now };
            let mut edit = self.terms.into_edit(writer, Some(old), &origin)?;
            if self.no_overlap {
                edit.overlap = Some(false);
            }
            for name in self.unset {
                edit.unset(old, name)?;
            }
            if edit == Edit::default() {
                return Err(JobInputError::NoChange.into());
            }
            let edited = actor.edit_job(writer, &plan, &edit)?;
            JobEntry::of(writer, &Names::of(writer)?, &actor, edited, now)
        })
    }
}

/// `help` without its `[default: …]`, if it has one. In an edit, what is left out stays as it is.
fn without_default(help: &str) -> Option<String> {
    let (before, rest) = help.split_once(" [default: ")?;
    let (_, after) = rest.split_once(']')?;
    Some(format!("{before}{after}"))
}

fn flag_without_default(flag: clap::Arg) -> clap::Arg {
    match flag.get_help().and_then(|help| without_default(&help.to_string())) {
        Some(help) => flag.help(help),
        None => flag,
    }
}

fn properties_without_defaults(schema: &mut Schema) {
    let Some(Json::Object(properties)) = schema.get_mut("properties") else { return };
    for property in properties.values_mut() {
        if let Some(description) = property["description"].as_str().and_then(without_default) {
            property["description"] = description.into();
        }
    }
}

/// Lets a job run on this device, as it was shown.
#[derive(Debug, Deserialize, JsonSchema)]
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
        super::change_job(session, &self.name, |writer, actor, plan| {
            let names = Names::of(writer)?;
            match actor.obstacle_to_approval(&plan, writer.device, self.digest) {
                Some(Obstacle::ScriptHiddenBy(context)) => {
                    return Err(AccessError::NotForContext("the job's script", context).into());
                }
                Some(Obstacle::PlacedOn(other)) => {
                    let device = names.get(other);
                    return Err(Refusal::PlacedElsewhere { job: plan.job.name, device }.into());
                }
                Some(Obstacle::Changed) => return Err(Refusal::JobChanged.into()),
                None => Approval::give(writer, &plan, Surroundings::here())?,
            }
            JobEntry::of(writer, &names, actor, Plan::held(writer, plan.id)?, writer.now())
        })
    }
}
