//! The checks of the log and its projections, and mending both.

use meshnode_error::{Error, Result};
use meshnode_mesh::{Backend, Backup, Use};
use meshnode_proto::Time;
use meshnode_session::{Session, Stage};
use meshnode_store::{Error as StoreError, Position, Problem, Salvage, Store};

use super::{BETWEEN_MENDS, Findings, Visit, told};
use crate::{live, ops::Replay};

/// How many events each of the daemon's passes checks.
const WINDOW: u64 = 512;
const STARTING_OVER: &str = "move the home aside, and use `meshnode join` or `meshnode restore` to get \
    back all that was synced; this device's secrets, approvals and backends must then be set again";

/// How far the daemon has come through the log.
#[derive(Default)]
pub(super) struct Patrol {
    /// It starts anywhere, so that a daemon that is often restarted sees every part too.
    after: Option<Position>,
    /// What could not be mended, and when that was tried.
    failed: Option<(Time, String)>,
}

/// A handle that has met a bad page reads nothing more.
fn fresh(session: &mut Session) -> Result<&mut Store> {
    session.close_store();
    session.store()
}

fn verify(session: &mut Session) -> Result<Option<Problem>> {
    fresh(session)?;
    let (store, mut progress) = session.store_reporting(Stage::Verifying)?;
    Ok(store.verify(&mut progress)?.problem)
}

/// Has `salvage` take what the backends, the other devices and the vaults hold, until it is whole.
fn fetch(session: &mut Session, salvage: &mut Salvage) -> Result<()> {
    let home = session.home.clone();
    let (folders, shelves) = fresh(session)?.read(|view| {
        Ok::<_, Error>((Backend::all(view, Use::Sync)?, Backend::all(view, Use::Vaults)?))
    })?;
    for backend in folders.iter().chain(&shelves) {
        if salvage.is_whole(&mut |_, _| {})? {
            return Ok(());
        }
        let directory = backend.directory(&home);
        // One source that fails leaves the others.
        let _ = backend.read(&home, |_| {
            Backup::at(&directory)?.merge(&mut salvage.draft, None, &mut |_, _| {})
        });
    }
    if !salvage.is_whole(&mut |_, _| {})? {
        let _ = live::fetch_into(session, &mut salvage.draft);
    }
    Ok(())
}

/// Builds the database anew, and says whether every event was found.
fn mend(session: &mut Session) -> Result<bool> {
    let home = session.home.clone();
    let mut salvage = {
        fresh(session)?;
        let (store, mut progress) = session.store_reporting(Stage::Replaying)?;
        store.salvage(&mut progress)?
    };
    fetch(session, &mut salvage)?;
    session.close_store();
    salvage.finish(|writer| {
        Backend::all(writer, Use::Sync)?
            .iter()
            .try_for_each(|it| Ok(it.forget_files(writer, &home)?))
    })
}

fn heal(session: &mut Session, [log, projections]: &mut [Findings; 2]) -> Result<()> {
    let mut problem = verify(session)?;
    if let Some(Problem::Projection(what)) = problem {
        session.call(Replay::default())?;
        projections.fixed.push(format!("the {what} did not follow from the log, and were rebuilt"));
        problem = verify(session)?;
    }
    let Some(problem) = problem else { return Ok(()) };
    if !mend(session)? {
        log.broken.push(format!(
            "{problem}, and no backend, vault or device in reach has what was lost; \
             start the daemon on another device, and run `meshnode doctor` again. Failing that, {STARTING_OVER}"
        ));
    } else if let Some(problem) = verify(session)? {
        log.broken.push(format!("{problem}, though the database was built anew"));
    } else {
        log.fixed.push(format!("{problem}; it was built anew, with every event"));
    }
    Ok(())
}

impl Patrol {
    /// Whether the next part of the log is sound.
    fn step(&mut self, session: &mut Session) -> Result<bool> {
        let store = session.store()?;
        let count = store.read(|view| Ok::<_, Error>(view.event_count()))?;
        let anywhere = || store.ambient.now().0.unsigned_abs() % count.max(1) / WINDOW * WINDOW;
        let after = Some(self.after.unwrap_or_else(anywhere)).filter(|&it| it < count).unwrap_or(0);
        self.after = Some(after + WINDOW);
        Ok(store.is_sound(after, after + WINDOW)?)
    }
}

/// Checks all of the log, or the next part of a `patrol`. Says whether it is sound now.
pub(super) fn examine(visit: &mut Visit, mut patrol: Option<&mut Patrol>) -> Result<bool> {
    let mut findings = <[Findings; 2]>::default();
    let damage = StoreError::Damaged(String::new()).to_string();
    let is_suspect = visit.problems.values().any(|problem| problem.contains(&damage));
    let is_due = match &mut patrol {
        Some(Patrol { failed: Some((time, why)), .. })
            if visit.now.0.abs_diff(time.0) < BETWEEN_MENDS as u64 =>
        {
            findings[0].broken.push(why.clone());
            false
        }
        Some(patrol) => {
            is_suspect || patrol.failed.is_some() || !patrol.step(visit.session).unwrap_or(false)
        }
        None => true,
    };
    if is_due {
        match heal(visit.session, &mut findings) {
            Err(error)
                if matches!(
                    error.find(),
                    Some(StoreError::Locked | StoreError::WrongPassphrase)
                ) =>
            {
                return Err(error);
            }
            Err(error)
                if matches!(
                    error.find(),
                    Some(StoreError::Damaged(_) | StoreError::Database(_))
                ) =>
            {
                findings[0]
                    .broken
                    .push(format!("{error}, and that part cannot be mended; {STARTING_OVER}"));
            }
            Err(error) => findings[0].broken.push(told(&error)),
            Ok(()) => {}
        }
        if let Some(patrol) = patrol {
            patrol.failed = findings[0].broken.first().map(|why| (visit.now, why.clone()));
        }
        visit.session.close_store();
    }
    let [log, projections] = findings;
    let is_checked = log.broken.is_empty();
    visit.checks.push(log.into_check("log", "every event is genuine, and in its place"));
    visit.checks.extend(is_checked.then(|| {
        projections.into_check("projections", "all state and indexes follow from the log")
    }));
    Ok(is_checked)
}
