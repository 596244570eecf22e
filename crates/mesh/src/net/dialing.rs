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
    driver::{Driver, TaskResult},
};
use crate::peers::MAX_ADDRESSES;

/// The wait after a failure is this, doubled for each failure in a row, up to the longest.
const BACK_OFF_MILLISECONDS: u64 = 250;
const MAX_DOUBLINGS: u32 = 8;
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);
/// How often in a row a peer may ask to be dialled afresh.
const MAX_RETRIES: u32 = 10;
/// Each such request in a row adds this to the wait before the dial.
const RETRY_STEP: Duration = Duration::from_millis(20);

/// When to dial something next.
#[derive(Debug)]
pub(super) struct Dial {
    due: Instant,
    /// How many attempts in a row have failed.
    failures: u32,
    /// How often in a row the peer has asked to be dialled afresh.
    retries: u32,
    /// The dials under way.
    in_flight: BTreeSet<ConnectionId>,
    /// Whether the current attempt goes through relays.
    is_relayed: bool,
    /// Whether the last attempt has failed, with no other due at once.
    pub has_failed: bool,
    /// Whether another attempt follows the current one without back-off.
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
    /// Skips the back-off: dials now, or as soon as the attempt under way ends.
    pub fn hurry(&mut self) {
        self.due = Instant::now();
        self.has_failed = false;
        if !self.is_idle() {
            self.is_hurried = true;
        }
    }

    /// The peer has asked to be dialled again.
    pub fn again(&mut self) {
        self.retries += 1;
        self.is_hurried = self.retries <= MAX_RETRIES;
    }

    pub fn succeeded(&mut self) {
        self.failures = 0;
        self.retries = 0;
        self.has_failed = false;
        self.is_hurried = false;
    }

    /// Schedules the next dial, after an attempt failed or the last connection closed.
    pub fn lost(&mut self, ambient: &mut Ambient) {
        self.has_failed = !self.is_hurried;
        self.is_hurried = false;
        let wait = if self.has_failed {
            self.failures += 1;
            // The jitter keeps two devices from dialling each other in step.
            let jitter = Duration::from_millis(Salt::random(&mut ambient.rng).0[0].into());
            let doublings = self.failures.min(MAX_DOUBLINGS);
            let back_off = Duration::from_millis(BACK_OFF_MILLISECONDS << doublings);
            back_off.min(LONGEST_BACK_OFF) + jitter
        } else {
            RETRY_STEP * self.retries
        };
        self.due = Instant::now() + wait;
        self.is_relayed = false;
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
    /// The device that last answered there.
    device: Option<DeviceId>,
}

impl Configured {
    pub fn new(address: Address) -> Self {
        Self { address, dial: Dial::default(), is_resolving: false, device: None }
    }

    /// Whether the address is being resolved or dialled.
    fn is_busy(&self) -> bool {
        self.is_resolving || !self.dial.is_idle()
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
        for address in addresses.into_iter().take(MAX_ADDRESSES) {
            let Some(address) = address::dialable(&address) else { continue };
            if !link.addresses.contains(&address) && !link.wrong.contains(&address) {
                link.addresses.insert(0, address);
                link.dial.hurry();
            }
        }
        link.addresses.truncate(2 * MAX_ADDRESSES);
    }

    /// Whether there is any connection to `device`, greeted or not.
    pub(super) fn is_connected(&self, device: DeviceId) -> bool {
        self.connections.values().any(|connection| connection.device == device)
    }

    /// Whether a configured address may yet lead to some member.
    pub(super) fn is_trying_configured(&self) -> bool {
        if self.configured.is_empty() {
            return false;
        }
        let is_greeting = self
            .connections
            .values()
            .any(|connection| connection.dialled && !connection.is_greeted());
        is_greeting || self.configured.iter().any(Configured::is_busy)
    }

    /// Whether `device` has neither a connection nor a dial under way.
    fn awaits_dial(&self, device: DeviceId) -> bool {
        self.links[&device].dial.is_idle() && !self.is_connected(device)
    }

    /// Starts the dials that are due, and returns when the next is.
    pub(super) fn dial_due(&mut self, now: Instant) -> Option<Instant> {
        let mut later = Vec::new();
        let members: Vec<_> = self.links.keys().copied().collect();
        for device in members {
            // A direct attempt that cannot start leaves the one through relays due at once.
            while self.awaits_dial(device) && self.links[&device].dial.due <= now {
                self.dial(device);
            }
            if self.awaits_dial(device) {
                later.push(self.links[&device].dial.due);
            }
        }
        for index in 0..self.configured.len() {
            let configured = &self.configured[index];
            let is_connected = configured.device.is_some_and(|device| self.is_connected(device));
            if configured.is_busy() || is_connected {
                continue;
            }
            if configured.dial.due > now {
                later.push(configured.dial.due);
                continue;
            }
            let resolving = configured.address.clone().resolve();
            self.tasks.spawn(async move { TaskResult::Resolved(index, resolving.await) });
            self.configured[index].is_resolving = true;
        }
        later.into_iter().min()
    }

    /// An address through each member to which this device is directly connected.
    fn relay_addresses(&self) -> Vec<Multiaddr> {
        let mut addresses = Vec::new();
        for &member in self.links.keys() {
            if let Some((_, connection)) = self.connection_to(member)
                && let Some(direct) = address::dialable(&connection.address)
            {
                addresses
                    .push(direct.with(Protocol::P2p(connection.peer)).with(Protocol::P2pCircuit));
            }
        }
        addresses
    }

    fn dial(&mut self, device: DeviceId) {
        let link = &self.links[&device];
        let addresses = if link.dial.is_relayed {
            self.relay_addresses()
        } else {
            let is_own = |address: &Multiaddr| self.listening.contains(address);
            link.addresses.iter().filter(|address| !is_own(address)).cloned().collect()
        };
        if let Some(id) = self.start_dial(device, addresses)
            && let Some(link) = self.links.get_mut(&device)
        {
            link.dial.in_flight.insert(id);
        } else {
            self.on_unreached(device);
        }
    }

    /// Has the swarm dial `device`, and returns the dial's id if one could be started.
    fn start_dial(&mut self, device: DeviceId, addresses: Vec<Multiaddr>) -> Option<ConnectionId> {
        if addresses.is_empty() {
            return None;
        }
        let peer = address::peer_of(device)?;
        let options =
            DialOpts::peer_id(peer).condition(PeerCondition::Always).addresses(addresses).build();
        let id = options.connection_id();
        self.swarm.dial(options).ok()?;
        Some(id)
    }

    /// An attempt has failed. After a direct one, a daemon tries the relays before it backs off.
    fn on_unreached(&mut self, device: DeviceId) {
        let is_daemon = self.is_daemon();
        let Some(link) = self.links.get_mut(&device) else { return };
        let dial = &mut link.dial;
        if is_daemon && !dial.is_relayed && !dial.is_hurried {
            dial.is_relayed = true;
        } else {
            dial.lost(&mut self.ambient);
        }
    }

    /// Dials the `addresses` that a configured address stands for.
    pub(super) fn on_resolved(&mut self, index: usize, addresses: Vec<Multiaddr>) {
        let Configured { dial, is_resolving, .. } = &mut self.configured[index];
        for address in addresses.into_iter().filter(|address| !self.listening.contains(address)) {
            let options = DialOpts::from(address);
            let id = options.connection_id();
            if self.swarm.dial(options).is_ok() {
                dial.in_flight.insert(id);
            }
        }
        *is_resolving = false;
        // The next attempt is scheduled now, in case none of these dials reaches a member.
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
        for configured in &mut self.configured {
            if configured.device == Some(device) {
                configured.dial.succeeded();
            }
        }
        let is_daemon = self.is_daemon();
        if let Some(link) = self.links.get_mut(&device) {
            link.dial.succeeded();
            link.wrong.clear();
            if let Some(direct) = address::dialable(address) {
                link.reached_at = Some(direct);
            }
            if is_daemon {
                link.want(Direction::Both);
            }
        }
    }
}

#[test]
fn news_of_a_peer_does_not_cancel_the_dial_that_it_has_asked_for() {
    let mut dial = Dial::default();
    let mut ambient = Ambient::system();
    dial.again();
    dial.hurry();
    dial.lost(&mut ambient);
    assert!(!dial.has_failed);
    dial.lost(&mut ambient);
    assert!(dial.has_failed);
}
