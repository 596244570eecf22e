//! Keeping a libp2p behaviour from everyone but members.

use std::{
    collections::BTreeSet,
    task::{Context, Poll},
};

use either::Either;
use libp2p::{
    Multiaddr, PeerId,
    core::{Endpoint, transport::PortUse},
    swarm::{
        ConnectionDenied, ConnectionId, FromSwarm, NetworkBehaviour, THandler, THandlerInEvent,
        THandlerOutEvent, ToSwarm, dummy,
    },
};

use super::{address::device_of, pool::Pool};

/// Runs `inner` only on connections whose peer was a member when they opened. To `inner`, the
/// others do not exist, and to them it offers no protocol.
pub(super) struct Gate<B> {
    pub inner: B,
    pool: Pool,
    open: BTreeSet<ConnectionId>,
}

impl<B> Gate<B> {
    pub fn new(inner: B, pool: Pool) -> Self {
        Self { inner, pool, open: BTreeSet::new() }
    }

    /// Whether `inner` runs on `connection`.
    pub fn is_open(&self, connection: ConnectionId) -> bool {
        self.open.contains(&connection)
    }

    /// Opens the gate for `connection` if its peer is another member, and returns whether it did.
    fn admits(&mut self, connection: ConnectionId, peer: &PeerId) -> bool {
        let is_member =
            |device| device != self.pool.device() && self.pool.membership().is_member(device);
        device_of(peer).is_some_and(is_member) && self.open.insert(connection)
    }
}

impl<B: NetworkBehaviour> NetworkBehaviour for Gate<B> {
    type ConnectionHandler = Either<THandler<B>, dummy::ConnectionHandler>;
    type ToSwarm = B::ToSwarm;

    fn handle_established_inbound_connection(
        &mut self,
        id: ConnectionId,
        peer: PeerId,
        local: &Multiaddr,
        remote: &Multiaddr,
    ) -> Result<THandler<Self>, ConnectionDenied> {
        if !self.admits(id, &peer) {
            return Ok(Either::Right(dummy::ConnectionHandler));
        }
        self.inner.handle_established_inbound_connection(id, peer, local, remote).map(Either::Left)
    }

    fn handle_established_outbound_connection(
        &mut self,
        id: ConnectionId,
        peer: PeerId,
        address: &Multiaddr,
        role: Endpoint,
        port: PortUse,
    ) -> Result<THandler<Self>, ConnectionDenied> {
        if !self.admits(id, &peer) {
            return Ok(Either::Right(dummy::ConnectionHandler));
        }
        self.inner
            .handle_established_outbound_connection(id, peer, address, role, port)
            .map(Either::Left)
    }

    fn on_swarm_event(&mut self, event: FromSwarm) {
        let passes = match event {
            FromSwarm::ConnectionEstablished(opened) => self.is_open(opened.connection_id),
            FromSwarm::AddressChange(change) => self.is_open(change.connection_id),
            FromSwarm::ConnectionClosed(closed) => self.open.remove(&closed.connection_id),
            _ => true,
        };
        if passes {
            self.inner.on_swarm_event(event);
        }
    }

    fn on_connection_handler_event(
        &mut self,
        peer: PeerId,
        id: ConnectionId,
        event: THandlerOutEvent<Self>,
    ) {
        // The dummy handler has no events.
        let Either::Left(event) = event;
        self.inner.on_connection_handler_event(peer, id, event);
    }

    fn poll(
        &mut self,
        context: &mut Context<'_>,
    ) -> Poll<ToSwarm<B::ToSwarm, THandlerInEvent<Self>>> {
        self.inner.poll(context).map(|action| action.map_in(Either::Left))
    }
}
