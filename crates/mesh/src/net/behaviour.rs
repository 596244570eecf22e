//! Putting libp2p's transports and behaviours together.

use std::time::Duration;

use libp2p::{
    Swarm, SwarmBuilder, connection_limits, dcutr, gossipsub, identify,
    identity::Keypair,
    mdns, noise, ping, relay,
    swarm::{NetworkBehaviour, behaviour::toggle::Toggle},
    tcp, yamux,
};
use meshnode_store::DeviceKey;

use super::{DIAL_TIME, Settings, gate::Gate, pool::Pool, streams::Streams};
use crate::{Error, Result};

pub(super) const PAIRING: &str = "/meshnode/pairing/1";
const MDNS_QUERY_INTERVAL: Duration = Duration::from_secs(60);
/// This is long, since gossipsub's upkeep is all that would wake an idle device often.
const GOSSIP_UPKEEP_INTERVAL: Duration = Duration::from_secs(10);
const MAX_PENDING_INCOMING: u32 = 128;

/// All that a member's device runs.
#[derive(NetworkBehaviour)]
pub(super) struct Behaviour {
    limits: connection_limits::Behaviour,
    pub mdns: Toggle<mdns::tokio::Behaviour>,
    pub pairing: Streams,
    pub letters: Streams,
    pub members: Gate<Members>,
}

/// What only members reach.
#[derive(NetworkBehaviour)]
pub(super) struct Members {
    pub sync: Streams,
    pub vaults: Streams,
    pub gossip: gossipsub::Behaviour,
    /// Tells a device behind NAT its outside address, which hole punching needs.
    identify: identify::Behaviour,
    ping: ping::Behaviour,
    relay: Toggle<relay::Behaviour>,
    relayed: relay::client::Behaviour,
    hole_punching: dcutr::Behaviour,
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Network(error.to_string())
}

/// A swarm for `key`, on QUIC, TCP and relayed connections.
pub(super) fn swarm<B: NetworkBehaviour>(
    key: &DeviceKey,
    behaviour: impl FnOnce(&Keypair, relay::client::Behaviour) -> Result<B>,
) -> Result<Swarm<B>> {
    let keypair = Keypair::ed25519_from_bytes(key.signing_seed()).map_err(failed)?;
    let builder = SwarmBuilder::with_existing_identity(keypair).with_tokio();
    let builder = builder
        .with_tcp(tcp::Config::default(), noise::Config::new, yamux::Config::default)
        .map_err(failed)?;
    let builder = builder
        .with_quic()
        .with_relay_client(noise::Config::new, yamux::Config::default)
        .map_err(failed)?;
    let builder =
        builder.with_behaviour(|key, relayed| Ok(behaviour(key, relayed)?)).map_err(failed)?;
    Ok(builder.with_swarm_config(|config| config).with_connection_timeout(DIAL_TIME).build())
}

/// Discovery by mDNS, which is switched off unless it is `wanted`.
pub(super) fn discovery(key: &Keypair, wanted: bool) -> Result<Toggle<mdns::tokio::Behaviour>> {
    let config = mdns::Config { query_interval: MDNS_QUERY_INTERVAL, ..Default::default() };
    if !wanted {
        return Ok(Toggle::from(None));
    }
    let mdns = mdns::tokio::Behaviour::new(config, key.public().to_peer_id()).map_err(failed)?;
    Ok(Toggle::from(Some(mdns)))
}

impl Behaviour {
    pub fn new(
        key: &Keypair,
        relayed: relay::client::Behaviour,
        settings: &Settings,
        pool: Pool,
    ) -> Result<Self> {
        let peer = key.public().to_peer_id();
        let mut gossip = gossipsub::ConfigBuilder::default();
        gossip.heartbeat_interval(GOSSIP_UPKEEP_INTERVAL).validate_messages().flood_publish(true);
        let signed = gossipsub::MessageAuthenticity::Signed(key.clone());
        let identify = identify::Config::new("/meshnode/1".to_owned(), key.public());
        let members = Members {
            sync: Streams::new("/meshnode/sync/1"),
            vaults: Streams::new("/meshnode/vault/1"),
            gossip: gossipsub::Behaviour::new(signed, gossip.build().map_err(failed)?)
                .map_err(failed)?,
            identify: identify::Behaviour::new(identify.with_cache_size(0)),
            ping: ping::Behaviour::default(),
            relay: settings.relay.then(|| relay::Behaviour::new(peer, unlimited_relay())).into(),
            relayed,
            hole_punching: dcutr::Behaviour::new(peer),
        };
        let limits = connection_limits::ConnectionLimits::default()
            .with_max_pending_incoming(Some(MAX_PENDING_INCOMING));
        Ok(Self {
            limits: connection_limits::Behaviour::new(limits),
            mdns: discovery(key, settings.mdns)?,
            pairing: Streams::new(PAIRING),
            letters: Streams::new(super::letters::PROTOCOL),
            members: Gate::new(members, pool),
        })
    }
}

/// libp2p's limits suit a relay that serves strangers. This one serves only members.
fn unlimited_relay() -> relay::Config {
    relay::Config {
        max_circuits: 4096,
        max_circuits_per_peer: 256,
        max_circuit_duration: Duration::from_hours(7 * 24),
        // Zero means no limit.
        max_circuit_bytes: 0,
        reservation_rate_limiters: Vec::new(),
        circuit_src_rate_limiters: Vec::new(),
        ..Default::default()
    }
}
