//! A joiner's one call to its inviter.

use futures::StreamExt;
use libp2p::{
    mdns,
    swarm::{
        NetworkBehaviour, SwarmEvent,
        behaviour::toggle::Toggle,
        dial_opts::{DialOpts, PeerCondition},
    },
};
use meshnode_proto::pairing::Joiner;
use meshnode_store::DeviceKey;

use super::{
    DIAL_TIME, Settings, address, behaviour,
    door::{self, Call, Reply as Said},
    streams::Streams,
};
use crate::{Error, Reply, Result};

#[derive(NetworkBehaviour)]
struct Visitor {
    mdns: Toggle<mdns::tokio::Behaviour>,
    pairing: Streams,
    /// Unused, but the transport needs it alive.
    relayed: libp2p::relay::client::Behaviour,
}

/// Takes `sealed` to the inviter, at the ticket's addresses or those in `settings`. Silence
/// means that it could not be reached.
pub async fn knock(
    joiner: &Joiner,
    key: &DeviceKey,
    sealed: Vec<u8>,
    settings: &Settings,
) -> Result<Reply> {
    let Some(inviter) = address::peer_of(joiner.ticket.inviter) else { return Ok(Reply::Silence) };
    let mut swarm = behaviour::swarm(key, |key, relayed| {
        let mdns = behaviour::discovery(key, settings.mdns)?;
        Ok(Visitor { mdns, pairing: Streams::new(behaviour::PAIRING), relayed })
    })?;
    let mut addresses = address::addresses_in(&joiner.ticket);
    for peer in &settings.peers {
        addresses.extend(peer.clone().resolve().await);
    }
    let connect = async {
        let mut dialling = 0;
        loop {
            // One at a time, since some other device may answer at any of them.
            for address in addresses.drain(..) {
                let dial = DialOpts::peer_id(inviter)
                    .condition(PeerCondition::Always)
                    .addresses(vec![address]);
                dialling += usize::from(swarm.dial(dial.build()).is_ok());
            }
            if dialling == 0 && !settings.mdns {
                return None;
            }
            match swarm.select_next_some().await {
                SwarmEvent::ConnectionEstablished { connection_id, endpoint, .. } => {
                    return Some((connection_id, address::dialable(endpoint.get_remote_address())));
                }
                SwarmEvent::OutgoingConnectionError { .. } => dialling -= 1,
                SwarmEvent::Behaviour(VisitorEvent::Mdns(mdns::Event::Discovered(found))) => {
                    addresses.extend(
                        found
                            .into_iter()
                            .filter(|(peer, _)| *peer == inviter)
                            .map(|(_, address)| address),
                    );
                }
                _ => {}
            }
        }
    };
    let Ok(Some((connection, address))) = tokio::time::timeout(DIAL_TIME, connect).await else {
        return Ok(Reply::Silence);
    };
    let stream = swarm.behaviour_mut().pairing.open(inviter, connection);
    let call = async { door::call(stream.await?, &Call::Join(sealed.into())).await };
    let said = door::call_and_hang_up(swarm, inviter, call).await?;
    let reply = match said {
        Said::Admitted(certificates) => joiner
            .handle_certificates(certificates)
            .map(|membership| Reply::Admitted(membership, address)),
        Said::Refused(sealed) => joiner.handle_refusal(&sealed).map(Reply::Refused),
        _ => None,
    };
    reply.ok_or(Error::UnknownTicket)
}
