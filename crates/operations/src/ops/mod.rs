//! The operations. Each input's doc comments are also its help text, and its JSON schema's.
//!
//! A folder imports only from folders on the lines above its own, so there are no cycles:
//!
//! 1. `access`, `answering`, `events`, `jobs`, `syncing`
//! 2. `doctor`, `messaging`
//! 3. `joining`
//! 4. `identity`
//! 5. `memory`
//! 6. `household`, `world`
//! 7. `working`
//!
//! They all build on the crate's `entry` and `control`, and `api` builds on them. The one link
//! back up is [`HOST`](crate::HOST), and `host.rs` says why it is needed.

mod access;
mod answering;
mod doctor;
mod events;
mod from_text;
mod household;
mod identity;
mod in_directory;
mod jobs;
mod joining;
mod memory;
mod messaging;
mod syncing;
mod working;
mod world;

pub use access::*;
pub use answering::*;
pub use doctor::*;
pub use events::*;
pub use household::*;
pub use identity::*;
pub use jobs::*;
pub use joining::*;
pub use memory::*;
pub use meshnode_consciousness::copies::Related;
pub use messaging::*;
pub use syncing::*;
pub use working::*;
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
        vec![working::goal_runs::entry()],
        working::entries::all(),
        access::entries::all(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
