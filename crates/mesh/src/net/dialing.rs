//! Reaching members: at their own addresses, then through relays, with back-off.

use std::{collections::BTreeSet, time::Duration};

use libp2p::{
    Multiaddr,
    multiaddr::Protocol,
    swarm::{
        ConnectionId, DialError,
        dial_opts::{DialOpts, PeerCondition},
    },
};
use meshnode_proto::{DeviceId, Salt, sync::Direction};
use meshnode_store::Ambient;
use tokio::time::Instant;

use super::{
    Address, address,
    driver::{Done, Driver},
};
use crate::peers::MAX_ADDRESSES;

const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);
/// How often in a row a peer may ask to be dialled afresh.
const MAX_RETRIES: u32 = 10;

/// When to dial something next.
#[derive(Debug)]
pub(super) struct Dial {
    due: Instant,
    failures: u32,
    retries: u32,
    /// The dials under way, and whether they go through relays.
    in_flight: BTreeSet<ConnectionId>,
    is_relayed: bool,
    /// Whether the last attempt has failed, with no other due at once.
    pub has_failed: bool,
    is_hurried: bool,
}

impl Default for Dial {
    fn default() -> Self {
        Self {
            due: Instant::now(),
            failures: 0,
            retries: 0,
            in_flight: BTreeSet::new(),
            is_relayed: false,
            has_failed: false,
            is_hurried: false,
        }
    }
}

impl Dial {
    /// There is new hope: try now, or as soon as the attempt under way ends.
    pub fn hurry(&mut self) {
        (self.due, self.has_failed) = (Instant::now(), false);
        self.is_hurried |= !self.in_flight.is_empty();
    }

    /// The peer has asked to be dialled again.
    pub fn again(&mut self) {
        self.retries += 1;
        self.is_hurried = self.retries <= MAX_RETRIES;
    }

    pub fn succeeded(&mut self) {
        (self.failures, self.retries, self.has_failed, self.is_hurried) = (0, 0, false, false);
    }

    /// An attempt failed, or the last connection closed.
    pub fn lost(&mut self, ambient: &mut Ambient) {
        self.has_failed = !std::mem::take(&mut self.is_hurried);
        let wait = if self.has_failed {
            self.failures += 1;
            // The jitter keeps two devices from dialling each other in step.
            let jitter = Duration::from_millis(Salt::random(&mut ambient.rng).0[0].into());
            LONGEST_BACK_OFF.min(Duration::from_millis(250 << self.failures.min(8))) + jitter
        } else {
            Duration::from_millis(20) * self.retries
        };
        (self.due, self.is_relayed) = (Instant::now() + wait, false);
    }

    fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }
}

/// An address from the settings. Which member answers there is not known beforehand.
pub(super) struct Configured {
    address: Address,
    pub dial: Dial,
    is_resolving: bool,
    device: Option<DeviceId>,
}

impl Configured {
    pub fn new(address: Address) -> Self {
        Self { address, dial: Dial::default(), is_resolving: false, device: None }
    }
}

impl Driver {
    /// Adds addresses at which `device` may be found. The newest come first.
    pub(super) fn learn(
        &mut self,
        device: DeviceId,
        addresses: impl IntoIterator<Item = Multiaddr>,
    ) {
        let Some(link) = self.links.get_mut(&device) else { return };
        for address in addresses
            .into_iter()
            .take(MAX_ADDRESSES)
            .filter_map(|address| address::dialable(&address))
        {
            if !link.addresses.contains(&address) && !link.wrong.contains(&address) {
                link.addresses.insert(0, address);
                link.dial.hurry();
            }
        }
        link.addresses.truncate(2 * MAX_ADDRESSES);
    }

    fn is_connected(&self, device: DeviceId) -> bool {
        self.connections.values().any(|connection| connection.device == device)
    }

    /// Whether a configured address may yet lead to some member.
    pub(super) fn is_trying_configured(&self) -> bool {
        let is_greeting = self.connections.values().any(|c| c.dialled && c.epoch.is_none());
        !self.configured.is_empty()
            && (is_greeting || self.configured.iter().any(|c| c.is_resolving || !c.dial.is_idle()))
    }

    /// Starts the dials that are due, and returns when the next is.
    pub(super) fn dial_due(&mut self, now: Instant) -> Option<Instant> {
        let mut later = Vec::new();
        for device in Vec::from_iter(self.links.keys().copied()) {
            let is_waiting = |driver: &Self| {
                driver.links[&device].dial.is_idle() && !driver.is_connected(device)
            };
            while is_waiting(self) && self.links[&device].dial.due <= now {
                self.dial(device);
            }
            later.extend(is_waiting(self).then_some(self.links[&device].dial.due));
        }
        for index in 0..self.configured.len() {
            let Configured { address, dial, is_resolving, device } = &self.configured[index];
            if *is_resolving
                || !dial.is_idle()
                || device.is_some_and(|device| self.is_connected(device))
            {
                continue;
            }
            if dial.due > now {
                later.push(dial.due);
                continue;
            }
            let resolving = address.clone().resolve();
            self.tasks.spawn(async move { Done::Resolved(index, resolving.await) });
            self.configured[index].is_resolving = true;
        }
        later.into_iter().min()
    }

    fn dial(&mut self, device: DeviceId) {
        let link = &self.links[&device];
        let addresses: Vec<_> = if link.dial.is_relayed {
            let relays = self.links.keys().filter_map(|&member| self.connection_to(member));
            let direct = relays.filter_map(|(_, c)| {
                Some(address::dialable(&c.address)?.with(Protocol::P2p(c.peer)))
            });
            direct.map(|relay| relay.with(Protocol::P2pCircuit)).collect()
        } else {
            link.addresses
                .iter()
                .filter(|address| !self.listening.contains(address))
                .cloned()
                .collect()
        };
        let started = address::peer_of(device).filter(|_| !addresses.is_empty()).and_then(|peer| {
            let dial = DialOpts::peer_id(peer)
                .condition(PeerCondition::Always)
                .addresses(addresses)
                .build();
            let id = dial.connection_id();
            self.swarm.dial(dial).ok().map(|()| id)
        });
        match started.zip(self.links.get_mut(&device)) {
            Some((id, link)) => link.dial.in_flight.extend([id]),
            None => self.on_unreached(device),
        }
    }

    fn on_unreached(&mut self, device: DeviceId) {
        let serves = self.serves();
        let Some(dial) = self.links.get_mut(&device).map(|link| &mut link.dial) else { return };
        if serves && !dial.is_relayed && !dial.is_hurried {
            dial.is_relayed = true;
        } else {
            dial.lost(&mut self.ambient);
        }
    }

    pub(super) fn on_resolved(&mut self, index: usize, addresses: Vec<Multiaddr>) {
        let Configured { dial, is_resolving, .. } = &mut self.configured[index];
        for address in addresses.into_iter().filter(|address| !self.listening.contains(address)) {
            let options = DialOpts::from(address);
            let id = options.connection_id();
            dial.in_flight.extend(self.swarm.dial(options).ok().map(|()| id));
        }
        *is_resolving = false;
        dial.lost(&mut self.ambient);
    }

    /// A dial has ended, by reaching some device or with an error.
    pub(super) fn on_dialled(
        &mut self,
        id: ConnectionId,
        outcome: Result<Option<DeviceId>, &DialError>,
    ) {
        for configured in &mut self.configured {
            if configured.dial.in_flight.remove(&id)
                && let Ok(device) = outcome
            {
                configured.device = device;
                // The others to this address no longer matter.
                configured.dial.in_flight.clear();
            }
        }
        let Some((&device, link)) =
            self.links.iter_mut().find(|(_, link)| link.dial.in_flight.contains(&id))
        else {
            return;
        };
        link.dial.in_flight.remove(&id);
        match outcome {
            Ok(_) => link.dial.is_hurried = false,
            // The first address to answer wins a dial, so one where another device answers must go.
            Err(DialError::WrongPeerId { address, .. } | DialError::LocalPeerId { address })
                if let Some(wrong) =
                    address::dialable(address).filter(|wrong| link.addresses.contains(wrong)) =>
            {
                link.addresses.retain(|address| *address != wrong);
                link.wrong.push(wrong);
            }
            Err(_) => self.on_unreached(device),
        }
    }

    /// A member has answered this device's greeting at `address`.
    pub(super) fn on_reached(&mut self, device: DeviceId, address: &Multiaddr) {
        self.learn(device, [address.clone()]);
        self.configured
            .iter_mut()
            .filter(|c| c.device == Some(device))
            .for_each(|c| c.dial.succeeded());
        let serves = self.serves();
        if let Some(link) = self.links.get_mut(&device) {
            link.dial.succeeded();
            link.wrong.clear();
            link.reached_at = address::dialable(address).or(link.reached_at.take());
            if serves {
                link.want(Direction::Both);
            }
        }
    }
}

#[test]
fn news_of_a_peer_does_not_cancel_the_dial_that_it_has_asked_for() {
    let (mut dial, mut ambient) = (Dial::default(), Ambient::system());
    dial.again();
    dial.hurry();
    dial.lost(&mut ambient);
    assert!(!dial.has_failed);
    dial.lost(&mut ambient);
    assert!(dial.has_failed);
}
