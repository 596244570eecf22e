//! A libp2p behaviour that hands out plain streams of one protocol, on a chosen connection.

use std::{
    collections::VecDeque,
    io,
    task::{Context, Poll, Waker},
};

use libp2p::{
    Multiaddr, PeerId, Stream, StreamProtocol,
    core::{Endpoint, transport::PortUse, upgrade::ReadyUpgrade},
    swarm::{
        ConnectionDenied, ConnectionHandler, ConnectionHandlerEvent, ConnectionId, FromSwarm,
        NetworkBehaviour, NotifyHandler, SubstreamProtocol, ToSwarm, handler::ConnectionEvent,
    },
};
use tokio::sync::oneshot;

/// A request to open a stream, which is answered with the stream.
type Request = oneshot::Sender<Stream>;

/// A stream that a peer opened.
#[derive(Debug)]
pub(super) struct Opened {
    pub connection: ConnectionId,
    pub stream: Stream,
}

/// The behaviour for one protocol. Its events are the streams that peers open.
pub(super) struct Streams {
    protocol: StreamProtocol,
    actions: VecDeque<ToSwarm<Opened, Request>>,
    waker: Option<Waker>,
}

impl Streams {
    pub fn new(protocol: &'static str) -> Self {
        Self { protocol: StreamProtocol::new(protocol), actions: VecDeque::new(), waker: None }
    }

    /// Opens a stream, as long as the swarm is being polled.
    pub fn open(
        &mut self,
        peer_id: PeerId,
        connection: ConnectionId,
    ) -> impl Future<Output = io::Result<Stream>> + use<> {
        let (event, stream) = oneshot::channel();
        self.actions.push_back(ToSwarm::NotifyHandler {
            peer_id,
            handler: NotifyHandler::One(connection),
            event,
        });
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
        async { stream.await.map_err(|_| io::Error::other("the connection was closed or refused")) }
    }

    fn handler(&self) -> Result<Handler, ConnectionDenied> {
        Ok(Handler { protocol: self.protocol.clone(), events: VecDeque::new() })
    }
}

impl NetworkBehaviour for Streams {
    type ConnectionHandler = Handler;
    type ToSwarm = Opened;

    fn handle_established_inbound_connection(
        &mut self,
        _: ConnectionId,
        _: PeerId,
        _: &Multiaddr,
        _: &Multiaddr,
    ) -> Result<Handler, ConnectionDenied> {
        self.handler()
    }

    fn handle_established_outbound_connection(
        &mut self,
        _: ConnectionId,
        _: PeerId,
        _: &Multiaddr,
        _: Endpoint,
        _: PortUse,
    ) -> Result<Handler, ConnectionDenied> {
        self.handler()
    }

    fn on_swarm_event(&mut self, _: FromSwarm) {}

    fn on_connection_handler_event(&mut self, _: PeerId, connection: ConnectionId, stream: Stream) {
        self.actions.push_back(ToSwarm::GenerateEvent(Opened { connection, stream }));
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Poll<ToSwarm<Opened, Request>> {
        self.waker = Some(context.waker().clone());
        self.actions.pop_front().map_or(Poll::Pending, Poll::Ready)
    }
}

type Upgrade = ReadyUpgrade<StreamProtocol>;

/// The part of [`Streams`] that runs on one connection.
pub(super) struct Handler {
    protocol: StreamProtocol,
    events: VecDeque<ConnectionHandlerEvent<Upgrade, Request, Stream>>,
}

impl ConnectionHandler for Handler {
    type FromBehaviour = Request;
    type ToBehaviour = Stream;
    type InboundProtocol = Upgrade;
    type OutboundProtocol = Upgrade;
    type InboundOpenInfo = ();
    type OutboundOpenInfo = Request;

    fn listen_protocol(&self) -> SubstreamProtocol<Upgrade> {
        SubstreamProtocol::new(ReadyUpgrade::new(self.protocol.clone()), ())
    }

    /// The driver decides when a connection is closed.
    fn connection_keep_alive(&self) -> bool {
        true
    }

    fn poll(
        &mut self,
        _: &mut Context<'_>,
    ) -> Poll<ConnectionHandlerEvent<Upgrade, Request, Stream>> {
        self.events.pop_front().map_or(Poll::Pending, Poll::Ready)
    }

    fn on_behaviour_event(&mut self, request: Request) {
        let protocol = SubstreamProtocol::new(ReadyUpgrade::new(self.protocol.clone()), request);
        self.events.push_back(ConnectionHandlerEvent::OutboundSubstreamRequest { protocol });
    }

    fn on_connection_event(&mut self, event: ConnectionEvent<Upgrade, Upgrade, (), Request>) {
        match event {
            ConnectionEvent::FullyNegotiatedInbound(inbound) => {
                self.events.push_back(ConnectionHandlerEvent::NotifyBehaviour(inbound.protocol));
            }
            ConnectionEvent::FullyNegotiatedOutbound(outbound) => {
                let request = outbound.info;
                let _ = request.send(outbound.protocol);
            }
            _ => {}
        }
    }
}
