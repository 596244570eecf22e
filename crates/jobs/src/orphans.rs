//! Cleaning up after runs whose owning process died.
//!
//! A run's processes are found by a variable in their environment, and never by a process number,
//! which the system may have given out again.

use meshnode_platform::process::end_marked_groups;
use meshnode_store::Store;

use crate::{Ending, Error, Outcome, Result, Ticket, launch::RUN_VARIABLE};

/// Ends the processes of every open run that has no owner, and closes the run. Returns how many
/// such runs there were.
pub fn recover(store: &mut Store) -> Result<usize> {
    let mut unowned = store.read(Ticket::all)?;
    if !unowned.is_empty() {
        let attended = store.home().attended();
        unowned.retain(|ticket| !attended.contains(&ticket.run));
    }
    if unowned.is_empty() {
        return Ok(0);
    }

    // A copied home has the original's tickets, but those runs are not its own to end.
    let birthmark = store.home().birthmark()?;
    let (orphans, copied): (Vec<_>, Vec<_>) =
        unowned.into_iter().partition(|ticket| ticket.home == birthmark);

    let marks = orphans
        .iter()
        .map(|ticket| format!("{RUN_VARIABLE}={}", ticket.run).into_bytes())
        .collect();
    end_marked_groups(&marks);

    let ending = Ending::because(Outcome::Interrupted, "the process that ran it died");
    store.write("jobs", |writer| {
        for ticket in &copied {
            ticket.discard(writer)?;
        }
        for ticket in &orphans {
            ticket.close(writer, ending.clone())?;
        }
        Ok::<_, Error>(())
    })?;
    Ok(orphans.len())
}
