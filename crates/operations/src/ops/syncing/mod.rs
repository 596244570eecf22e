//! Trading events with other devices, backends and vaults.
//!
//! A whole [`Sync`](super::Sync) also completes joins and looks after keys, so it is in `joining`,
//! which builds on this folder.

pub(crate) mod attempts;
mod backends;
pub(super) mod entries;
mod error;
pub(crate) mod sync;
mod sync_status;
mod vault_transfer;
pub(crate) mod vaults;

pub use backends::*;
pub use error::*;
pub use sync::*;
pub use sync_status::*;
pub use vault_transfer::*;
pub use vaults::*;
