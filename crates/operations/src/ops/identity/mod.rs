//! The operations on agents: their keys, DIDs, souls, bonds, vectors and tasks.

mod agents;
mod bond;
mod challenge;
mod contacts;
mod dids;
pub(super) mod entries;
mod fitting;
mod keys;
mod messages;
pub(crate) mod moving;
mod parsers;
mod patterns;
mod pillars;
mod proving;
mod souls;
mod tasks;
mod vector;
pub(crate) mod waking;

pub use agents::*;
pub use bond::*;
pub use challenge::*;
pub use contacts::*;
pub use dids::*;
pub(crate) use keys::rotate_all;
pub use keys::*;
use meshnode_error::Result;
pub use meshnode_identity::{
    directory::{Signatory, SignatoryKind},
    task::Status as TaskStatus,
};
use meshnode_memory::Lens;
use meshnode_session::AccessError;
pub use meshnode_session::board::{TaskEntry, WorkerEntry};
pub use messages::*;
pub use patterns::*;
pub use pillars::*;
pub(crate) use pillars::{Facts, pillars};
pub use proving::*;
pub(crate) use souls::take_off;
pub use souls::*;
pub use tasks::*;
pub use vector::*;

/// Fails in a privacy context, to which `what` cannot be granted.
fn require_no_context(lens: &Lens, what: &'static str) -> Result<()> {
    match &lens.context {
        Some(context) => Err(AccessError::NotForContext(what, context.clone()).into()),
        None => Ok(()),
    }
}
