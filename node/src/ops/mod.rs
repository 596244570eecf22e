//! The table of operations. Each input's doc comments are also its help text.

mod backends;
mod conflicts;
mod devices;
mod envelope;
mod erase;
mod history;
mod init;
mod keys;
mod log;
mod notes;
mod pairing;
mod quarantine;
mod rehome;
mod replay;
mod restore;
mod status;
mod sync;
mod sync_status;
mod transfer;
mod vaults;
mod verify;

pub use backends::{AddBackend, BackendKind, RemoveBackend};
pub use conflicts::{ConflictEntry, Conflicts, Settle, VersionEntry};
pub use devices::{Dependant, DeviceEntry, Devices, Reach, RemoveDevice, Removed, RenameDevice};
pub use envelope::{Content, Envelope, Link};
pub use erase::{ConfirmErases, Erase, Erased, HeldEntry, HeldErases};
pub use history::{History, HistoryEntry};
pub use init::{DiscardPhrase, Founded, Init, KeptPhrase, read_phrase};
pub use keys::{KeyState, Keys, Protect};
pub use log::{Log, LogEntry};
pub use notes::{Edit, Forget, Found, List, Recover, Remember, Search, Show, Shown};
pub use pairing::{CancelJoin, Invite, Invited, Join, Joined};
pub use quarantine::{Adopt, Quarantine, VoidEntry};
pub use replay::{Replay, Replayed};
pub use restore::{ExportBackup, Restore, Restored};
pub use status::{Overview, Status};
pub use sync::{Sync, Synced};
pub(crate) use sync::{SyncBackend, tidy};
pub use sync_status::{BackendState, PeerState, SyncState, SyncStatus};
pub use transfer::{Export, Import};
pub use vaults::{
    AddVaultBackend, PullVault, PushVault, RemoveVaultBackend, VaultKind, VaultState, VaultStatus,
    VaultsPulled, VaultsPushed,
};
pub use verify::{EventVerdict, HomeVerdict, VerifyEvent, VerifyHome, VerifyProof};
