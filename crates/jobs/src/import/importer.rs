//! Writing what a source holds into the household.

use meshnode_store::Writer;

use super::{Place, Skipped};
use crate::{
    Error, Job, Result,
    bundle::{Bundle, Draft},
    secrets,
};

const HOLDS_CREDENTIAL: &str = "it holds what looks like a credential, which every device would get; \
    use `meshnode secret set`, or import with --unmasked";

/// Says whether a text holds what looks like a credential.
pub type CredentialTest = fn(&str) -> bool;

/// What an import has written.
#[derive(Debug, Default)]
pub struct Imported {
    /// How many jobs are new.
    pub jobs: u64,
    /// How many scripts are new.
    pub scripts: u64,
    /// How many secrets are new on this device.
    pub secrets: u64,
    /// How many jobs and scripts had been imported before.
    pub unchanged: u64,
    /// The jobs and scripts that were refused.
    pub skipped: Vec<Skipped>,
}

impl Imported {
    /// Notes how writing the entry at `place` went, and says whether it is new. Only a failure of
    /// the store ends the import.
    fn note(&mut self, place: Place, written: Result<bool>) -> Result<bool> {
        match written {
            Ok(true) => return Ok(true),
            Ok(false) => self.unchanged += 1,
            Err(error @ Error::Store(_)) => return Err(error),
            Err(why) => self.skipped.push(Skipped { place, reason: why.to_string() }),
        }
        Ok(false)
    }
}

/// Writes the scripts and jobs of `bundle`. With `holds_credential`, a variable that holds one
/// becomes a secret, and a script or a command that holds one is skipped.
pub fn write(
    writer: &mut Writer,
    bundle: Bundle,
    holds_credential: Option<CredentialTest>,
) -> Result<Imported> {
    let refuse_credential = |what, text: &str| {
        if holds_credential.is_some_and(|holds_credential| holds_credential(text)) {
            return Error::invalid(what, HOLDS_CREDENTIAL);
        }
        Ok(())
    };
    let mut imported = Imported::default();
    let secrets_before = secrets::names(writer)?.len();

    let mut skipped_scripts = Vec::new();
    for script in bundle.scripts {
        let written =
            refuse_credential("the script", &script.text).and_then(|()| script.bring(writer));
        if written.is_err() {
            skipped_scripts.push(script.name.clone());
        }
        if imported.note(Place::Named(script.name), written)? {
            imported.scripts += 1;
        }
    }

    let mut taken_names = Job::all(writer)?.into_iter().map(|(_, job)| job.name).collect();
    for mut job in bundle.jobs {
        if let Some(holds_credential) = holds_credential {
            turn_credentials_into_secrets(&mut job, holds_credential);
        }
        let place = job.line.map_or_else(|| Place::Named(job.name.clone()), Place::Line);
        let program = &job.definition.program;
        let checked = match &program.script {
            Some(name) if skipped_scripts.contains(name) => {
                Error::invalid("the job", "its script was skipped")
            }
            _ => refuse_credential("the command", &program.words.join(" ")),
        };
        let written = checked.and_then(|()| job.bring(writer, &mut taken_names));
        if imported.note(place, written)? {
            imported.jobs += 1;
        }
    }

    imported.secrets = (secrets::names(writer)?.len() - secrets_before) as u64;
    Ok(imported)
}

fn turn_credentials_into_secrets(job: &mut Draft, holds_credential: CredentialTest) {
    let is_secret =
        |name: &String, value: &mut String| holds_credential(&format!("{name}={value}"));
    job.secrets.extend(job.definition.environment.extract_if(.., is_secret));
    job.definition.secrets.extend(job.secrets.iter().map(|(name, _)| name.clone()));
}
