//! Bringing in Kognisant's jobs, and crontabs.

use std::path::Path;

use meshnode_error::{Error, Result};
use meshnode_jobs::{
    Error as JobError, Job,
    bundle::Draft,
    import::{self, Found},
    secrets,
};
use meshnode_memory::import::{Options, Place, Report, Skipped};
use meshnode_session::{AccessError, Session};

use super::{
    holds_credential,
    terms::{own_zone, working_on},
};
use crate::{Legacy, ops::memory::transfer::write_unless};

const CREDENTIAL: &str = "it holds what looks like a credential, which every device would get; \
    use `meshnode secret set`, or import with --unmasked";

/// Turns the variables of `job` that hold credentials into secrets.
fn hide_credentials(job: &mut Draft) {
    let is_secret =
        |name: &String, value: &mut String| holds_credential(&format!("{name}={value}"));
    job.secrets.extend(job.definition.environment.extract_if(.., is_secret));
    job.definition.secrets.extend(job.secrets.iter().map(|(name, _)| name.clone()));
}

/// Imports `bytes`, which are from `file`, if they are jobs.
pub(crate) fn import_jobs(
    session: &mut Session,
    bytes: &[u8],
    file: Option<&Path>,
    options: Options,
) -> Result<Option<Report>> {
    let (zone, now) = (own_zone().unwrap_or_default(), session.ambient.now());
    let here = import::Here { zone: &zone, now, working_on: |task| working_on(task, true) };
    let Some(Found { bundle, skipped, not_carried }) = import::read(bytes, file, &here) else {
        return Ok(None);
    };
    if let Some(context) = &session.caller().context {
        return Err(AccessError::NotForContext("an import of jobs", context.clone()).into());
    }
    if options.one_stack {
        let why = "jobs belong to no stack, so nothing was imported; import them with no --stack";
        return Err(Legacy::BadInput(why.to_owned()).into());
    }
    let skip = |(place, reason): (Result<u32, String>, String)| Skipped {
        place: place.map_or_else(Place::Record, Place::Line),
        reason,
    };
    let mut report = Report {
        skipped: skipped.into_iter().map(skip).collect(),
        not_carried,
        also: [("job", 0)].into(),
        ..Report::default()
    };
    let note = |report: &mut Report, what, place, brought| {
        match brought {
            Ok(true) => *report.also.entry(what).or_default() += 1,
            Ok(false) => report.unchanged += 1,
            Err(JobError::Store(error)) => return Err(Error::from(error)),
            Err(why) => report.skipped.push(skip((place, why.to_string()))),
        }
        Ok(())
    };
    let check = |what, text: &str| match !options.unmasked && holds_credential(text) {
        true => Err(JobError::Invalid(what, CREDENTIAL.into())),
        false => Ok(()),
    };
    write_unless(options.dry_run, session, "job import", |writer| {
        let (mut refused, held) = (Vec::new(), secrets::names(writer)?.len());
        for script in bundle.scripts {
            let brought = check("the script", &script.text).and_then(|()| script.bring(writer));
            refused.extend(brought.is_err().then(|| Some(script.name.clone())));
            note(&mut report, "script", Err(script.name), brought)?;
        }
        let mut taken = Vec::from_iter(Job::all(writer)?.into_iter().map(|(_, job)| job.name));
        for mut job in bundle.jobs {
            if !options.unmasked {
                hide_credentials(&mut job);
            }
            let (place, program) = (job.line.ok_or(job.name.clone()), &job.definition.program);
            let brought = match refused.contains(&program.script) {
                true => Err(JobError::Invalid("the job", "its script was skipped".into())),
                false => check("the command", &program.words.join(" ")),
            };
            let brought = brought.and_then(|()| job.bring(writer, &mut taken));
            note(&mut report, "job", place, brought)?;
        }
        let new = secrets::names(writer)?.len() - held;
        report.also.extend((new > 0).then_some(("secret", new as u64)));
        Ok(())
    })?;
    report.skipped.sort_by(|a, b| a.place.cmp(&b.place));
    Ok(Some(report))
}
