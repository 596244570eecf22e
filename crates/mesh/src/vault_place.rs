//! The places where this device puts its vaults, and what it last put in each.

use std::{fmt, time::Duration};

use meshnode_proto::{DeviceId, Time};
use meshnode_store::{Result, View, Writer};
use serde::{Deserialize, Serialize};

use crate::{Backend, Folder, Use};

/// The local records of the members that keep this device's vaults.
pub const VAULT_KEEPERS_SPACE: &str = "vault keepers";
/// The local records of the last vault pushed to each place.
pub const VAULTS_PUSHED_SPACE: &str = "vaults pushed";

/// A place for this device's vaults. It is displayed as its path, its URL or its device's id.
#[derive(Debug)]
pub enum VaultPlace {
    /// A folder or a git remote.
    Backend(Backend),
    /// Another member, whose daemon keeps the vaults.
    Keeper(DeviceId),
}

/// The record of a vault that this device has pushed.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct PushedVault {
    /// When the push began.
    pub time: Time,
    /// The log's [revision](View::revision) at that time.
    pub revision: (u64, usize, u64),
}

impl PushedVault {
    /// How many events the vault holds.
    pub fn events(&self) -> u64 {
        let (events, _, _) = self.revision;
        events
    }

    /// Whether the log has changed since this vault, which is also at least `interval` old. A
    /// vault from the future counts as old too, so that a clock's jump cannot stop the backups.
    pub fn is_due(&self, revision: (u64, usize, u64), now: Time, interval: Duration) -> bool {
        self.revision != revision && now.0.abs_diff(self.time.0) >= interval.as_millis() as u64
    }
}

impl VaultPlace {
    /// This device's backends for vaults, and then its keepers that are still members.
    pub fn all(view: &View) -> crate::Result<Vec<Self>> {
        let mut places: Vec<_> =
            Backend::all(view, Use::Vaults)?.into_iter().map(Self::Backend).collect();
        for (_, device) in view.locals::<DeviceId>(VAULT_KEEPERS_SPACE)? {
            if view.membership.is_member(device) {
                places.push(Self::Keeper(device));
            }
        }
        Ok(places)
    }

    /// Has `device` keep this device's vaults from now on.
    pub fn add_keeper(writer: &Writer, device: DeviceId) -> Result<()> {
        writer.put_local(VAULT_KEEPERS_SPACE, &device.to_string(), &device)
    }

    /// Stops sending vaults to `device`, and says whether it was a keeper.
    pub fn remove_keeper(writer: &Writer, device: DeviceId) -> Result<bool> {
        writer.delete_local(VAULT_KEEPERS_SPACE, &device.to_string())
    }

    /// Records that `vault` has reached this place.
    pub fn record_push(&self, writer: &Writer, vault: &PushedVault) -> Result<()> {
        writer.put_local(VAULTS_PUSHED_SPACE, &self.to_string(), vault)
    }

    /// The last vault pushed here, going by this device's records alone.
    pub fn recorded_vault(&self, view: &View) -> Result<Option<PushedVault>> {
        view.local(VAULTS_PUSHED_SPACE, &self.to_string())
    }

    /// The last vault pushed here, unless the place is a folder that has since been emptied.
    pub fn last_vault(&self, view: &View) -> crate::Result<Option<PushedVault>> {
        if let Self::Backend(backend @ Backend::Folder { path, .. }) = self
            && backend.check().is_ok()
            && Folder::new(path).vaults()?.is_empty()
        {
            return Ok(None);
        }
        Ok(self.recorded_vault(view)?)
    }
}

impl fmt::Display for VaultPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Backend(backend) => fmt::Display::fmt(backend, f),
            Self::Keeper(device) => fmt::Display::fmt(device, f),
        }
    }
}

#[test]
fn a_vault_is_due_once_it_is_both_old_and_out_of_date() {
    let vault = PushedVault { time: Time(5000), revision: (7, 2, 0) };
    let interval = Duration::from_secs(1);
    assert!(vault.is_due((8, 2, 0), Time(6000), interval));
    assert!(!vault.is_due((8, 2, 0), Time(5999), interval));
    assert!(!vault.is_due((7, 2, 0), Time(9000), interval));
    // The clock was set back, and a body was erased.
    assert!(vault.is_due((7, 2, 1), Time(4000), interval));
}
