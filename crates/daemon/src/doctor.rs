//! The part that has the doctor look over the home now and then.

use std::sync::Arc;

use meshnode_error::Result;
use meshnode_operations::ops::{Health, Rounds};

use super::shared::Shared;

pub(super) const NAME: &str = "doctor";

pub(super) async fn run(shared: Arc<Shared>) -> Result<()> {
    let mut rounds = Rounds::default();
    loop {
        let every = shared.config.borrow().doctor_every;
        tokio::select! {
            () = tokio::time::sleep(every) => {}
            () = shared.stopped() => return Ok(()),
        }
        let mut problems = shared.problems.borrow().clone();
        problems.remove(NAME);
        // Each pass has a handle of its own, which takes no memory in between.
        let worker = shared.worker();
        let news;
        (news, rounds) =
            worker.run(move |session| Ok((rounds.pass(session, problems)?, rounds))).await?;
        for check in news {
            let state = if check.state == Health::Fixed { "fixed" } else { "broken" };
            shared.say(&format!("{NAME}: {} is {state}: {}", check.name, check.detail));
        }
        shared.recovered(NAME);
    }
}
