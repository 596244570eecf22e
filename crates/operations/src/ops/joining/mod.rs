//! Joining a household, and the whole [`Sync`] that completes a join and keeps a device in step.

mod join;
mod join_error;
mod older_builds;
mod rehome;
mod sync;

pub use join::*;
pub use join_error::*;
pub(crate) use sync::sync_everything;
pub use sync::*;
