//! The operations. Each input's doc comments are also its help text, and its JSON schema's.

mod access;
mod answering;
mod doctor;
mod events;
mod from_text;
mod household;
mod identity;
mod jobs;
mod memory;
mod messaging;
mod syncing;
mod working;
mod world;

pub use access::*;
pub use answering::*;
pub use doctor::{AlarmEntry, Check, Doctor, Examined, Health, Rounds};
pub use events::*;
pub use household::*;
pub use identity::*;
pub use jobs::*;
pub use memory::*;
pub use meshnode_consciousness::copies::Related;
pub use messaging::*;
pub use syncing::*;
pub use working::{Bounds, DraftPlan, Drafted, RunStatus, RunTask, Runs, ShowRun, WorkEntry};
pub use world::*;

/// Every folder's entries, in the order in which a model is shown them.
#[expect(unused_qualifications, reason = "every folder has a module of that name")]
pub(crate) fn entries() -> Vec<crate::entry::Entry> {
    [
        memory::entries::all(),
        household::entries::all(),
        syncing::entries::all(),
        events::entries::all(),
        identity::entries::all(),
        jobs::entries::all(),
        answering::entries::all(),
        messaging::entries::all(),
        world::entries::all(),
        working::entries::all(),
        access::entries::all(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
