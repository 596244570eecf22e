//! An agent that calls over HTTP has no process here, so the daemon stands in for one.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use meshnode_session::Caller;
use tokio::time::{Instant, sleep_until};

use super::Site;
use crate::shared::lock;

/// An agent counts as running for this long after its last request.
const LINGER: Duration = Duration::from_secs(5 * 60);

/// Until when each agent counts as running, by the name that its token gives.
#[derive(Default)]
pub(super) struct ActiveAgents(Mutex<BTreeMap<Option<String>, Instant>>);

impl ActiveAgents {
    /// Has `agent` count as running from now. Says whether it did already.
    fn renew(&self, agent: Option<String>) -> bool {
        lock(&self.0).insert(agent, Instant::now() + LINGER).is_some()
    }

    /// Until when `agent` counts as running. Once that has passed, the agent is forgotten.
    fn deadline(&self, agent: &Option<String>) -> Option<Instant> {
        let mut deadlines = lock(&self.0);
        let deadline = *deadlines.get(agent)?;
        if deadline <= Instant::now() {
            deadlines.remove(agent);
            return None;
        }
        Some(deadline)
    }
}

impl Site {
    /// Has the agent of `caller` count as running, until a while after its last request.
    pub(super) async fn attend(self: &Arc<Self>, caller: &Caller) {
        let agent = caller.agent.clone();
        let was_active = self.active_agents.renew(agent.clone());
        if was_active {
            return;
        }
        let presence = self.pool.run(caller.clone(), |session| Ok(session.attend())).await;
        let site = self.clone();
        tokio::spawn(async move {
            while let Some(deadline) = site.active_agents.deadline(&agent) {
                sleep_until(deadline).await;
            }
            drop(presence);
        });
    }
}
