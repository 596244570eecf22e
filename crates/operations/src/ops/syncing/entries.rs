//! The names and descriptions under which this folder's operations are in the table.

use meshnode_clients::ToolSet;
use meshnode_proto::sync::Direction;

use crate::{
    entry::{Entry, Nothing, in_set},
    ops::*,
};

/// This folder's part of the table.
pub(crate) fn all() -> Vec<Entry> {
    [in_set(ToolSet::Device, device()), owner()].into_iter().flatten().collect()
}

fn device() -> Vec<Entry> {
    vec![Entry::flags_making("sync", "Trade events with the other devices now.", |Nothing {}| {
        Sync(Direction::Both)
    })]
}

fn owner() -> Vec<Entry> {
    vec![
        Entry::flags_making(
            "sync_status",
            "Say how far behind each device and backend is.",
            |Nothing {}| SyncStatus,
        ),
        Entry::flags_of::<AddBackend>("backend_add", "Sync through a folder or a git remote too."),
        Entry::flags_of::<RemoveBackend>(
            "backend_remove",
            "Stop syncing through a folder or a git remote.",
        ),
        Entry::flags_making("vault_push", "Put a backup in each place for vaults.", |Nothing {}| {
            PushVault { only_if_due: false }
        }),
        Entry::flags_making("vault_pull", "Take in what the vaults hold.", |Nothing {}| {
            PullVault { from: None, phrase: None }
        }),
        Entry::flags_making("vault_status", "List the places for vaults.", |Nothing {}| {
            VaultStatus
        }),
        Entry::flags_of::<AddVaultBackend>("vault_backend_add", "Add a place for vaults."),
        Entry::flags_making(
            "vault_backend_remove",
            "Remove a place for vaults.",
            RemoveVaultBackend,
        ),
    ]
}
