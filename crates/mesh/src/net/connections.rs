//! The open connections, and the greeting that starts each.

use libp2p::{
    Multiaddr, PeerId,
    core::ConnectedPoint,
    multiaddr::Protocol,
    swarm::{
        ConnectionId,
        dial_opts::{DialOpts, PeerCondition},
    },
};
use meshnode_proto::{DeviceId, Salt};
use tokio::time::Instant;

use super::{
    News, Path, address,
    driver::{Driver, TaskResult},
    pairing::{self, CallContext, CallOutcome, STRANGER_TIME},
    streams::Opened,
};
use crate::Result;

/// How many connections with devices that are not members may be open at once.
const MAX_STRANGERS: usize = 64;
/// How many members a device asks to relay for it.
const MAX_RESERVATIONS: usize = 3;

/// One libp2p connection, with a member or a stranger.
pub(super) struct Connection {
    pub peer: PeerId,
    pub device: DeviceId,
    pub address: Multiaddr,
    /// Whether this device dialled it.
    pub dialled: bool,
    /// When it opened, or began to close.
    pub since: Instant,
    /// Whether the member protocols run on it, on this side.
    pub is_open: bool,
    /// Set once greetings are exchanged. A device picks a new epoch for a peer whenever it has
    /// no connection left to it. If that differs from an older connection's, the older is dead,
    /// and gossipsub, which introduces itself only on a first connection, must start over.
    pub epoch: Option<Salt>,
    own_epoch: Salt,
    /// The epochs of the connections that were there before it. One that is closing has none.
    overlapped: Vec<Option<Salt>>,
    is_closing: bool,
    /// Whether the peer has made the one call that a connection is allowed.
    was_called: bool,
}

impl Connection {
    /// Whether a member has been greeted on it, and it is not closing.
    pub fn is_greeted(&self) -> bool {
        self.epoch.is_some()
    }

    /// The member that relays it, if it is not direct.
    pub fn relay(&self) -> Option<DeviceId> {
        address::relay_of(&self.address)
    }

    pub fn path(&self) -> Path {
        if let Some(relay) = self.relay() {
            return Path::Relayed(relay);
        }
        let address = address::dialable(&self.address).unwrap_or(self.address.clone());
        Path::Direct(address.to_string())
    }

    /// When it is closed unless a member has been greeted on it.
    pub fn deadline(&self) -> Option<Instant> {
        self.epoch.is_none().then_some(self.since + STRANGER_TIME)
    }

    fn context(&self) -> CallContext {
        CallContext {
            peer: self.device,
            is_open: self.is_open,
            own_epoch: self.own_epoch,
            overlapped: self.overlapped.clone(),
        }
    }
}

impl Driver {
    /// The best greeted connection to `device`: direct if there is one, and the newest.
    pub(super) fn connection_to(&self, device: DeviceId) -> Option<(ConnectionId, &Connection)> {
        self.connections
            .iter()
            .filter(|(_, connection)| connection.device == device && connection.is_greeted())
            .max_by_key(|(_, connection)| (connection.relay().is_none(), connection.since))
            .map(|(&id, connection)| (id, connection))
    }

    /// Stops using a connection at once, and closes it.
    pub(super) fn close(&mut self, id: ConnectionId) {
        self.swarm.close_connection(id);
        if let Some(connection) = self.connections.get_mut(&id) {
            connection.epoch = None;
            connection.since = Instant::now();
            connection.is_closing = true;
        }
    }

    pub(super) fn close_all(&mut self, should_close: impl Fn(ConnectionId, &Connection) -> bool) {
        let chosen =
            self.connections.iter().filter(|&(&id, connection)| should_close(id, connection));
        let ids: Vec<_> = chosen.map(|(&id, _)| id).collect();
        for id in ids {
            self.close(id);
        }
    }

    /// Whether a stranger may connect from `address` now. If so, it counts against that address.
    fn admits_stranger(&mut self, address: &Multiaddr, now: Instant) -> bool {
        let strangers = self.connections.values().filter(|connection| !connection.is_open).count();
        strangers < MAX_STRANGERS && self.stranger_limit.allows(address::ip_of(address), now)
    }

    /// Keeps a new connection, unless it is one stranger too many, and greets a peer that this
    /// device dialled.
    pub(super) fn on_established(
        &mut self,
        id: ConnectionId,
        peer: PeerId,
        endpoint: &ConnectedPoint,
    ) {
        let dialled = endpoint.is_dialer();
        let now = Instant::now();
        let address = match endpoint {
            // Of an incoming relayed connection, only the local address names the relay.
            ConnectedPoint::Listener { local_addr, .. } if endpoint.is_relayed() => local_addr,
            _ => endpoint.get_remote_address(),
        };
        let is_open = self.swarm.behaviour().members.is_open(id);
        let is_let_in = is_open || dialled || self.admits_stranger(address, now);
        let Some(device) = address::device_of(&peer).filter(|_| is_let_in) else {
            self.swarm.close_connection(id);
            return;
        };
        let mut others =
            self.connections.values().filter(|other| other.device == device && other.is_open);
        let overlapped = others
            .clone()
            .filter(|other| other.is_greeted() || other.is_closing)
            .map(|other| other.epoch)
            .collect();
        let own_epoch = match others.next() {
            Some(other) => other.own_epoch,
            None => Salt::random(&mut self.ambient.rng),
        };
        let address = address.clone();
        let connection = Connection {
            peer,
            device,
            address,
            dialled,
            since: now,
            is_open,
            epoch: None,
            own_epoch,
            overlapped,
            was_called: false,
            is_closing: false,
        };
        if dialled {
            let stream = self.swarm.behaviour_mut().pairing.open(peer, id);
            let context = connection.context();
            let pool = self.pool.clone();
            let greeting = async move { pairing::greet(stream.await?, context, pool).await };
            self.tasks.spawn(async move { TaskResult::Greeted(id, greeting.await) });
        }
        self.connections.insert(id, connection);
    }

    /// Uses up the one call that a connection is allowed. Returns `None` if that is used already.
    fn accept_call(&mut self, id: ConnectionId) -> Option<&Connection> {
        let connection = self.connections.get_mut(&id)?;
        if connection.was_called {
            return None;
        }
        connection.was_called = true;
        Some(connection)
    }

    /// Answers a call of the pairing protocol.
    pub(super) fn on_call(&mut self, Opened { connection: id, stream }: Opened) {
        let Some(connection) = self.accept_call(id) else { return };
        let device = connection.device;
        let context = connection.context();
        let answering = context.answer(stream, self.pool.clone());
        self.tasks.spawn(async move { TaskResult::Answered(id, device, answering.await) });
    }

    /// Takes another household's envelope, which counts as the connection's one call.
    pub(super) fn on_letter(&mut self, Opened { connection: id, stream }: Opened) {
        if self.accept_call(id).is_none() {
            return;
        }
        let taking = super::letters::take(stream, self.letterbox.clone());
        self.tasks.spawn(async {
            // A stranger's failures are not worth a line of the log.
            let _ = taking.await;
            TaskResult::Chore(Ok(()))
        });
    }

    /// This device has answered a call from `device`.
    pub(super) fn on_answered(
        &mut self,
        id: ConnectionId,
        device: DeviceId,
        outcome: Result<CallOutcome>,
    ) {
        match outcome {
            Ok(CallOutcome::Member(epoch)) => self.on_member(id, epoch),
            // The caller closes this one once it has read the reply, and may already be back.
            Ok(CallOutcome::MustReconnect) => {
                self.close_all(|other_id, other| other.device == device && other_id < id)
            }
            Ok(CallOutcome::Admitted) => (self.report)(News::Admitted(device)),
            Ok(CallOutcome::Nobody) | Err(_) => {}
        }
    }

    /// This device's greeting on a connection that it dialled has ended.
    pub(super) fn on_greeted(&mut self, id: ConnectionId, outcome: Result<CallOutcome>) {
        let Some(connection) = self.connections.get(&id) else { return };
        let peer = connection.peer;
        let device = connection.device;
        let address = connection.address.clone();
        match outcome {
            Ok(CallOutcome::Member(epoch)) => {
                self.on_member(id, epoch);
                self.on_reached(device, &address);
                if self.is_daemon()
                    && let Some(direct) = address::dialable(&address)
                {
                    self.reserve(device, peer, direct);
                }
            }
            Ok(CallOutcome::MustReconnect) => {
                self.learn(device, [address]);
                self.close_all(|_, other| other.device == device);
                if let Some(link) = self.links.get_mut(&device) {
                    link.dial.again();
                }
            }
            _ => self.close(id),
        }
    }

    /// Marks a connection as greeted, and reports it if the member's path is new or has changed.
    fn on_member(&mut self, id: ConnectionId, epoch: Salt) {
        let device = match self.connections.get(&id) {
            Some(connection) if !connection.is_closing => connection.device,
            _ => return,
        };
        let relay_before = self.connection_to(device).map(|(_, best)| best.relay());
        if let Some(connection) = self.connections.get_mut(&id) {
            connection.epoch = Some(epoch);
        }
        if let Some((_, best)) = self.connection_to(device)
            && relay_before != Some(best.relay())
        {
            (self.report)(News::Connected(device, best.path()));
        }
        // Whatever it missed while it was away, this tells it.
        self.send_heartbeat();
    }

    /// Asks a member that this device could dial to relay for it, in case others cannot.
    fn reserve(&mut self, device: DeviceId, peer: PeerId, at: Multiaddr) {
        if self.reservations.len() >= MAX_RESERVATIONS || self.reservations.contains_key(&device) {
            return;
        }
        let relayed = at.clone().with(Protocol::P2p(peer)).with(Protocol::P2pCircuit);
        if let Ok(listener) = self.swarm.listen_on(relayed) {
            self.reservations.insert(device, listener);
        }
        // A hole can be punched only by a transport on which both ends have been seen from outside.
        // So the relay is dialled on its other transport too.
        let known = self.links.get(&device).into_iter().flat_map(|link| &link.addresses);
        let others =
            known.filter(|other| **other != at && address::ip_of(other) == address::ip_of(&at));
        let dial = DialOpts::peer_id(peer).condition(PeerCondition::Always);
        let _ = self.swarm.dial(dial.addresses(others.cloned().collect()).build());
    }

    pub(super) fn on_closed(&mut self, id: ConnectionId) {
        let Some(closed) = self.connections.remove(&id) else { return };
        if self.is_connected(closed.device) {
            return;
        }
        if let Some(listener) = self.reservations.remove(&closed.device) {
            self.swarm.remove_listener(listener);
        }
        if let Some(link) = self.links.get_mut(&closed.device) {
            link.dial.lost(&mut self.ambient);
            // It counts as online through another member only by a heartbeat that comes later.
            if let Some(heard) = &mut link.heard {
                heard.from = closed.device;
            }
            if closed.is_greeted() {
                (self.report)(News::Disconnected(closed.device));
            }
        }
    }
}
