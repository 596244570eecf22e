//! A joiner's one call to its inviter.

use futures::StreamExt;
use libp2p::{
    Multiaddr, PeerId, Swarm, mdns,
    swarm::{
        ConnectionId, NetworkBehaviour, SwarmEvent,
        behaviour::toggle::Toggle,
        dial_opts::{DialOpts, PeerCondition},
    },
};
use meshnode_proto::pairing::Joiner;
use meshnode_store::DeviceKey;

use super::{
    DIAL_TIME, Settings, address, behaviour,
    pairing::{self, Call},
    streams::Streams,
};
use crate::{Error, Reply, Result};

/// All that runs while a joiner calls its inviter.
#[derive(NetworkBehaviour)]
struct JoinerBehaviour {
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
        Ok(JoinerBehaviour { mdns, pairing: Streams::new(behaviour::PAIRING), relayed })
    })?;
    let mut addresses = address::addresses_in(&joiner.ticket);
    for peer in &settings.peers {
        addresses.extend(peer.clone().resolve().await);
    }
    let connecting = connect(&mut swarm, inviter, addresses, settings.mdns);
    let Ok(Some((connection, address))) = tokio::time::timeout(DIAL_TIME, connecting).await else {
        return Ok(Reply::Silence);
    };
    let stream = swarm.behaviour_mut().pairing.open(inviter, connection);
    let call = async { pairing::call(stream.await?, &Call::Join(sealed.into())).await };
    let answer = pairing::call_and_hang_up(swarm, inviter, call).await?;
    let reply = match answer {
        pairing::Reply::Admitted(certificates) => joiner
            .handle_certificates(certificates)
            .map(|membership| Reply::Admitted(membership, address)),
        pairing::Reply::Refused(sealed) => joiner.handle_refusal(&sealed).map(Reply::Refused),
        _ => None,
    };
    reply.ok_or(Error::UnknownTicket)
}

/// Dials `inviter` at each of `addresses`, and at any that mDNS finds. Returns the first
/// connection with its address, or `None` once there is nothing left to try.
async fn connect(
    swarm: &mut Swarm<JoinerBehaviour>,
    inviter: PeerId,
    mut addresses: Vec<Multiaddr>,
    uses_mdns: bool,
) -> Option<(ConnectionId, Option<Multiaddr>)> {
    let mut dialling = 0;
    loop {
        // Each has a dial of its own, since some other device may answer at any of them.
        for address in addresses.drain(..) {
            let dial = DialOpts::peer_id(inviter)
                .condition(PeerCondition::Always)
                .addresses(vec![address]);
            if swarm.dial(dial.build()).is_ok() {
                dialling += 1;
            }
        }
        if dialling == 0 && !uses_mdns {
            return None;
        }
        match swarm.select_next_some().await {
            SwarmEvent::ConnectionEstablished { connection_id, endpoint, .. } => {
                return Some((connection_id, address::dialable(endpoint.get_remote_address())));
            }
            SwarmEvent::OutgoingConnectionError { .. } => dialling -= 1,
            SwarmEvent::Behaviour(JoinerBehaviourEvent::Mdns(mdns::Event::Discovered(found))) => {
                for (peer, address) in found {
                    if peer == inviter {
                        addresses.push(address);
                    }
                }
            }
            _ => {}
        }
    }
}
