//! The checks of where seeds, vaults and envelopes go.

use std::{fs, sync::mpsc, time::Duration};

use meshnode_error::Result;
use meshnode_mesh::{Backend, Use};
use meshnode_proto::sync::Direction;
use notify::{RecursiveMode, Watcher};

use super::{Findings, Visit, told};
use crate::ops::{Mailbox, PushVault, SyncBackend, VaultState, VaultStatus};

pub(super) fn backends(visit: &mut Visit, found: &mut Findings) -> Result<()> {
    let home = visit.session.home.clone();
    for backend in visit.session.read(|view| Ok(Backend::all(view, Use::Sync)?))? {
        let problem = visit.problems.remove(&backend.to_string());
        if let Err(error) = backend.check() {
            found.broken.push(told(&error.into()));
            continue;
        }
        let (store, now) = (visit.session.store()?, visit.now);
        let rotten = backend
            .mark_rotten_seeds(store, visit.is_routine.then_some(now.0.unsigned_abs() as usize))?;
        if rotten > 0 || problem.is_some() || !visit.is_routine {
            let synced = visit.session.call(SyncBackend(backend.clone(), Direction::Both))?;
            found
                .broken
                .extend(synced.failures.iter().map(|error| format!("{backend}: {}", told(error))));
            let repaired = synced
                .repaired
                .iter()
                .map(|it| format!("{} was damaged, and is written again", it.file.display()));
            found.fixed.extend(repaired);
        }
        if let Some(first) =
            visit.session.read(|view| Ok(backend.backlog(view, &home)?))?.troubles.first()
        {
            let (file, problem) = (first.file.display(), &first.problem);
            found.broken.push(format!("{file} cannot be used: {problem}; run `meshnode doctor` on the device that wrote it, or delete it"));
        }
    }
    Ok(())
}

pub(super) fn inbox(visit: &mut Visit, found: &mut Findings) -> Result<()> {
    let failures = Mailbox::of(visit.session)?
        .files()
        .1
        .into_iter()
        .filter(|_| visit.session.config.consciousness);
    found
        .broken
        .extend(failures.map(|why| format!("{why}; make or mount that folder, or choose another")));
    Ok(())
}

/// Watches each folder as the daemon does, and sees that a change to a file of its own is noticed.
pub(super) fn watcher(visit: &mut Visit, found: &mut Findings) -> Result<()> {
    let mut folders = visit.session.read(|view| Ok(Backend::all(view, Use::Sync)?))?;
    folders.retain(|it| matches!(it, Backend::Folder { .. }) && it.check().is_ok());
    let mut folders = Vec::from_iter(folders.iter().map(|it| it.directory(&visit.session.home)));
    folders.extend(Mailbox::of(visit.session)?.folders().filter(|it| it.is_dir()).map(Into::into));
    if folders.is_empty() {
        return Ok(());
    }
    let (home, (bell, rings)) = (&visit.session.home, mpsc::channel());
    let probe = tempfile::NamedTempFile::new_in(home.path())?;
    let watch = || {
        let mut watcher = notify::recommended_watcher(bell)?;
        watcher.watch(probe.path(), RecursiveMode::NonRecursive)?;
        fs::write(probe.path(), "probe")?;
        rings
            .recv_timeout(Duration::from_secs(10))
            .map_err(|_| notify::Error::generic("a change was not reported"))??;
        folders.iter().try_for_each(|it| watcher.watch(it, RecursiveMode::Recursive))
    };
    if let Err(why) = watch() {
        found.broken.push(format!(
            "folders cannot be watched, so news waits for the next rescan: {why}; \
             on Linux, raise fs.inotify.max_user_instances and max_user_watches"
        ));
    }
    Ok(())
}

pub(super) fn vaults(visit: &mut Visit, found: &mut Findings) -> Result<()> {
    let problem = visit.problems.remove("vaults");
    let limit = visit.now.plus(-2 * visit.session.config.vault_every.as_millis() as i64);
    let stale = |session: &mut meshnode_session::Session| {
        let is_stale =
            |it: &VaultState| it.events_since > 0 && it.last_pushed.is_none_or(|time| time < limit);
        let all = session.call(VaultStatus)?.into_iter();
        Ok::<_, meshnode_error::Error>(Vec::from_iter(all.filter(is_stale).map(|it| it.location)))
    };
    let before = stale(visit.session)?;
    if before.is_empty() {
        return Ok(());
    }
    // The daemon is pushing them already.
    let why = match visit.is_routine {
        true => problem,
        false => visit.session.call(PushVault { only_if_due: true })?.failures.first().map(told),
    };
    let (still, why) =
        (stale(visit.session)?, why.unwrap_or_else(|| "run `meshnode sync vault push`".to_owned()));
    for place in before {
        match still.contains(&place) {
            true => found.broken.push(format!("the vault in {place} is stale: {why}")),
            false => {
                found.fixed.push(format!("the vault in {place} was stale, and a new one is there"))
            }
        }
    }
    Ok(())
}
