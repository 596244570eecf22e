//! The checks of the home's files, its settings and its disk.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use meshnode_consciousness::message::envelope::SUFFIX;
use meshnode_error::{Result, UnknownName};
use meshnode_jobs::{logs, scripts_folder};
use meshnode_proto::{EntityId, fold::Condition};
use meshnode_session::{Config, names::NameError};
use meshnode_store::Error as StoreError;

use super::{Findings, Visit, told};

const DAY_SECONDS: i64 = 24 * 60 * 60;
/// The least free space, besides that for a copy of the database, which an erase makes.
const SPARE_BYTES: u64 = 100 << 20;

fn inside(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub(super) fn directories(visit: &mut Visit, found: &mut Findings) -> Result<()> {
    let home = &visit.session.home;
    let folders = [scripts_folder(home), logs::folder(home)];
    for link in folders.iter().filter(|folder| folder.is_symlink()) {
        fs::remove_file(link).map_err(StoreError::at(link))?;
        found
            .fixed
            .push(format!("{} was a link out of the home, and is no longer", link.display()));
    }
    let is_secret =
        |path: &PathBuf| ["device.key", "log.db"].iter().any(|it| name(path).starts_with(it));
    let folders = [home.path().to_owned()].into_iter().chain(folders).map(|path| (path, 0o700));
    // The home comes first, since its files cannot be listed until it can be read.
    let files =
        [home.path()].into_iter().flat_map(inside).filter(is_secret).map(|path| (path, 0o600));
    for (path, wanted) in folders.chain(files) {
        let Ok(mode) = fs::metadata(&path).map(|it| it.mode() & 0o777) else { continue };
        if mode & 0o077 != 0 || mode & wanted != wanted {
            fs::set_permissions(&path, Permissions::from_mode(wanted))
                .map_err(StoreError::at(&path))?;
            found
                .fixed
                .push(format!("{} had the mode {mode:o}, and now has {wanted:o}", path.display()));
        }
    }
    Ok(())
}

pub(super) fn config(visit: &mut Visit, found: &mut Findings) -> Result<()> {
    let config = Config::load(&visit.session.home)?;
    let request = meshnode_session::scope::ScopeRequest::of(&meshnode_session::Caller::owner(
        "doctor", &config,
    ));
    if let Err(error) = visit.session.read(|view| request.scope(view))
        && (error.find::<UnknownName>().is_some()
            || matches!(error.find(), Some(NameError::BadName)))
    {
        found.broken.push(format!("config.toml: {}", told(&error)));
    }
    Ok(())
}

pub(super) fn disk(visit: &mut Visit, found: &mut Findings) -> Result<()> {
    let home = &visit.session.home;
    let volume = rustix::fs::statvfs(home.path()).map_err(io::Error::from)?;
    let needed = fs::metadata(home.database())?.len() + SPARE_BYTES;
    if volume.f_bavail.saturating_mul(volume.f_frsize) < needed {
        let (path, megabytes) = (home.path().display(), (needed >> 20).next_multiple_of(100));
        found.broken.push(format!(
            "the disk of {path} has under {megabytes} MB free; make room before a write fails"
        ));
    }
    Ok(())
}

/// Deletes only copies: of scripts, whose text is in the log; drafts that were never put in place;
/// envelopes that nobody has taken from the home's outbox; and the output of jobs that were erased.
pub(super) fn housekeeping(visit: &mut Visit, found: &mut Findings) -> Result<()> {
    crate::ops::syncing::sync::let_go_of_erased(visit.session)?;
    let home = visit.session.home.clone();
    let id = |path: &Path| name(path).split('.').next()?.parse::<EntityId>().ok();
    let scripts = Vec::from_iter(inside(&scripts_folder(&home)));
    let attended = home.attended();
    let mut spent = Vec::from_iter(
        scripts.into_iter().filter(|it| id(it).is_some_and(|run| !attended.contains(&run))),
    );
    let is_older = |days: i64| {
        let limit = visit.now.0 / 1000 - days * DAY_SECONDS;
        move |path: &PathBuf| {
            fs::symlink_metadata(path).is_ok_and(|it| it.is_file() && it.mtime() < limit)
        }
    };
    spent.extend(
        inside(home.path()).filter(|path| name(path).starts_with(".tmp")).filter(is_older(1)),
    );
    let outbox = Some(home.path().join("outbox")).filter(|it| !it.is_symlink());
    let envelopes = outbox.iter().flat_map(|it| inside(it)).filter(|it| name(it).ends_with(SUFFIX));
    spent.extend(envelopes.filter(is_older(30)));
    visit.session.read(|view| {
        for file in inside(&logs::folder(&home)) {
            let Some(job) = id(&file) else { continue };
            let is_erased =
                view.entity(job)?.is_some_and(|it| it.fold.condition == Condition::Erased);
            spent.extend(is_erased.then_some(file));
        }
        Ok(())
    })?;
    spent.iter().try_for_each(|file| fs::remove_file(file).map_err(StoreError::at(file)))?;
    let count = spent.len() + usize::from(home.drop_stale_draft()?);
    found.fixed.extend(
        (count > 0).then(|| format!("pruned leftover copies and erased jobs' logs ({count})")),
    );
    Ok(())
}
