//! The part that keeps the memories' vectors up to date, if the home has the embedding model.

use std::{sync::Arc, time::Duration};

use meshnode_error::Result;
use meshnode_operations::control::{self, DaemonError};
use meshnode_session::meaning;
use meshnode_store::Home;
use tokio::time::sleep;

use crate::shared::Shared;

pub(crate) const NAME: &str = "embedding";
/// The pause after a write, so that a burst of writes loads the model once.
const SETTLING: Duration = Duration::from_secs(2);
/// How often the part looks whether its child process has ended.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) async fn run(shared: Arc<Shared>) -> Result<()> {
    tokio::select! {
        failed = embed_after_each_write(&shared) => failed,
        () = shared.stopped() => Ok(()),
    }
}

async fn embed_after_each_write(shared: &Shared) -> Result<()> {
    let mut home_state = shared.home_state.subscribe();
    loop {
        sleep(SETTLING).await;
        home_state.mark_unchanged();
        if meaning::has_model(&shared.home) {
            embed(&shared.home).await?;
            shared.recovered(NAME);
        }
        let _ = home_state.changed().await;
    }
}

/// Has a child process fill in the missing vectors, and waits for it.
async fn embed(home: &Home) -> Result<()> {
    let mut child = control::start_embedding(home)?;
    loop {
        match child.try_wait()? {
            None => sleep(POLL_INTERVAL).await,
            Some(status) if status.success() => return Ok(()),
            Some(_) => {
                let why = "`meshnode model index` fails, and says why";
                return Err(DaemonError::Failed(why.to_owned()).into());
            }
        }
    }
}
