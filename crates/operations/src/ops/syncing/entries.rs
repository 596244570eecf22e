//! The names and descriptions under which this folder's operations are in the table.

use super::{
    AddBackend, AddVaultBackend, PullVault, PushVault, RemoveBackend, RemoveVaultBackend,
    SyncStatus, VaultStatus,
};
use crate::entry::{Entry, Nothing};

/// This folder's part of the table. All of it is the owner's.
pub(crate) fn all() -> Vec<Entry> {
    vec![
        Entry::making(
            "sync_status",
            "Say how far behind each device and backend is.",
            |Nothing {}| SyncStatus,
        ),
        Entry::making(
            "backend_add",
            "Sync through a folder or a git remote too.",
            AddBackend::refusing_relative_folder,
        ),
        Entry::of::<RemoveBackend>(
            "backend_remove",
            "Stop syncing through a folder or a git remote.",
        ),
        Entry::making("vault_push", "Put a backup in each place for vaults.", |Nothing {}| {
            PushVault { only_if_due: false }
        }),
        Entry::making("vault_pull", "Take in what the vaults hold.", |Nothing {}| PullVault {
            from: None,
            phrase: None,
        }),
        Entry::making("vault_status", "List the places for vaults.", |Nothing {}| VaultStatus),
        Entry::making(
            "vault_backend_add",
            "Add a place for vaults.",
            AddVaultBackend::refusing_relative_folder,
        ),
        Entry::making("vault_backend_remove", "Remove a place for vaults.", RemoveVaultBackend),
    ]
}
