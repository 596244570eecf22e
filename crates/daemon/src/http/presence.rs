//! An agent that calls over HTTP has no process here, so the daemon stands in for one.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use meshnode_session::{Caller, Session};
use tokio::time::{Instant, sleep_until};

use super::Site;

/// An agent counts as running for this long after its last request.
const LINGER: Duration = Duration::from_secs(5 * 60);

/// Until when each agent counts as running, by the name that its token gives.
#[derive(Default)]
pub(super) struct Callers(Mutex<BTreeMap<Option<String>, Instant>>);

impl Site {
    fn callers(&self) -> MutexGuard<'_, BTreeMap<Option<String>, Instant>> {
        self.callers.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes a request of `caller`.
    pub(super) async fn attend(self: &Arc<Self>, caller: &Caller) {
        let agent = caller.agent.clone();
        if self.callers().insert(agent.clone(), Instant::now() + LINGER).is_some() {
            return;
        }
        let presence =
            self.pool.run(caller.clone(), |session: &mut Session| Ok(session.attend())).await;
        let site = self.clone();
        tokio::spawn(async move {
            while let Some(until) = site.linger(&agent) {
                sleep_until(until).await;
            }
            drop(presence);
        });
    }

    /// Until when `agent` counts as running. It is dropped once that has passed.
    fn linger(&self, agent: &Option<String>) -> Option<Instant> {
        let mut callers = self.callers();
        callers.retain(|other, until| other != agent || *until > Instant::now());
        callers.get(agent).copied()
    }
}
