//! Bringing in Kognisant's jobs, and crontabs.

use std::path::Path;

use meshnode_error::Result;
use meshnode_jobs::import::{self, CredentialTest, Found, Imported};
use meshnode_memory::import::{Options, Place, Report, Skipped};
use meshnode_session::{AccessError, Session, dry_run::write_unless};

use super::{
    JobInputError, credentials::holds_credential, terms::task_command_here, timing::own_zone,
};

/// Imports `bytes`, which are from `file`, if they are jobs.
pub(crate) fn import_jobs(
    session: &mut Session,
    bytes: &[u8],
    file: Option<&Path>,
    options: Options,
) -> Result<Option<Report>> {
    let zone = own_zone().unwrap_or_default();
    let now = session.ambient.now();
    let here = import::Here { zone: &zone, now, working_on: task_command_here };
    let Some(Found { bundle, skipped, not_carried }) = import::read(bytes, file, &here) else {
        return Ok(None);
    };
    if let Some(context) = &session.caller().context {
        return Err(AccessError::NotForContext("an import of jobs", context.clone()).into());
    }
    if options.one_stack {
        return Err(JobInputError::ImportIntoStack.into());
    }

    let credential_test: Option<CredentialTest> = (!options.unmasked).then_some(holds_credential);
    let mut imported = Imported::default();
    write_unless(options.dry_run, session, "job import", |writer| {
        imported = import::write(writer, bundle, credential_test)?;
        Ok(())
    })?;

    let mut report = Report { not_carried, ..Report::default() };
    report.unchanged = imported.unchanged;
    report.also.insert("job", imported.jobs);
    for (what, count) in [("script", imported.scripts), ("secret", imported.secrets)] {
        if count > 0 {
            report.also.insert(what, count);
        }
    }
    report.skipped = skipped.into_iter().chain(imported.skipped).map(as_reported).collect();
    report.skipped.sort_by(|a, b| a.place.cmp(&b.place));
    Ok(Some(report))
}

fn as_reported(skipped: import::Skipped) -> Skipped {
    let place = match skipped.place {
        import::Place::Line(line) => Place::Line(line),
        import::Place::Named(name) => Place::Record(name),
    };
    Skipped { place, reason: skipped.reason }
}
