//! The checks of where seeds, vaults and envelopes go.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::mpsc,
    time::Duration,
};

use meshnode_error::Result;
use meshnode_mesh::{Backend, Use};
use meshnode_proto::{Time, sync::Direction};
use meshnode_session::Session;
use notify::{RecursiveMode, Watcher};

use super::{Checkup, Findings, with_hint};
use crate::ops::{Mailbox, PushVault, SyncBackend, VaultStatus};

/// How long a watcher may take to report a change.
const WATCHER_TIMEOUT: Duration = Duration::from_secs(10);

fn sync_backends(session: &mut Session) -> Result<Vec<Backend>> {
    session.read(|view| Ok(Backend::all(view, Use::Sync)?))
}

/// Checks that each sync backend works, and writes this device's damaged seeds there again.
pub(super) fn backends(checkup: &mut Checkup, found: &mut Findings) -> Result<()> {
    for backend in sync_backends(checkup.session)? {
        check_backend(checkup, &backend, found)?;
    }
    Ok(())
}

fn check_backend(checkup: &mut Checkup, backend: &Backend, found: &mut Findings) -> Result<()> {
    let has_daemon_failed = checkup.daemon_problems.remove(&backend.to_string()).is_some();
    if let Err(error) = backend.check() {
        found.broken.push(with_hint(&error.into()));
        return Ok(());
    }
    // The daemon reads only one seed in each pass, which the time picks.
    let only = checkup.is_routine.then_some(checkup.now.0.unsigned_abs() as usize);
    let rotten = backend.mark_rotten_seeds(checkup.session.store()?, only)?;
    if rotten > 0 || has_daemon_failed || !checkup.is_routine {
        let synced = checkup.session.call(SyncBackend(backend.clone(), Direction::Both))?;
        for error in &synced.failures {
            found.broken.push(format!("{backend}: {}", with_hint(error)));
        }
        for seed in &synced.repaired {
            found.fixed.push(format!("{} was damaged, and is written again", seed.file.display()));
        }
    }
    let home = checkup.session.home.clone();
    let backlog = checkup.session.read(|view| Ok(backend.backlog(view, &home)?))?;
    if let Some(trouble) = backlog.troubles.first() {
        found.broken.push(format!(
            "{} cannot be used: {}; run `meshnode doctor` on the device that wrote it, or delete it",
            trouble.file.display(),
            trouble.problem
        ));
    }
    Ok(())
}

/// Checks that the folders where envelopes arrive can be read, if this device takes messages.
pub(super) fn inbox(checkup: &mut Checkup, found: &mut Findings) -> Result<()> {
    let (_, failures) = Mailbox::of(checkup.session)?.files();
    if checkup.session.config.consciousness {
        for why in failures {
            found.broken.push(format!("{why}; make or mount that folder, or choose another"));
        }
    }
    Ok(())
}

/// Checks that the folders which the daemon watches can be watched.
pub(super) fn watcher(checkup: &mut Checkup, found: &mut Findings) -> Result<()> {
    let mut folders = Vec::new();
    for backend in sync_backends(checkup.session)? {
        if matches!(backend, Backend::Folder { .. }) && backend.check().is_ok() {
            folders.push(backend.directory(&checkup.session.home));
        }
    }
    let mailbox = Mailbox::of(checkup.session)?;
    folders.extend(mailbox.folders().filter(|folder| folder.is_dir()).map(Into::into));
    if folders.is_empty() {
        return Ok(());
    }
    let probe = tempfile::NamedTempFile::new_in(checkup.session.home.path())?;
    if let Err(why) = try_watching(probe.path(), &folders) {
        found.broken.push(format!(
            "folders cannot be watched, so news waits for the next rescan: {why}; \
             on Linux, raise fs.inotify.max_user_instances and max_user_watches"
        ));
    }
    Ok(())
}

/// Sees that a change to the file `probe` is noticed, and then watches `folders` as the daemon does.
fn try_watching(probe: &Path, folders: &[PathBuf]) -> notify::Result<()> {
    let (sender, changes) = mpsc::channel();
    let mut watcher = notify::recommended_watcher(sender)?;
    watcher.watch(probe, RecursiveMode::NonRecursive)?;
    fs::write(probe, "probe")?;
    let Ok(change) = changes.recv_timeout(WATCHER_TIMEOUT) else {
        return Err(notify::Error::generic("a change was not reported"));
    };
    change?;
    folders.iter().try_for_each(|folder| watcher.watch(folder, RecursiveMode::Recursive))
}

/// Pushes the vaults that have missed two of their turns.
pub(super) fn vaults(checkup: &mut Checkup, found: &mut Findings) -> Result<()> {
    let daemon_problem = checkup.daemon_problems.remove("vaults");
    let limit = checkup.now.plus(-2 * checkup.session.config.vault_every.as_millis() as i64);
    let stale = stale_vaults(checkup.session, limit)?;
    if stale.is_empty() {
        return Ok(());
    }
    let failure = if checkup.is_routine {
        // The daemon is pushing them already.
        daemon_problem
    } else {
        let pushed = checkup.session.call(PushVault { only_if_due: true })?;
        pushed.failures.first().map(with_hint)
    };
    let why = failure.as_deref().unwrap_or("run `meshnode sync vault push`");
    let still_stale = stale_vaults(checkup.session, limit)?;
    for place in stale {
        if still_stale.contains(&place) {
            found.broken.push(format!("the vault in {place} is stale: {why}"));
        } else {
            found.fixed.push(format!("the vault in {place} was stale, and a new one is there"));
        }
    }
    Ok(())
}

/// The places whose last vault lacks some events, and was pushed before `limit` or never.
fn stale_vaults(session: &mut Session, limit: Time) -> Result<Vec<String>> {
    let mut places = session.call(VaultStatus)?;
    places.retain(|place| {
        place.events_since > 0 && place.last_pushed.is_none_or(|time| time < limit)
    });
    Ok(places.into_iter().map(|place| place.location).collect())
}
