//! What a key that is not a member's can reach.

use std::time::Duration;

use futures::StreamExt;
use libp2p::{
    Multiaddr, SwarmBuilder, identify,
    multiaddr::Protocol,
    noise, ping, relay,
    swarm::{NetworkBehaviour, SwarmEvent},
    tcp, yamux,
};

use crate::{running::TCP, world::World};

#[derive(NetworkBehaviour)]
struct Stranger {
    identify: identify::Behaviour,
    ping: ping::Behaviour,
    relayed: relay::client::Behaviour,
}

#[tokio::test]
async fn a_stranger_gets_no_identity_ping_or_relay_and_is_hung_up_on() {
    let world = World::new();
    let server = world.founder("server");
    let _daemon = server.daemon(TCP);
    let address: Multiaddr =
        server.json(&["daemon", "status"])["listen"][0].as_str().unwrap().parse().unwrap();
    let builder = SwarmBuilder::with_new_identity().with_tokio().with_tcp(
        tcp::Config::default(),
        noise::Config::new,
        yamux::Config::default,
    );
    let builder = builder
        .unwrap()
        .with_relay_client(noise::Config::new, yamux::Config::default)
        .unwrap()
        .with_behaviour(|key, relayed| Stranger {
            identify: identify::Behaviour::new(identify::Config::new(String::new(), key.public())),
            ping: ping::Behaviour::default(),
            relayed,
        });
    let mut stranger = builder
        .unwrap()
        .with_swarm_config(|config| config.with_idle_connection_timeout(Duration::from_secs(3600)))
        .build();
    stranger.dial(address.clone()).unwrap();
    let mut refusals = Vec::new();
    loop {
        match stranger.select_next_some().await {
            SwarmEvent::ConnectionEstablished { peer_id, .. } => {
                stranger
                    .listen_on(
                        address.clone().with(Protocol::P2p(peer_id)).with(Protocol::P2pCircuit),
                    )
                    .unwrap();
            }
            SwarmEvent::Behaviour(StrangerEvent::Identify(identify::Event::Error { .. })) => {
                refusals.push("identify")
            }
            SwarmEvent::Behaviour(StrangerEvent::Ping(ping::Event {
                result: Err(ping::Failure::Unsupported),
                ..
            })) => refusals.push("ping"),
            SwarmEvent::ListenerClosed { reason: Err(_), .. } => refusals.push("relay"),
            SwarmEvent::ConnectionClosed { .. } => break,
            SwarmEvent::Behaviour(StrangerEvent::Identify(event)) => panic!("{event:?}"),
            SwarmEvent::Behaviour(StrangerEvent::Ping(event)) => panic!("{event:?}"),
            _ => {}
        }
    }
    refusals.sort_unstable();
    assert_eq!(refusals, ["identify", "ping", "relay"]);
}

#[test]
fn another_households_device_gets_nothing() {
    let world = World::new();
    let server = world.founder("server");
    let neighbour = world.founder("neighbour");
    let _daemon = server.daemon(TCP);
    server.remember("ours");
    let root = server.root();
    let address = server.json(&["daemon", "status"])["listen"][0].clone();
    world.file("neighbour/config.toml", format!("peers = [{address}]"));
    neighbour.remember("theirs");
    neighbour.fails(&["sync"]);
    assert_eq!((neighbour.texts(), server.root()), (vec!["theirs".to_owned()], root));
}
