//! What this device last heard from each of the others.

use meshnode_proto::{DeviceId, Place, Time, Tip};
use meshnode_store::{Result, View, Writer};
use serde::{Deserialize, Serialize};

const PEERS: &str = "peers";

/// Another device's last word.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    /// When it spoke, by its own clock but never later than it was heard.
    pub heard: Time,
    /// How many events it held.
    pub held: u64,
    /// The ends of its chains.
    pub tips: Vec<Tip>,
}

impl Peer {
    /// The last word of `device`, if there has been any.
    pub fn of(view: &View, device: DeviceId) -> Result<Option<Self>> {
        view.local(PEERS, &device.to_string())
    }

    /// Keeps this as the last word of `device`, unless a later one is known.
    pub fn record(&self, writer: &Writer, device: DeviceId) -> Result<()> {
        let Some(known) = Self::of(writer, device)? else {
            return writer.put_local(PEERS, &device.to_string(), self);
        };
        // Files arrive in any order, and clocks jump, but a log only grows.
        let fuller = if self.held >= known.held { self } else { &known };
        let merged = Self { heard: self.heard.max(known.heard), ..fuller.clone() };
        writer.put_local(PEERS, &device.to_string(), &merged)
    }

    /// How many of this device's events it lacked, and how many of its events are missing here.
    pub fn difference(&self, view: &View) -> Result<(u64, u64)> {
        let mut common = Vec::new();
        for tip in &self.tips {
            match view.event(tip.id)? {
                Some(logged) => common.push(logged.place),
                // It is ahead on this chain, unless that has forked.
                None => common.extend(
                    view.chains
                        .ends(tip.author)
                        .filter_map(|(end, _)| (end.seq < tip.seq).then_some::<Place>(end)),
                ),
            }
        }
        let lacked = view.chains.count_beyond(&view.chains.cover(common));
        Ok((lacked, self.held.saturating_sub(view.event_count() - lacked)))
    }
}
