//! The checks of the log and its projections, and mending both.

use meshnode_error::{Error, Result};
use meshnode_mesh::{Backend, Backup, Use};
use meshnode_proto::{Time, millis::HOUR};
use meshnode_session::{Session, Stage};
use meshnode_store::{Error as StoreError, Position, Problem, Salvage, Store};

use super::{Checkup, Findings, with_hint};
use crate::{live, ops::events::replay};

/// The name of the log's check.
pub(super) const NAME: &str = "log";
/// How many events each of the daemon's passes checks.
const WINDOW: u64 = 512;
/// How long the daemon waits before it tries again to mend a log.
const BETWEEN_MENDS: u64 = HOUR as u64;
const STARTING_OVER: &str = "move the home aside, and use `meshnode join` or `meshnode restore` to get \
    back all that was synced; this device's secrets, approvals and backends must then be set again";

/// The daemon's walk through the log, one window of events in each pass.
#[derive(Default)]
pub(super) struct Patrol {
    /// The position that the next window follows, once there has been a first.
    after: Option<Position>,
    /// The last attempt to mend the log, if it failed.
    failed_mend: Option<FailedMend>,
}

struct FailedMend {
    time: Time,
    finding: String,
}

impl Patrol {
    /// Moves on by one window, and returns whether that is sound.
    fn step(&mut self, session: &mut Session) -> Result<bool> {
        let store = session.store()?;
        let count = store.read(|view| Ok::<_, Error>(view.event_count()))?;
        let mut after = self.after.unwrap_or_else(|| {
            // It starts anywhere, so that a daemon that is often restarted sees every part too.
            let anywhere = store.ambient.now().0.unsigned_abs() % count.max(1);
            anywhere / WINDOW * WINDOW
        });
        if after >= count {
            after = 0;
        }
        self.after = Some(after + WINDOW);
        Ok(store.is_sound(after, after + WINDOW)?)
    }

    /// The findings of one pass. It checks the whole log only if there is a sign of damage.
    fn pass(&mut self, checkup: &mut Checkup) -> Result<LogFindings> {
        let mut found = LogFindings::default();
        if let Some(failed) = &self.failed_mend
            && checkup.now.0.abs_diff(failed.time.0) < BETWEEN_MENDS
        {
            found.log.broken.push(failed.finding.clone());
            return Ok(found);
        }
        let is_suspect = has_daemon_met_damage(checkup)
            || self.failed_mend.is_some()
            || !self.step(checkup.session).unwrap_or(false);
        if is_suspect {
            found = check_whole(checkup.session)?;
            let finding = found.log.broken.first().cloned();
            self.failed_mend = finding.map(|finding| FailedMend { time: checkup.now, finding });
        }
        Ok(found)
    }
}

/// Whether a part of the daemon has failed on a damaged database. Its problems are only texts.
fn has_daemon_met_damage(checkup: &Checkup) -> bool {
    let message = StoreError::Damaged(String::new()).to_string();
    checkup.daemon_problems.values().any(|problem| problem.contains(&message))
}

/// The findings of this file's two checks, which one walk through the log makes.
#[derive(Default)]
struct LogFindings {
    log: Findings,
    projections: Findings,
}

/// Checks all of the log, or the next part of a `patrol`. Returns whether the log is sound now.
pub(super) fn check(checkup: &mut Checkup, patrol: Option<&mut Patrol>) -> Result<bool> {
    let LogFindings { log, projections } = match patrol {
        Some(patrol) => patrol.pass(checkup)?,
        None => check_whole(checkup.session)?,
    };
    let is_sound = log.broken.is_empty();
    checkup.checks.push(log.into_check(NAME, "every event is genuine, and in its place"));
    if is_sound {
        let if_well = "all state and indexes follow from the log";
        checkup.checks.push(projections.into_check("projections", if_well));
    }
    Ok(is_sound)
}

/// Verifies and mends the whole log. Every failure is a finding, unless the keys cannot be unlocked.
fn check_whole(session: &mut Session) -> Result<LogFindings> {
    let mut found = LogFindings::default();
    if let Err(error) = verify_and_mend(session, &mut found) {
        let finding = match error.find() {
            Some(StoreError::Locked | StoreError::WrongPassphrase) => return Err(error),
            Some(StoreError::Damaged(_) | StoreError::Database(_)) => {
                format!("{error}, and that part cannot be mended; {STARTING_OVER}")
            }
            _ => with_hint(&error),
        };
        found.log.broken.push(finding);
    }
    session.close_store();
    Ok(found)
}

fn verify_and_mend(session: &mut Session, found: &mut LogFindings) -> Result<()> {
    let mut problem = verify(session)?;
    if let Some(Problem::Projection(what)) = problem {
        replay::rebuild(session)?;
        let finding = format!("the {what} did not follow from the log, and were rebuilt");
        found.projections.fixed.push(finding);
        problem = verify(session)?;
    }
    let Some(problem) = problem else { return Ok(()) };
    if !rebuild_database(session)? {
        found.log.broken.push(format!(
            "{problem}, and no backend, vault or device in reach has what was lost; \
             start the daemon on another device, and run `meshnode doctor` again. Failing that, {STARTING_OVER}"
        ));
    } else if let Some(problem) = verify(session)? {
        found.log.broken.push(format!("{problem}, though the database was built anew"));
    } else {
        found.log.fixed.push(format!("{problem}; it was built anew, with every event"));
    }
    Ok(())
}

/// Opens the store again, since a handle that has met a bad page reads nothing more.
fn reopen(session: &mut Session) -> Result<&mut Store> {
    session.close_store();
    session.store()
}

fn verify(session: &mut Session) -> Result<Option<Problem>> {
    reopen(session)?;
    let (store, mut progress) = session.store_reporting(Stage::Verifying)?;
    Ok(store.verify(&mut progress)?.problem)
}

/// Builds the database anew, and returns whether every event was found.
fn rebuild_database(session: &mut Session) -> Result<bool> {
    let home = session.home.clone();
    let mut salvage = {
        reopen(session)?;
        let (store, mut progress) = session.store_reporting(Stage::Replaying)?;
        store.salvage(&mut progress)?
    };
    fetch_missing(session, &mut salvage)?;
    session.close_store();
    salvage.finish(|writer| {
        for backend in Backend::all(writer, Use::Sync)? {
            backend.forget_files(writer, &home)?;
        }
        Ok(())
    })
}

/// Has `salvage` take what the backends, the vaults and the other devices hold, until it is whole.
fn fetch_missing(session: &mut Session, salvage: &mut Salvage) -> Result<()> {
    let home = session.home.clone();
    let backends = reopen(session)?.read(|view| {
        let mut backends = Backend::all(view, Use::Sync)?;
        backends.extend(Backend::all(view, Use::Vaults)?);
        Ok::<_, Error>(backends)
    })?;
    let no_progress = &mut |_, _| {};
    for backend in backends {
        if salvage.is_whole(no_progress)? {
            return Ok(());
        }
        let directory = backend.directory(&home);
        // One source that fails leaves the others.
        let _ = backend
            .read(&home, |_| Backup::at(&directory)?.merge(&mut salvage.draft, None, no_progress));
    }
    if !salvage.is_whole(no_progress)? {
        let _ = live::fetch_into(session, &mut salvage.draft);
    }
    Ok(())
}
