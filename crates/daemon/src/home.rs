//! The part that follows the home, and tells the other parts of every write to it.

use std::{sync::Arc, time::Duration};

use meshnode_error::Result;
use meshnode_operations::ops;
use meshnode_platform::socket::AsyncWakeListener;
use tokio::{sync::Notify, time::Instant};
use tracing::error;

use crate::{
    shared::{HomeState, Shared},
    thread::WriteNotifier,
    worker::Worker,
};

pub(crate) const NAME: &str = "home";
/// The least pause between two looks. Nothing here is urgent, so a burst of writes is looked at once.
const SETTLING: Duration = Duration::from_millis(50);

/// Runs until the daemon stops. It hears of a write whichever process made it.
pub(crate) async fn run(shared: Arc<Shared>, threads: Vec<WriteNotifier>) -> Result<()> {
    let writes = shared.home.listen_for_writes()?;
    // Something may have been written while nobody was listening.
    for notify in &threads {
        notify();
    }
    let writes = writes.into_async()?;
    let written = Notify::new();
    tokio::select! {
        failed = pass_on_writes(&shared, &writes, &threads, &written) => failed,
        failed = keep_state_current(&shared, &written) => failed,
        () = shared.stopped() => Ok(()),
    }
}

async fn pass_on_writes(
    shared: &Shared,
    writes: &AsyncWakeListener,
    threads: &[WriteNotifier],
    written: &Notify,
) -> Result<()> {
    loop {
        writes.woken().await?;
        if let Some(network) = &*shared.network.borrow() {
            network.changed();
        }
        for notify in threads {
            notify();
        }
        written.notify_one();
    }
}

/// Tidies the home and publishes its state, after each write and at each rescan.
async fn keep_state_current(shared: &Arc<Shared>, written: &Notify) -> Result<()> {
    let worker = Worker::new(shared);
    let mut next_pull = Instant::now();
    let mut was_member = true;
    loop {
        let rescan = shared.config.borrow().rescan;
        let may_pull = Instant::now() >= next_pull;
        if may_pull {
            next_pull = Instant::now() + rescan;
        }
        let state = worker
            .run(move |session| {
                ops::tidy(session, may_pull)?;
                session.read(HomeState::of)
            })
            .await?;
        if was_member && !state.is_member {
            error!("this device was removed from its household");
        }
        was_member = state.is_member;
        shared.home_state.send_if_modified(|published| {
            let has_changed = *published != state;
            *published = state;
            has_changed
        });
        shared.recovered(NAME);

        tokio::time::sleep(SETTLING).await;
        let _ = tokio::time::timeout(rescan, written.notified()).await;
    }
}
