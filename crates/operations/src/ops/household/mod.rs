//! Making a household, and inviting, removing and restoring its devices.

mod devices;
pub(super) mod entries;
mod init;
mod invite;
mod keys;
mod phrase;
mod quarantine;
mod restore;
mod status;

pub use devices::*;
pub use init::*;
pub use invite::*;
pub use keys::*;
pub use meshnode_store::ForeignPhrase;
pub use phrase::*;
pub use quarantine::*;
pub use restore::*;
pub use status::*;
