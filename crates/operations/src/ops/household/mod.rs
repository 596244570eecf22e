//! Making a household, and adding, removing and restoring its devices.

pub(crate) mod devices;
pub(super) mod entries;
pub(crate) mod init;
pub(crate) mod keys;
pub(crate) mod pairing;
pub(crate) mod quarantine;
pub(crate) mod rehome;
pub(crate) mod restore;
pub(crate) mod status;

pub use devices::{
    Dependant, DeviceEntry, Devices, Reach, RecentAction, RecentChange, RecentChanges,
    RemoveDevice, Removed, RenameDevice, UndoOffer,
};
pub use init::{DiscardPhrase, Founded, Init, KeptPhrase, read_phrase};
pub use keys::{KeyState, Keys, Protect};
pub use pairing::{CancelJoin, Invite, Invited, Join, Joined};
pub use quarantine::{Adopt, Quarantine, VoidEntry};
pub use restore::{ExportBackup, Restore, Restored};
pub use status::{Overview, Status};
