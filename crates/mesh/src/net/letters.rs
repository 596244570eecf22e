//! The message protocol: one envelope from another household, and whether it was taken.
//! Nothing here reads it.

use std::sync::Arc;

use futures::{AsyncWriteExt, StreamExt};
use libp2p::{
    Stream,
    swarm::{NetworkBehaviour, SwarmEvent},
};
use meshnode_store::DeviceKey;

use super::{
    Address, behaviour,
    door::{self, STRANGER_TIME},
    frames,
    streams::Streams,
};
use crate::{Error, Result};

pub(super) const PROTOCOL: &str = "/meshnode/message/1";
const MAX_BYTES: usize = 1 << 20;

/// Says whether it has stored an envelope. It may block.
pub type Letterbox = Arc<dyn Fn(&[u8]) -> bool + Send + Sync>;

pub(super) async fn take(mut stream: Stream, letterbox: Option<Letterbox>) -> std::io::Result<()> {
    let letter = frames::within(STRANGER_TIME, frames::read(&mut stream, MAX_BYTES)).await?;
    let store = move || letterbox.zip(letter).is_some_and(|(letterbox, letter)| letterbox(&letter));
    frames::within(STRANGER_TIME, async {
        frames::send(&mut stream, &tokio::task::spawn_blocking(store).await?).await?;
        stream.close().await
    })
    .await
}

#[derive(NetworkBehaviour)]
struct Courier {
    letters: Streams,
    /// Unused, but the transport needs it alive.
    relayed: libp2p::relay::client::Behaviour,
}

/// Hands `letter` to whoever answers at `address`, and says whether they took it. `key` should
/// be used for nothing else.
pub async fn post(key: &DeviceKey, address: Address, letter: &[u8]) -> Result<bool> {
    let mut swarm = behaviour::swarm(key, |_, relayed| {
        Ok(Courier { letters: Streams::new(PROTOCOL), relayed })
    })?;
    let mut dialling = address
        .clone()
        .resolve()
        .await
        .into_iter()
        .filter(|it| swarm.dial(it.clone()).is_ok())
        .count();
    let (peer, connection) = loop {
        if dialling == 0 {
            return Err(Error::Network(format!("nothing answers at {address}")));
        }
        match swarm.select_next_some().await {
            SwarmEvent::ConnectionEstablished { peer_id, connection_id, .. } => {
                break (peer_id, connection_id);
            }
            SwarmEvent::OutgoingConnectionError { .. } => dialling -= 1,
            _ => {}
        }
    };
    let stream = swarm.behaviour_mut().letters.open(peer, connection);
    let call = async {
        let mut stream = stream.await?;
        frames::write(&mut stream, letter).await?;
        Ok(frames::receive(&mut stream, 16).await?)
    };
    door::call_and_hang_up(swarm, peer, call).await
}
