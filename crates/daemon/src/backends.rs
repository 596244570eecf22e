//! The parts that keep each backend in sync, and that push vaults.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use meshnode_error::Result;
use meshnode_mesh::Backend;
use meshnode_operations::ops::{PushVault, SyncBackend};
use meshnode_proto::sync::Direction;
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::{
    sync::Notify,
    task::{AbortHandle, JoinSet},
    time::{Instant, sleep_until},
};
use tracing::{debug, info, warn};

use crate::{shared::Shared, worker::Worker};

/// The name of the part that starts one for each backend. Those are named after their backends.
pub(crate) const NAME: &str = "backends";
/// The name of the part that pushes vaults.
pub(crate) const VAULTS: &str = "vaults";

/// Changes come in bursts, so work waits this long for the rest of one.
const SETTLING: Duration = Duration::from_millis(100);
/// The least time between pushes. What is written meanwhile goes into one seed.
const FOLDER_BATCH: Duration = Duration::from_secs(2);
const GIT_BATCH: Duration = Duration::from_secs(15);

/// Runs one part for each backend that the home has, as that list changes.
pub(crate) async fn run(shared: Arc<Shared>) -> Result<()> {
    let mut home_state = shared.home_state.subscribe();
    let mut tasks = JoinSet::new();
    let mut running: BTreeMap<Backend, AbortHandle> = BTreeMap::new();
    loop {
        let wanted = home_state.borrow_and_update().backends.clone();
        for (backend, task) in running.extract_if(.., |backend, _| !wanted.contains(backend)) {
            task.abort();
            shared.retired(&backend.to_string());
        }
        for backend in wanted {
            running.entry(backend.clone()).or_insert_with(|| {
                let name = backend.to_string();
                let part = move |shared| keep_in_sync(shared, backend.clone());
                shared.spawn_part(&mut tasks, &name, part)
            });
        }
        tokio::select! {
            _ = home_state.changed() => {}
            Some(_) = tasks.join_next() => {}
            () = shared.stopped() => break,
        }
    }
    // Each part makes a last push.
    while tasks.join_next().await.is_some() {}
    Ok(())
}

/// Whether a watcher's `event` may mean that another device has written to the folder.
fn may_be_news(event: &notify::Event) -> bool {
    // Reading a file is an event too, and would have each pull set off the next.
    if matches!(event.kind, EventKind::Access(_)) {
        return false;
    }
    let is_finished = |path: &Path| path.extension().is_none_or(|extension| extension != "tmp");
    event.need_rescan() || event.paths.iter().any(|path| is_finished(path))
}

/// Notifies `changed` when files in a folder change, for as long as the watcher is kept. Other
/// backends cannot be watched.
fn watch(backend: &Backend, changed: Arc<Notify>) -> notify::Result<Option<RecommendedWatcher>> {
    let Backend::Folder { path, .. } = backend else { return Ok(None) };
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        // After an error, something may have been missed.
        if event.is_err() || event.is_ok_and(|event| may_be_news(&event)) {
            changed.notify_one();
        }
    })?;
    watcher.watch(path, RecursiveMode::Recursive)?;
    Ok(Some(watcher))
}

async fn sync(worker: &Worker, backend: &Backend, direction: Direction) -> Result<()> {
    let operation = SyncBackend(backend.clone(), direction);
    let mut synced = worker.run(|session| session.call(operation)).await?;
    for trouble in synced.skipped.iter().chain(&synced.repaired) {
        warn!("{}: {}", trouble.file.display(), trouble.problem);
    }
    if let Some(failure) = synced.failures.pop() {
        return Err(failure);
    }
    debug!(received = synced.received, sent = synced.sent, "synced with {backend}:");
    Ok(())
}

/// Pulls when the backend changes, and pushes when the home does. It returns at each rescan, to be
/// started afresh: a watcher does not survive its disk being mounted again.
async fn keep_in_sync(shared: Arc<Shared>, backend: Backend) -> Result<()> {
    let worker = Worker::new(&shared);
    let files_changed = Arc::new(Notify::new());
    let mut home_state = shared.home_state.subscribe();
    backend.check()?;
    let watcher = watch(&backend, files_changed.clone());
    if let Err(error) = &watcher {
        warn!("{backend} cannot be watched, and is only rescanned: {error}");
    }
    let mut pushed_revision = home_state.borrow_and_update().revision;
    sync(&worker, &backend, Direction::Both).await?;
    shared.recovered(&backend.to_string());

    let rescan = shared.config.borrow().rescan;
    let batch = if matches!(backend, Backend::Git { .. }) { GIT_BATCH } else { FOLDER_BATCH };
    let rescan_at = Instant::now() + rescan;
    let mut earliest_push = Instant::now();
    let mut pull_at = None;
    let mut push_at = None;
    loop {
        tokio::select! {
            // After a long sync the rescan may be due too, and must not cost the last push.
            biased;
            () = shared.stopped() => return sync(&worker, &backend, Direction::Push).await,
            () = files_changed.notified(), if pull_at.is_none() => {
                pull_at = Some(Instant::now() + SETTLING);
            }
            _ = home_state.changed(), if push_at.is_none() => {
                if home_state.borrow().revision != pushed_revision {
                    push_at = Some(earliest_push.max(Instant::now() + SETTLING));
                }
            }
            () = sleep_until(pull_at.unwrap_or(rescan_at)), if pull_at.is_some() => {
                pull_at = None;
                sync(&worker, &backend, Direction::Pull).await?;
            }
            () = sleep_until(push_at.unwrap_or(rescan_at)), if push_at.is_some() => {
                push_at = None;
                pushed_revision = home_state.borrow_and_update().revision;
                sync(&worker, &backend, Direction::Both).await?;
                earliest_push = Instant::now() + batch.min(rescan);
            }
            () = sleep_until(rescan_at) => return Ok(()),
        }
    }
}

/// Waits for the next rescan, and pushes the vaults that are due. It then returns, to be run again.
pub(crate) async fn push_vaults(shared: Arc<Shared>) -> Result<()> {
    let rescan = shared.config.borrow().rescan;
    tokio::select! {
        () = tokio::time::sleep(rescan) => {}
        () = shared.stopped() => return Ok(()),
    }
    let operation = PushVault { only_if_due: true };
    let mut vaults = Worker::new(&shared).run(|session| session.call(operation)).await?;
    for place in &vaults.pushed {
        info!("pushed a vault to {place}");
    }
    if let Some(failure) = vaults.failures.pop() {
        return Err(failure);
    }
    shared.recovered(VAULTS);
    Ok(())
}
