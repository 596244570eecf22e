//! The household's scripts.

use meshnode_error::{Noun, Result};
use meshnode_jobs::{Job, Maker, Script};
use meshnode_proto::EntityId;
use meshnode_session::{Authority, Checked, Consent, Effect, Operation, names::Names};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Hand, refuse_credential};
use crate::{Legacy, ops::memory::conflicts::texts::is_disputed};

/// One script.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ScriptEntry {
    /// Its id, by which it can be erased.
    pub id: EntityId,
    /// Its name.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// What it runs. In a list it is empty.
    pub text: String,
    /// The agent that last wrote it, unless the owner did.
    pub agent: Option<String>,
    /// The device that it was last written on.
    pub device: String,
    /// The jobs that run it.
    pub jobs: Vec<String>,
}

fn entries(view: &View, hand: &Hand) -> Result<Vec<ScriptEntry>> {
    let (names, jobs) = (Names::of(view)?, Job::all(view)?);
    let entry = |(id, Script { name, text, description, maker, device, .. })| {
        let runs_it = |job: &&Job| {
            hand.sees(&job.maker) && job.definition.program.script.as_ref() == Some(&name)
        };
        let jobs =
            jobs.iter().map(|(_, job)| job).filter(runs_it).map(|job| job.name.clone()).collect();
        ScriptEntry {
            id,
            name,
            description,
            text,
            agent: maker.agent,
            device: names.get(device),
            jobs,
        }
    };
    Ok(Script::all(view)?
        .into_iter()
        .filter(|(_, script)| hand.sees(&script.maker))
        .map(entry)
        .collect())
}

fn find(view: &View, hand: &Hand, name: &str) -> Result<ScriptEntry> {
    Ok(Noun::new("script")
        .added_by("script add")
        .find(name, entries(view, hand)?, |script| &script.name)?)
}

/// Fails if a job runs the script `name`.
pub(crate) fn check_unused(view: &View, name: &str) -> Result<()> {
    let runs_it = |(_, job): &(_, Job)| job.definition.program.script.as_deref() == Some(name);
    if Job::all(view)?.iter().any(runs_it) {
        Err(Legacy::ScriptInUse(name.to_owned()).into())
    } else {
        Ok(())
    }
}

/// Fails if a change by `hand` would settle a conflict that it is not shown.
fn check_settled(view: &View, hand: &Hand, name: &str) -> Result<()> {
    if hand.0 != Maker::default() && is_disputed(view, Script::id(view, name)?.0)? {
        let why = "two devices changed that script at once, and the owner must first settle that with `meshnode conflicts`";
        return Err(Legacy::Cannot(why.into()).into());
    }
    Ok(())
}

/// Lists the scripts.
pub struct Scripts;

impl Operation for Scripts {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<ScriptEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<ScriptEntry>> {
        let hand = super::hand(session)?;
        let all = session.read(|view| entries(view, &hand))?.into_iter();
        Ok(all.map(|entry| ScriptEntry { text: String::new(), ..entry }).collect())
    }
}

/// Gives one script in full.
#[derive(Debug, clap::Args)]
pub struct ShowScript {
    /// Its name
    pub name: String,
}

impl Operation for ShowScript {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = ScriptEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<ScriptEntry> {
        let hand = super::hand(session)?;
        session.read(|view| find(view, &hand, &self.name))
    }
}

/// Makes a script, or replaces its text. The jobs that run it then wait for approval.
#[derive(Debug, Default, clap::Args)]
pub struct WriteScript {
    /// Its name, of letters, digits, dots, hyphens and underscores
    pub name: String,
    /// What it runs. A first line of #! names its interpreter, which is else python3 for .py, or sh
    pub text: String,
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    pub description: Option<String>,
    /// Keep what looks like a credential in it, for every device to have
    #[arg(long)]
    pub unmasked: bool,
    /// Whether it must be there already. If not, it must not be.
    #[arg(skip)]
    pub replaces: bool,
}

/// A script that was written.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ScriptWritten {
    /// Its id.
    pub id: EntityId,
    /// Its name.
    pub name: String,
    /// The jobs that now wait for approval.
    pub waiting: Vec<String>,
}

impl Operation for WriteScript {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    const CONSENT: Consent = Consent::ToChangeJobs;
    type Output = ScriptWritten;

    fn run(self, session: &mut Checked<Self>) -> Result<ScriptWritten> {
        let (hand, name) = (super::hand(session)?, self.name.trim().to_lowercase());
        hand.may_unmask(self.unmasked)?;
        session.write(|writer| {
            if !self.unmasked && self.text.len() <= Script::MAX_BYTES {
                refuse_credential(writer, "the script", &self.text, hand.0.agent.is_none())?;
            }
            let old = Script::named(writer, &name)?;
            match &old {
                Some(_) if !self.replaces => return Err(Legacy::Exists("script", name).into()),
                _ if self.replaces => drop(find(writer, &hand, &name)?),
                _ => {}
            }
            old.iter().try_for_each(|old| hand.may_change(&old.maker))?;
            check_settled(writer, &hand, &name)?;
            let description = self.description.or(old.as_ref().map(|old| old.description.clone()));
            Script::write(
                writer,
                &name,
                &self.text,
                description.unwrap_or_default(),
                hand.0.clone(),
            )?;
            let ScriptEntry { id, name, text, mut jobs, .. } = find(writer, &hand, &name)?;
            jobs.retain(|_| old.as_ref().is_none_or(|old| old.text != text));
            Ok(ScriptWritten { id, name, waiting: jobs })
        })
    }
}

/// Deletes a script that no job runs.
#[derive(Debug, clap::Args)]
pub struct RemoveScript {
    /// Its name
    pub name: String,
}

impl Operation for RemoveScript {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    const CONSENT: Consent = Consent::ToChangeJobs;
    type Output = ScriptEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<ScriptEntry> {
        let hand = super::hand(session)?;
        session.write(|writer| {
            let entry = find(writer, &hand, &self.name)?;
            Script::named(writer, &entry.name)?
                .iter()
                .try_for_each(|it| hand.may_change(&it.maker))?;
            check_settled(writer, &hand, &entry.name)?;
            check_unused(writer, &entry.name)?;
            Script::delete(writer, &entry.name)?;
            Ok(entry)
        })
    }
}
