//! Which devices answer messages, in the order in which they try.

use meshnode_proto::{AnyRule, DeviceId, Dice, EntityId, Header, Kind, PublicKey, Rule};
use meshnode_store::{Result, View, Writer};
use serde::{Deserialize, Serialize};

const MAX_DEVICES: usize = 256;

/// The devices that answer, each with a count of heartbeats that goes up while it is at work.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roster(pub Vec<(DeviceId, u32)>);

impl Kind for Roster {
    const NAME: &'static str = "roster";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Beat>(), AnyRule::of::<Strike>()]
    }
}

/// Adds the event's author to the roster, or counts a heartbeat of it.
#[derive(Serialize, Deserialize)]
struct Beat {}

impl Rule for Beat {
    type State = Roster;
    const NAME: &'static str = "roster.beat";

    fn apply(self, state: Option<Roster>, header: &Header) -> Option<Roster> {
        let Roster(mut all) = state.unwrap_or_default();
        match all.iter_mut().find(|(device, _)| *device == header.author) {
            Some((_, beats)) => *beats = beats.wrapping_add(1),
            None => all.push((header.author, 0)),
        }
        all.drain(..all.len().saturating_sub(MAX_DEVICES));
        Some(Roster(all))
    }

    fn example(_: Option<&Roster>, _: &mut Dice) -> Self {
        Self {}
    }
}

/// Takes a device off the roster.
#[derive(Serialize, Deserialize)]
struct Strike {
    device: DeviceId,
}

impl Rule for Strike {
    type State = Roster;
    const NAME: &'static str = "roster.strike";

    fn apply(self, state: Option<Roster>, _: &Header) -> Option<Roster> {
        let Roster(mut devices) = state?;
        devices.retain(|(device, _)| *device != self.device);
        Some(Roster(devices))
    }

    fn example(state: Option<&Roster>, _: &mut Dice) -> Self {
        let first = state.and_then(|roster| roster.0.first());
        Self { device: first.map_or(PublicKey([0; 32]), |(device, _)| *device) }
    }
}

impl Roster {
    /// The id of the roster's entity. A daemon attends that entity while its loop runs.
    pub fn id(view: &View) -> EntityId {
        view.keyed_id::<Self>(&())
    }

    /// The household's roster, without the devices that are no longer members.
    pub fn of(view: &View) -> Result<Self> {
        let Self(mut all) = view.state(Self::id(view))?.unwrap_or_default();
        all.retain(|(device, _)| view.membership.is_member(*device));
        Ok(Self(all))
    }

    /// Whether `device` is on the roster.
    pub fn has(&self, device: DeviceId) -> bool {
        self.0.iter().any(|(other, _)| *other == device)
    }

    /// Adds this device to the end of the roster, or shows that it is still at work.
    pub fn beat(writer: &mut Writer) -> Result<()> {
        writer.commit(Self::id(writer), &Beat {})?;
        Ok(())
    }

    /// Takes `device` off the roster. If it is in fact still answering, it rejoins at the end.
    pub fn strike(writer: &mut Writer, device: DeviceId) -> Result<()> {
        writer.commit(Self::id(writer), &Strike { device })?;
        Ok(())
    }
}
