//! The checks of the home's files, its settings and its disk.

use std::{
    fs,
    path::{Path, PathBuf},
};

use meshnode_consciousness::message::envelope::SUFFIX;
use meshnode_error::{Result, UnknownName};
use meshnode_jobs::{logs, scripts_folder};
use meshnode_platform::file;
use meshnode_proto::{
    EntityId, Time,
    fold::Condition,
    millis::{DAY, SECOND},
};
use meshnode_session::{Caller, Config, names::NameError, scope::ScopeRequest};
use meshnode_store::{Error as StoreError, Home, View};

use super::{Checkup, Findings, with_hint};
use crate::ops::syncing::sync::let_go_of_erased;

const MEGABYTE: u64 = 1 << 20;
/// The least free space, besides that for a copy of the database, which an erase makes.
const SPARE_BYTES: u64 = 100 * MEGABYTE;
/// The starts of the names of the home's files that only their owner may read.
const SECRET_FILES: [&str; 2] = ["device.key", "log.db"];
/// The bits of a mode that give access to anyone but the owner.
const GROUP_AND_OTHERS: u32 = 0o077;
/// How long a temporary file in the home is kept.
const DRAFTS_LAST: i64 = DAY;
/// How long an envelope waits in the home's outbox for somebody to take it.
const ENVELOPES_LAST: i64 = 30 * DAY;

/// The paths in `folder`. One that cannot be read has none.
fn paths_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Makes the home, its folders and its secret files private to their owner.
pub(super) fn directories(checkup: &mut Checkup, found: &mut Findings) -> Result<()> {
    let home = &checkup.session.home;
    let folders = [scripts_folder(home), logs::folder(home)];
    for link in folders.iter().filter(|folder| folder.is_symlink()) {
        fs::remove_file(link).map_err(StoreError::at(link))?;
        found
            .fixed
            .push(format!("{} was a link out of the home, and is no longer", link.display()));
    }
    // The home comes first, since its files cannot be listed until it can be read.
    make_private(home.path(), file::PRIVATE_FOLDER, found)?;
    for folder in &folders {
        make_private(folder, file::PRIVATE_FOLDER, found)?;
    }
    for path in paths_in(home.path()) {
        if SECRET_FILES.iter().any(|start| file_name(&path).starts_with(start)) {
            make_private(&path, file::PRIVATE_FILE, found)?;
        }
    }
    Ok(())
}

/// Gives `path` the `wanted` mode, if others have access to it or its owner lacks some.
fn make_private(path: &Path, wanted: u32, found: &mut Findings) -> Result<()> {
    let Ok(metadata) = fs::metadata(path) else { return Ok(()) };
    let mode = file::mode(&metadata);
    if mode & GROUP_AND_OTHERS != 0 || mode & wanted != wanted {
        file::set_mode(path, wanted).map_err(StoreError::at(path))?;
        let path = path.display();
        found.fixed.push(format!("{path} had the mode {mode:o}, and now has {wanted:o}"));
    }
    Ok(())
}

/// Checks that `config.toml` can be read, and that the agent, stacks and context in it exist.
pub(super) fn config(checkup: &mut Checkup, found: &mut Findings) -> Result<()> {
    let config = Config::load(&checkup.session.home)?;
    let request = ScopeRequest::of(&Caller::owner("doctor", &config));
    let Err(error) = checkup.session.read(|view| request.scope(view)) else { return Ok(()) };
    // Any other failure is the store's, which the check of the log reports.
    if error.find::<UnknownName>().is_some() || matches!(error.find(), Some(NameError::BadName)) {
        found.broken.push(format!("config.toml: {}", with_hint(&error)));
    }
    Ok(())
}

/// Checks that the home's disk has room.
pub(super) fn disk(checkup: &mut Checkup, found: &mut Findings) -> Result<()> {
    let home = &checkup.session.home;
    let free = file::free_bytes(home.path())?;
    let needed = fs::metadata(home.database())?.len() + SPARE_BYTES;
    if free < needed {
        let path = home.path().display();
        let megabytes = (needed / MEGABYTE).next_multiple_of(100);
        found.broken.push(format!(
            "the disk of {path} has under {megabytes} MB free; make room before a write fails"
        ));
    }
    Ok(())
}

/// Deletes leftover files. Each is only a copy, or belongs to something that was erased.
pub(super) fn housekeeping(checkup: &mut Checkup, found: &mut Findings) -> Result<()> {
    let_go_of_erased(checkup.session)?;
    let home = checkup.session.home.clone();
    let mut leftovers = scripts_of_ended_runs(&home);
    leftovers.extend(old_drafts_and_envelopes(&home, checkup.now));
    leftovers.extend(checkup.session.read(|view| logs_of_erased_jobs(view, &home))?);
    for path in &leftovers {
        fs::remove_file(path).map_err(StoreError::at(path))?;
    }
    let count = leftovers.len() + usize::from(home.drop_stale_draft()?);
    if count > 0 {
        found.fixed.push(format!("pruned leftover copies and erased jobs' logs ({count})"));
    }
    Ok(())
}

/// The id of the run or the job that a file is named after.
fn id_in_name(path: &Path) -> Option<EntityId> {
    file_name(path).split('.').next()?.parse().ok()
}

/// The copies of scripts that no run is using. Their text is in the log.
fn scripts_of_ended_runs(home: &Home) -> Vec<PathBuf> {
    // The files are listed first, so that a run which starts meanwhile keeps its script.
    let mut scripts: Vec<_> = paths_in(&scripts_folder(home)).collect();
    let running = home.attended();
    scripts.retain(|script| id_in_name(script).is_some_and(|run| !running.contains(&run)));
    scripts
}

/// The drafts that were never put in place, and the envelopes that nobody has taken from the outbox.
fn old_drafts_and_envelopes(home: &Home, now: Time) -> Vec<PathBuf> {
    let is_older = |path: &Path, age: i64| {
        let limit = now.0 / SECOND - age / SECOND;
        fs::symlink_metadata(path)
            .is_ok_and(|metadata| metadata.is_file() && file::modified(&metadata).seconds < limit)
    };
    let mut old: Vec<_> = paths_in(home.path())
        .filter(|path| file_name(path).starts_with(".tmp") && is_older(path, DRAFTS_LAST))
        .collect();
    let outbox = home.path().join("outbox");
    // A link leads to a folder that is not the home's to prune.
    if !outbox.is_symlink() {
        let envelopes = paths_in(&outbox).filter(|path| file_name(path).ends_with(SUFFIX));
        old.extend(envelopes.filter(|path| is_older(path, ENVELOPES_LAST)));
    }
    old
}

fn logs_of_erased_jobs(view: &View, home: &Home) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for path in paths_in(&logs::folder(home)) {
        let Some(id) = id_in_name(&path) else { continue };
        if view.entity(id)?.is_some_and(|job| job.fold.condition == Condition::Erased) {
            paths.push(path);
        }
    }
    Ok(paths)
}
