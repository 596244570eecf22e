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
    Address, behaviour, frames,
    pairing::{self, STRANGER_TIME},
    streams::Streams,
};
use crate::{Error, Result};

pub(super) const PROTOCOL: &str = "/meshnode/message/1";
const MAX_BYTES: usize = 1 << 20;
/// The answer is one boolean.
const MAX_ANSWER_BYTES: usize = 16;

/// A function that is given an envelope, and returns whether it has stored it. It may block.
pub type Letterbox = Arc<dyn Fn(&[u8]) -> bool + Send + Sync>;

/// Reads one envelope, hands it to `letterbox`, and tells the sender whether it was taken.
pub(super) async fn take(mut stream: Stream, letterbox: Option<Letterbox>) -> std::io::Result<()> {
    let letter = frames::within(STRANGER_TIME, frames::read(&mut stream, MAX_BYTES)).await?;
    let store = move || match (letterbox, letter) {
        (Some(letterbox), Some(letter)) => letterbox(&letter),
        _ => false,
    };
    frames::within(STRANGER_TIME, async {
        let was_taken = tokio::task::spawn_blocking(store).await?;
        frames::send(&mut stream, &was_taken).await?;
        stream.close().await
    })
    .await
}

/// All that runs while one envelope is sent.
#[derive(NetworkBehaviour)]
struct SenderBehaviour {
    letters: Streams,
    /// Unused, but the transport needs it alive.
    relayed: libp2p::relay::client::Behaviour,
}

/// Hands `letter` to whoever answers at `address`, and says whether they took it. `key` should
/// be used for nothing else.
pub async fn post(key: &DeviceKey, address: Address, letter: &[u8]) -> Result<bool> {
    let mut swarm = behaviour::swarm(key, |_, relayed| {
        Ok(SenderBehaviour { letters: Streams::new(PROTOCOL), relayed })
    })?;
    let mut dialling = 0;
    for resolved in address.clone().resolve().await {
        if swarm.dial(resolved).is_ok() {
            dialling += 1;
        }
    }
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
        Ok(frames::receive(&mut stream, MAX_ANSWER_BYTES).await?)
    };
    pairing::call_and_hang_up(swarm, peer, call).await
}
