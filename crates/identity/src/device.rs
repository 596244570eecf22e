//! What the household knows of a device, beyond its certificates.

use meshnode_proto::{
    AnyRule, DeviceId, Dice, EntityId, EventId, Header, Kind, Rule, Time, is_valid_name,
};
use meshnode_store::{Result, View, Writer};
use serde::{Deserialize, Serialize};

/// The most bytes that a daemon's version and addresses take together.
const MAX_DAEMON_BYTES: usize = 4096;

/// A device's state.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    /// Its name, if it was renamed since its admission.
    pub name: Option<String>,
    /// Its daemon's latest start.
    pub daemon: Option<Daemon>,
}

/// One run of a daemon.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Daemon {
    /// The version of meshnode.
    pub version: String,
    /// Where it listened. This is how devices that paired through a folder find each other.
    pub addresses: Vec<String>,
    /// When it started.
    pub started: Time,
    /// When it stopped, if it did so cleanly.
    pub stopped: Option<Time>,
}

impl Kind for Device {
    const NAME: &'static str = "device";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Rename>(), AnyRule::of::<Start>(), AnyRule::of::<Stop>()]
    }
}

#[derive(Serialize, Deserialize)]
struct Rename {
    name: String,
}

impl Rule for Rename {
    type State = Device;
    const NAME: &'static str = "device.rename";

    fn apply(self, state: Option<Device>, _: &Header) -> Option<Device> {
        if !is_valid_name(&self.name) {
            return None;
        }
        Some(Device { name: Some(self.name), ..state.unwrap_or_default() })
    }

    fn example(_: Option<&Device>, dice: &mut Dice) -> Self {
        Self { name: dice.word().repeat(dice.roll(3) as usize) }
    }
}

#[derive(Serialize, Deserialize)]
struct Start {
    version: String,
    addresses: Vec<String>,
}

impl Rule for Start {
    type State = Device;
    const NAME: &'static str = "device.start";

    fn apply(self, state: Option<Device>, header: &Header) -> Option<Device> {
        // Each text counts one byte more than it has, so that empty ones are limited too.
        let size: usize =
            self.addresses.iter().chain([&self.version]).map(|text| text.len() + 1).sum();
        if size > MAX_DAEMON_BYTES {
            return None;
        }
        let daemon = Daemon {
            version: self.version,
            addresses: self.addresses,
            started: header.time,
            stopped: None,
        };
        Some(Device { daemon: Some(daemon), ..state.unwrap_or_default() })
    }

    fn example(_: Option<&Device>, dice: &mut Dice) -> Self {
        Self { version: dice.word(), addresses: vec![dice.word()] }
    }
}

#[derive(Serialize, Deserialize)]
struct Stop {}

impl Rule for Stop {
    type State = Device;
    const NAME: &'static str = "device.stop";

    fn apply(self, state: Option<Device>, header: &Header) -> Option<Device> {
        let mut device = state?;
        device.daemon.as_mut()?.stopped = Some(header.time);
        Some(device)
    }

    fn example(_: Option<&Device>, _: &mut Dice) -> Self {
        Self {}
    }
}

impl Device {
    fn id(view: &View, device: DeviceId) -> EntityId {
        view.keyed_id::<Self>(&device)
    }

    /// The state of `device`.
    pub fn of(view: &View, device: DeviceId) -> Result<Self> {
        Ok(view.state(Self::id(view, device))?.unwrap_or_default())
    }

    /// Gives `device` a new name.
    pub fn rename(writer: &mut Writer, device: DeviceId, name: String) -> Result<EventId> {
        writer.commit(Self::id(writer, device), &Rename { name })
    }

    /// Records that this device's daemon has started.
    pub fn record_start(
        writer: &mut Writer,
        version: String,
        addresses: Vec<String>,
    ) -> Result<EventId> {
        writer.commit(Self::id(writer, writer.device), &Start { version, addresses })
    }

    /// Records that this device's daemon is stopping.
    pub fn record_stop(writer: &mut Writer) -> Result<EventId> {
        writer.commit(Self::id(writer, writer.device), &Stop {})
    }
}
