//! What this device last heard from each other device.

use std::collections::BTreeMap;

use meshnode_proto::{Cover, DeviceId, Time, Tip};
use meshnode_store::{Result, View, Writer};
use serde::{Deserialize, Serialize};

/// The space of local records that holds each [`Peer`], by its device's id.
pub const PEERS_SPACE: &str = "peers";
/// The space of local records that holds where each device was last found, by its id.
pub const ADDRESSES_SPACE: &str = "addresses";
/// The most addresses that a device gives, or that are remembered for one.
pub(crate) const MAX_ADDRESSES: usize = 16;

/// What another device last reported about its log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    /// When it reported, by its own clock but never later than it was heard.
    pub heard: Time,
    /// How many events it held.
    pub held: u64,
    /// The ends of its chains.
    pub tips: Vec<Tip>,
}

impl Peer {
    /// The last report of `device`, if there has been any.
    pub fn of(view: &View, device: DeviceId) -> Result<Option<Self>> {
        view.local(PEERS_SPACE, &device.to_string())
    }

    /// How many other members have ever been known to hold the log.
    pub fn count_holding_log(view: &View) -> Result<usize> {
        let mut count = 0;
        for member in view.membership.members().filter(|member| member.id != view.device) {
            if Self::of(view, member.id)?.is_some_and(|peer| peer.held > 0) {
                count += 1;
            }
        }
        Ok(count)
    }

    /// Stores this as the last report of `device`, unless a later one is known.
    pub fn record(&self, writer: &Writer, device: DeviceId) -> Result<()> {
        let Some(known) = Self::of(writer, device)? else {
            return writer.put_local(PEERS_SPACE, &device.to_string(), self);
        };
        // Files arrive in any order, and clocks jump, but a log only grows.
        let fuller = if self.held >= known.held { self } else { &known };
        let merged = Self { heard: self.heard.max(known.heard), ..fuller.clone() };
        if merged == known {
            Ok(())
        } else {
            writer.put_local(PEERS_SPACE, &device.to_string(), &merged)
        }
    }

    /// A device that has just been seen to hold `tips`, and whose events are all held here.
    pub(crate) fn with_tips(writer: &Writer, mut tips: Vec<Tip>) -> Result<Self> {
        tips.sort();
        tips.dedup();
        let mut peer = Self { heard: writer.now(), held: 0, tips };
        let (lacked, _) = peer.difference(writer)?;
        peer.held = writer.event_count() - lacked;
        Ok(peer)
    }

    /// The events held here that the peer is known to have.
    pub fn cover(&self, view: &View) -> Result<Cover> {
        let mut common = Vec::new();
        for tip in &self.tips {
            match view.event(tip.id)? {
                Some(logged) => common.push(logged.place),
                // The peer is ahead on this chain, unless the chain has forked.
                None => {
                    let ends = view.chains.ends(tip.author).map(|(end, _)| end);
                    common.extend(ends.filter(|end| end.seq < tip.seq));
                }
            }
        }
        Ok(view.chains.cover(common))
    }

    /// How many of this device's events the peer lacked, and how many of the peer's events are
    /// missing here.
    pub fn difference(&self, view: &View) -> Result<(u64, u64)> {
        let lacked = view.chains.count_beyond(&self.cover(view)?);
        let shared = view.event_count() - lacked;
        let missing = self.held.saturating_sub(shared);
        Ok((lacked, missing))
    }

    /// Puts `addresses` ahead of those already remembered for `device`.
    pub fn remember_addresses(
        writer: &Writer,
        device: DeviceId,
        addresses: Vec<String>,
    ) -> Result<()> {
        let known: Vec<String> =
            writer.local(ADDRESSES_SPACE, &device.to_string())?.unwrap_or_default();
        if addresses.iter().all(|address| known.contains(address)) {
            return Ok(());
        }
        let older = known.iter().filter(|address| !addresses.contains(address));
        let merged: Vec<_> = addresses.iter().chain(older).take(MAX_ADDRESSES).collect();
        writer.put_local(ADDRESSES_SPACE, &device.to_string(), &merged)
    }

    /// Where each device was last found, or said that it listens.
    pub fn remembered_addresses(view: &View) -> Result<BTreeMap<DeviceId, Vec<String>>> {
        let all = view.locals(ADDRESSES_SPACE)?.into_iter();
        Ok(all.filter_map(|(device, addresses)| Some((device.parse().ok()?, addresses))).collect())
    }
}
