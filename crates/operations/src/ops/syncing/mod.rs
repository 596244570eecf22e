//! Trading events with other devices, backends and vaults.
//!
//! A whole [`Sync`](super::Sync) also completes joins and looks after keys, so it is in `household`,
//! which builds on this folder.

pub(crate) mod attempts;
mod backends;
pub(super) mod entries;
mod error;
pub(crate) mod sync;
mod sync_status;
mod vault_transfer;
pub(crate) mod vaults;

pub use backends::{AddBackend, BackendKind, RemoveBackend};
pub use error::{SyncError, VaultError};
pub use sync::{SyncBackend, Synced};
pub use sync_status::{BackendState, PeerState, SyncState, SyncStatus};
pub use vault_transfer::{PullVault, PushVault, VaultsPulled, VaultsPushed};
pub use vaults::{AddVaultBackend, RemoveVaultBackend, VaultKind, VaultState, VaultStatus};
