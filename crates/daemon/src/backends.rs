//! The parts that keep each backend in sync, and that push vaults.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use meshnode_error::Result;
use meshnode_mesh::Backend;
use meshnode_operations::ops::{PushVault, SyncBackend};
use meshnode_proto::sync::Direction;
use notify::{EventKind, RecursiveMode, Watcher};
use tokio::{
    sync::Notify,
    task::{AbortHandle, JoinSet},
    time::{Instant, sleep_until},
};

use super::shared::{Shared, Worker};

/// Changes come in bursts, so work waits this long for the rest of one.
const SETTLING: Duration = Duration::from_millis(100);
/// The least time between pushes. What is written meanwhile goes into one seed.
const FOLDER_BATCH: Duration = Duration::from_secs(2);
const GIT_BATCH: Duration = Duration::from_secs(15);

/// Runs one part for each backend that the home has, as that list changes.
pub(super) async fn run(shared: Arc<Shared>) -> Result<()> {
    let (mut sight, mut parts) = (shared.sight.subscribe(), JoinSet::new());
    let mut running: BTreeMap<Backend, AbortHandle> = BTreeMap::new();
    loop {
        let wanted = sight.borrow_and_update().backends.clone();
        for (backend, part) in running.extract_if(.., |backend, _| !wanted.contains(backend)) {
            part.abort();
            shared.retired(&backend.to_string());
        }
        for backend in wanted {
            running.entry(backend.clone()).or_insert_with(|| {
                parts.spawn(shared.clone().supervise(backend.to_string(), move |shared| {
                    keep_in_sync(shared, backend.clone())
                }))
            });
        }
        tokio::select! {
            _ = sight.changed() => {}
            Some(_) = parts.join_next() => {}
            () = shared.stopped() => break,
        }
    }
    while parts.join_next().await.is_some() {}
    Ok(())
}

/// Rings `bell` when another device's files in a folder change.
fn watch(backend: &Backend, bell: Arc<Notify>) -> notify::Result<Option<impl Watcher + use<>>> {
    let Backend::Folder { path, .. } = backend else { return Ok(None) };
    let is_finished = |path: &std::path::PathBuf| path.extension().is_none_or(|end| end != "tmp");
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        // Reading a file is an event too, and would have each pull set off the next.
        let is_news = |event: notify::Event| {
            !matches!(event.kind, EventKind::Access(_))
                && (event.need_rescan() || event.paths.iter().any(is_finished))
        };
        if event.map_or(true, is_news) {
            bell.notify_one();
        }
    })?;
    watcher.watch(path, RecursiveMode::Recursive)?;
    Ok(Some(watcher))
}

async fn sync(
    shared: &Shared,
    worker: &Worker,
    backend: &Backend,
    direction: Direction,
) -> Result<()> {
    let operation = SyncBackend(backend.clone(), direction);
    let mut synced = worker.run(|session| session.call(operation)).await?;
    for trouble in synced.skipped.iter().chain(&synced.repaired) {
        shared.say(&format!("{}: {}", trouble.file.display(), trouble.problem));
    }
    synced.failures.pop().map_or(Ok(()), Err)
}

/// Runs until it is time to look at everything afresh, which a watcher may need too: it does not
/// survive its disk being mounted again.
async fn keep_in_sync(shared: Arc<Shared>, backend: Backend) -> Result<()> {
    let (worker, bell, mut sight) =
        (shared.worker(), Arc::new(Notify::new()), shared.sight.subscribe());
    backend.check()?;
    let watcher = watch(&backend, bell.clone());
    if let Err(error) = &watcher {
        shared.say(&format!("{backend} cannot be watched, and is only rescanned: {error}"));
    }
    let mut pushed = sight.borrow_and_update().revision;
    sync(&shared, &worker, &backend, Direction::Both).await?;
    shared.recovered(&backend.to_string());

    let rescan = shared.config.borrow().rescan;
    let batch =
        rescan.min(if let Backend::Git { .. } = backend { GIT_BATCH } else { FOLDER_BATCH });
    let (end, mut may_push) = (Instant::now() + rescan, Instant::now());
    let (mut pull_at, mut push_at) = (None, None);
    loop {
        tokio::select! {
            // After a long sync the end may be due too, and must not cost the last push.
            biased;
            () = shared.stopped() => return sync(&shared, &worker, &backend, Direction::Push).await,
            () = bell.notified(), if pull_at.is_none() => pull_at = Some(Instant::now() + SETTLING),
            _ = sight.changed(), if push_at.is_none() => {
                push_at = (sight.borrow().revision != pushed).then(|| may_push.max(Instant::now() + SETTLING));
            }
            () = sleep_until(pull_at.unwrap_or(end)), if pull_at.is_some() => {
                pull_at = None;
                sync(&shared, &worker, &backend, Direction::Pull).await?;
            }
            () = sleep_until(push_at.unwrap_or(end)), if push_at.is_some() => {
                pushed = sight.borrow_and_update().revision;
                sync(&shared, &worker, &backend, Direction::Both).await?;
                (push_at, may_push) = (None, Instant::now() + batch);
            }
            () = sleep_until(end) => return Ok(()),
        }
    }
}

pub(super) const VAULTS: &str = "vaults";

/// Pushes the vaults that are due, and waits to be run again.
pub(super) async fn push_vaults(shared: Arc<Shared>) -> Result<()> {
    let rescan = shared.config.borrow().rescan;
    tokio::select! {
        () = tokio::time::sleep(rescan) => {}
        () = shared.stopped() => return Ok(()),
    }
    let mut pushed =
        shared.worker().run(|session| session.call(PushVault { only_if_due: true })).await?;
    pushed.pushed.iter().for_each(|place| shared.say(&format!("pushed a vault to {place}")));
    pushed.failures.pop().map_or(Ok(()), Err)?;
    shared.recovered(VAULTS);
    Ok(())
}
