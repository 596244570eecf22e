//! Trading events with other devices, backends and vaults.

pub(crate) mod backends;
pub(super) mod entries;
pub(crate) mod sync;
pub(crate) mod sync_status;
pub(crate) mod vaults;

pub use backends::{AddBackend, BackendKind, RemoveBackend};
pub use sync::{Sync, SyncBackend, Synced, tidy};
pub use sync_status::{BackendState, PeerState, SyncState, SyncStatus};
pub use vaults::{
    AddVaultBackend, PullVault, PushVault, RemoveVaultBackend, VaultKind, VaultState, VaultStatus,
    VaultsPulled, VaultsPushed,
};
