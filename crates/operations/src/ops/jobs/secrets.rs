//! This device's secrets. Nothing gives one out, but to a job, plugin or channel that names it.

use std::collections::BTreeMap;

use meshnode_error::{Noun, Result, UnknownName};
use meshnode_jobs::{Job, secrets};
use meshnode_session::{Authority, Checked, Effect, Operation, Session};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::Serialize;

/// One secret.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SecretEntry {
    /// Its name.
    pub name: String,
    /// The jobs of this device that name it.
    pub jobs: Vec<String>,
}

fn entry(view: &View, name: String) -> Result<SecretEntry> {
    let names_it = |job: &Job| {
        job.definition.secrets.contains(&name) && job.definition.placement.includes(view.device)
    };
    let jobs = Job::all(view)?.into_iter().map(|(_, job)| job).filter(names_it);
    Ok(SecretEntry { jobs: jobs.map(|job| job.name).collect(), name })
}

/// The values of the secrets with these `names`, for a plugin or a channel's adapter.
pub fn secrets_of(session: &mut Session, names: &[String]) -> Result<BTreeMap<String, String>> {
    session.read(|view| {
        let secret = |name: &String| match secrets::get(view, name)? {
            Some(value) => Ok((name.clone(), value)),
            None => Err(UnknownName {
                what: Noun::new("secret").added_by("secret set"),
                name: name.clone(),
                known: secrets::names(view)?,
            }
            .into()),
        };
        names.iter().map(secret).collect()
    })
}

/// Lists the secrets' names.
pub struct Secrets;

impl Operation for Secrets {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<SecretEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<SecretEntry>> {
        session
            .read(|view| secrets::names(view)?.into_iter().map(|name| entry(view, name)).collect())
    }
}

/// Sets a secret.
#[derive(clap::Args)]
pub struct SetSecret {
    /// Its name, which is that of the variable that a job gets
    pub name: String,
    /// Its value
    pub value: String,
}

impl Operation for SetSecret {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = SecretEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<SecretEntry> {
        session.write(|writer| {
            secrets::set(writer, self.name.trim(), &self.value)?;
            entry(writer, self.name.trim().to_owned())
        })
    }
}

/// Clears a secret from this device.
#[derive(Debug, clap::Args)]
pub struct RemoveSecret {
    /// Its name
    pub name: String,
}

impl Operation for RemoveSecret {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = SecretEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<SecretEntry> {
        session.write(|writer| match secrets::remove(writer, &self.name)? {
            true => entry(writer, self.name),
            false => Err(UnknownName {
                what: Noun::new("secret").added_by("secret set"),
                name: self.name,
                known: secrets::names(writer)?,
            }
            .into()),
        })
    }
}
