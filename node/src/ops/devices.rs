//! The household's devices.

use meshnode_memory::timestamp;
use meshnode_mesh::Peer;
use meshnode_proto::{DeviceId, Standing, Time};
use serde::Serialize;

use crate::{Authority, Node, Operation, Result, names::Names};

/// Lists every device that the household has had, oldest first.
pub struct Devices;

/// One device.
#[derive(Debug, Serialize)]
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
    pub admitted: Time,
    /// When it last spoke.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    pub last_heard: Option<Time>,
}

impl Operation for Devices {
    const AUTHORITY: Authority = Authority::Owner;
    type Output = Vec<DeviceEntry>;

    fn run(self, node: &mut Node) -> Result<Vec<DeviceEntry>> {
        node.read(|view| {
            let (names, mut entries) = (Names::of(view)?, Vec::new());
            for device in view.membership.devices() {
                let this_device = device.id == view.device;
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
                    last_heard: Peer::of(view, device.id)?
                        .filter(|_| !this_device)
                        .map(|peer| peer.heard),
                });
            }
            entries.sort_by_key(|entry| entry.admitted);
            Ok(entries)
        })
    }
}
