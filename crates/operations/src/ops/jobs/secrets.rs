//! This device's secrets. Nothing gives one out, but to a job, plugin or channel that names it.

use meshnode_error::{Noun, Result, UnknownName};
use meshnode_jobs::{Job, secrets};
use meshnode_session::{Authority, Checked, Effect, Operation};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const SECRET: Noun = Noun::new("secret").added_by("secret set");

/// One secret.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SecretEntry {
    /// Its name.
    pub name: String,
    /// The jobs of this device that name it.
    #[serde(default)]
    pub jobs: Vec<String>,
}

impl SecretEntry {
    fn of(view: &View, name: String) -> Result<Self> {
        let mut jobs = Vec::new();
        for (_, job) in Job::all(view)? {
            let is_placed_here = job.definition.placement.includes(view.device);
            if is_placed_here && job.definition.secrets.contains(&name) {
                jobs.push(job.name);
            }
        }
        Ok(Self { name, jobs })
    }
}

/// The error for a secret that this device does not have.
fn unknown_secret(view: &View, name: &str) -> Result<UnknownName> {
    Ok(UnknownName { what: SECRET, name: name.to_owned(), known: secrets::names(view)? })
}

/// Lists the secrets' names.
pub struct Secrets;

impl Operation for Secrets {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<SecretEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<SecretEntry>> {
        session.read(|view| {
            secrets::names(view)?.into_iter().map(|name| SecretEntry::of(view, name)).collect()
        })
    }
}

/// Sets a secret.
#[derive(Deserialize, JsonSchema)]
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
            SecretEntry::of(writer, self.name.trim().to_owned())
        })
    }
}

/// Clears a secret from this device.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct RemoveSecret {
    /// Its name
    pub name: String,
}

impl Operation for RemoveSecret {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = SecretEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<SecretEntry> {
        session.write(|writer| {
            if !secrets::remove(writer, &self.name)? {
                return Err(unknown_secret(writer, &self.name)?.into());
            }
            SecretEntry::of(writer, self.name)
        })
    }
}
