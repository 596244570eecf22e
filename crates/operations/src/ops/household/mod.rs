//! Making a household, adding, removing and restoring its devices, and keeping them in step.

mod devices;
pub(super) mod entries;
mod init;
mod invite;
mod join;
mod join_error;
mod keys;
mod phrase;
mod quarantine;
mod rehome;
mod restore;
mod status;
mod sync;

pub use devices::{
    Dependant, DeviceEntry, DeviceError, DeviceStanding, Devices, Reach, RecentAction,
    RecentChange, RecentChanges, RemoveDevice, Removed, RenameDevice, UndoOffer,
};
pub use init::{Founded, Init};
pub use invite::{Invite, Invited};
pub use join::{CancelJoin, Join, Joined};
pub use join_error::JoinError;
pub use keys::{KeyProtection, KeyState, Keys, Protect};
pub use phrase::{DiscardPhrase, ForeignPhrase, KeptPhrase, PhraseNotKept, read_phrase};
pub use quarantine::{Adopt, NotInQuarantine, Quarantine, VoidEntry};
pub use restore::{ExportBackup, Restore, Restored};
pub use status::{Overview, Status};
pub(crate) use sync::sync_everything;
pub use sync::{Sync, tidy};
