//! How a part that is an async task works on the home, which blocks.

use std::sync::{Arc, Mutex};

use meshnode_error::Result;
use meshnode_operations::control::DaemonError;
use meshnode_session::Session;

use crate::shared::{Shared, lock};

/// One part's own session.
pub(crate) struct Worker {
    session: Arc<Mutex<Session>>,
    shared: Arc<Shared>,
}

impl Worker {
    pub fn new(shared: &Arc<Shared>) -> Self {
        let session = shared.template().sibling();
        Self { session: Arc::new(Mutex::new(session)), shared: shared.clone() }
    }

    /// Runs `work` on another thread, under the present settings.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let session = self.session.clone();
        let shared = self.shared.clone();
        let blocking = tokio::task::spawn_blocking(move || {
            let mut session = lock(&session);
            let output = shared.under_settings(&mut session, work);
            if let Some(store) = session.store_if_open() {
                store.release_memory();
            }
            output
        });
        blocking.await.map_err(|panic| DaemonError::Failed(panic.to_string()))?
    }
}
