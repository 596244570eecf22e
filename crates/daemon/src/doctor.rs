//! The part that has the doctor look over the home now and then.

use std::sync::Arc;

use meshnode_error::Result;
use meshnode_operations::ops::{Health, Rounds};
use tracing::{error, warn};

use crate::{shared::Shared, worker::Worker};

pub(crate) const NAME: &str = "doctor";

pub(crate) async fn run(shared: Arc<Shared>) -> Result<()> {
    let mut rounds = Rounds::default();
    loop {
        let interval = shared.config.borrow().doctor_every;
        tokio::select! {
            () = tokio::time::sleep(interval) => {}
            () = shared.stopped() => return Ok(()),
        }
        let mut problems = shared.problems.borrow().clone();
        problems.remove(NAME);
        // Each pass has a worker of its own, which takes no memory in between.
        let (changed_checks, advanced_rounds) = Worker::new(&shared)
            .run(move |session| {
                let changed_checks = rounds.pass(session, problems)?;
                Ok((changed_checks, rounds))
            })
            .await?;
        rounds = advanced_rounds;
        for check in changed_checks {
            if check.state == Health::Fixed {
                warn!("{NAME}: {} is fixed: {}", check.name, check.detail);
            } else {
                error!("{NAME}: {} is broken: {}", check.name, check.detail);
            }
        }
        shared.recovered(NAME);
    }
}
