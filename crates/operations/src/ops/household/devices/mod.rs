//! The household's devices: listing, renaming and removing them.

mod recent;
mod removal;

use meshnode_error::Result;
use meshnode_identity::Device;
use meshnode_memory::timestamp;
use meshnode_mesh::{Peer, net::Path};
use meshnode_proto::{DeviceId, Standing, Time};
use meshnode_session::{
    Authority, Checked, Effect, Operation, Scoping,
    names::{self, Names},
};
pub use recent::{RecentAction, RecentChange, RecentChanges, UndoOffer};
pub(crate) use removal::warn_older_builds;
pub use removal::{Dependant, Reach, RemoveDevice, Removed};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Legacy, control};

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
    /// `member`, `removed`, or `void` if its admission does not count.
    pub standing: &'static str,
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

impl Operation for Devices {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Vec<DeviceEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<DeviceEntry>> {
        let running = control::status(&session.home)?;
        session.read(|view| {
            let (names, mut entries) = (Names::of(view)?, Vec::new());
            for device in view.membership.devices() {
                let (this_device, is_member) =
                    (device.id == view.device, device.standing == Standing::Member);
                let peer = Peer::of(view, device.id)?.filter(|_| !this_device);
                let behind = peer
                    .as_ref()
                    .map_or(Ok((view.event_count(), 0)), |peer| peer.difference(view))?
                    .0;
                let presence =
                    running.as_ref().and_then(|running| running.network.online.get(&device.id));
                let recorded = Device::of(view, device.id)?.daemon.map(|daemon| daemon.version);
                entries.push(DeviceEntry {
                    name: names.get(device.id),
                    id: device.id,
                    this_device,
                    standing: match device.standing {
                        Standing::Member => "member",
                        Standing::Removed(_) => "removed",
                        Standing::Void => "void",
                    },
                    invited_by: device.inviter.map(|inviter| names.get(inviter)),
                    admitted: device.admitted,
                    online: if this_device {
                        Some(running.is_some())
                    } else {
                        running.as_ref().map(|_| presence.is_some())
                    },
                    path: presence.map(|(path, _)| match path {
                        Path::Direct(address) => format!("direct {address}"),
                        Path::Relayed(relay) => format!("relayed by {}", names.get(*relay)),
                        Path::Through(member) => format!("through {}", names.get(*member)),
                    }),
                    version: presence.and_then(|(_, version)| version.clone()).or(recorded),
                    behind: is_member.then_some(if this_device { 0 } else { behind }),
                    last_heard: peer.map(|peer| peer.heard),
                });
            }
            entries.sort_by_key(|entry| entry.admitted);
            Ok(entries)
        })
    }
}

/// Gives a device a new name, on every device.
#[derive(Debug, clap::Args)]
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
                return Err(Legacy::NameTaken(new_name).into());
            }
            Device::rename(writer, device, new_name)?;
            Ok(device)
        })
    }
}
