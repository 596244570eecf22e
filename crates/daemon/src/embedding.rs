//! Keeps the memories' vectors up to date, if the home has the model.

use std::{sync::Arc, time::Duration};

use meshnode_error::Result;
use meshnode_operations::Legacy;
use meshnode_session::meaning;

use super::shared::Shared;

pub(super) const NAME: &str = "embedding";
/// A burst of writes loads the model once.
const PAUSE: Duration = Duration::from_secs(2);

pub(super) async fn run(shared: Arc<Shared>) -> Result<()> {
    let mut sight = shared.sight.subscribe();
    let embed = async {
        loop {
            tokio::time::sleep(PAUSE).await;
            sight.mark_unchanged();
            if meaning::has_model(&shared.home) {
                let mut child = meshnode_operations::control::start_embedding(&shared.home)?;
                let ended = loop {
                    match child.try_wait()? {
                        Some(ended) => break ended,
                        None => tokio::time::sleep(PAUSE / 4).await,
                    }
                };
                if !ended.success() {
                    return Err(Legacy::Daemon(
                        "`meshnode model index` fails, and says why".to_owned(),
                    )
                    .into());
                }
                shared.recovered(NAME);
            }
            let _ = sight.changed().await;
        }
    };
    tokio::select! {
        failed = embed => failed,
        () = shared.stopped() => Ok(()),
    }
}
