//! The household's devices: listing, renaming and removing them.

mod error;
mod recent;
mod removal;

pub use error::DeviceError;
use meshnode_error::Result;
use meshnode_identity::Device;
use meshnode_memory::timestamp;
use meshnode_mesh::{Peer, net::Path};
use meshnode_proto::{DeviceId, Standing, Time};
use meshnode_session::{
    Authority, Checked, Effect, Operation, Scoping,
    names::{self, Names},
};
use meshnode_store::View;
pub use recent::{RecentAction, RecentChange, RecentChanges, UndoOffer};
pub(super) use removal::RemovalInput;
pub use removal::{Dependant, Reach, RemoveDevice, Removed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control::{self, Running};

/// Lists every device that the household has had, oldest first.
pub struct Devices;

/// One device.
#[derive(Debug, Serialize, JsonSchema)]
pub struct DeviceEntry {
    /// Its name.
    pub name: String,
    /// Its key.
    pub id: DeviceId,
    /// Whether it is the one answering.
    pub this_device: bool,
    /// Whether it is in the household.
    pub standing: DeviceStanding,
    /// Who let it in, unless that was the root.
    pub invited_by: Option<String>,
    /// When.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub admitted: Time,
    /// Whether its daemon is in touch. Only a running daemon can tell of the others.
    pub online: Option<bool>,
    /// How it is reached: `direct ADDRESS`, `relayed by NAME` or `through NAME`.
    pub path: Option<String>,
    /// The version of its daemon.
    pub version: Option<String>,
    /// How many of this device's events it is not known to have.
    pub behind: Option<u64>,
    /// When it last spoke.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    #[schemars(with = "Option<String>")]
    pub last_heard: Option<Time>,
}

/// Whether a device is in the household.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DeviceStanding {
    /// It is a current member.
    Member,
    /// It was removed.
    Removed,
    /// Its admission does not count.
    Void,
}

impl Operation for Devices {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Vec<DeviceEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<DeviceEntry>> {
        let daemon = control::status(&session.home)?;
        session.read(|view| {
            let names = Names::of(view)?;
            let mut entries = Vec::new();
            for device in view.membership.devices() {
                entries.push(DeviceEntry::of(view, device, &names, daemon.as_ref())?);
            }
            entries.sort_by_key(|entry| entry.admitted);
            Ok(entries)
        })
    }
}

impl DeviceEntry {
    /// Describes `device`. `daemon` is the status of this home's daemon, if one is running.
    fn of(
        view: &View,
        device: &meshnode_proto::Device,
        names: &Names,
        daemon: Option<&Running>,
    ) -> Result<Self> {
        let this_device = device.id == view.device;
        let standing = match device.standing {
            Standing::Member => DeviceStanding::Member,
            Standing::Removed(_) => DeviceStanding::Removed,
            Standing::Void => DeviceStanding::Void,
        };
        let peer = if this_device { None } else { Peer::of(view, device.id)? };
        let behind = match &peer {
            Some(peer) => {
                let (lacked, _) = peer.difference(view)?;
                lacked
            }
            None if this_device => 0,
            None => view.event_count(),
        };
        let presence = daemon.and_then(|daemon| daemon.network.online.get(&device.id));
        let online = match daemon {
            Some(_) => Some(this_device || presence.is_some()),
            None if this_device => Some(false),
            None => None,
        };
        let live_version = presence.and_then(|(_, version)| version.clone());
        let recorded_version = Device::of(view, device.id)?.daemon.map(|daemon| daemon.version);
        Ok(Self {
            name: names.get(device.id),
            id: device.id,
            this_device,
            standing,
            invited_by: device.inviter.map(|inviter| names.get(inviter)),
            admitted: device.admitted,
            online,
            path: presence.map(|(path, _)| describe_path(path, names)),
            version: live_version.or(recorded_version),
            behind: (standing == DeviceStanding::Member).then_some(behind),
            last_heard: peer.map(|peer| peer.heard),
        })
    }
}

fn describe_path(path: &Path, names: &Names) -> String {
    match path {
        Path::Direct(address) => format!("direct {address}"),
        Path::Relayed(relay) => format!("relayed by {}", names.get(*relay)),
        Path::Through(member) => format!("through {}", names.get(*member)),
    }
}

/// Gives a device a new name, on every device.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct RenameDevice {
    /// Its present name, or its id
    pub name: String,
    /// Its new name
    pub new_name: String,
}

impl Operation for RenameDevice {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = DeviceId;

    fn run(self, session: &mut Checked<Self>) -> Result<DeviceId> {
        let new_name = names::checked(&self.new_name)?;
        session.write(|writer| {
            let names = Names::of(writer)?;
            let device = names.find(writer, &self.name)?;
            let is_taken = |other: DeviceId| {
                other != device && names.get(other).to_lowercase() == new_name.to_lowercase()
            };
            if writer.membership.members().any(|member| is_taken(member.id)) {
                return Err(DeviceError::NameTaken(new_name).into());
            }
            Device::rename(writer, device, new_name)?;
            Ok(device)
        })
    }
}
