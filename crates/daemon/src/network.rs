//! The part that runs libp2p, and records the daemon's starts and stops.

use std::{sync::Arc, time::Duration};

use meshnode_error::{Error, Result};
use meshnode_identity::Device;
use meshnode_mesh::net::{self, Handle, News, Path, Settings};
use meshnode_proto::sync::Direction;
use meshnode_session::Config;
use meshnode_store::Error as StoreError;
use tokio::{sync::watch, time::timeout};
use tracing::{debug, info, warn};

use crate::{VERSION, consciousness, shared::Shared, worker::Worker};

pub(crate) const NAME: &str = "network";
/// How long the first listener gets to report its address.
const FIRST_ADDRESS: Duration = Duration::from_secs(1);
/// Listeners report their addresses one by one. They are all in once none has come for this long.
const SETTLING: Duration = Duration::from_millis(50);
/// How long the last push may take when the daemon stops.
const LAST_PUSH: Duration = Duration::from_millis(500);

/// The network's part of `config`.
fn settings(config: &Config) -> Settings {
    // There is nobody to find or be found by on loopback.
    let is_loopback_only = !config.listen.is_empty() && config.listen.iter().all(net::is_loopback);
    Settings {
        listen: config.listen.clone(),
        peers: config.peers.clone(),
        mdns: config.mdns && !is_loopback_only,
        relay: config.relay,
        vaults_kept: config.vault_keep.get(),
    }
}

/// Logs `news`, or if it says where the network listens, passes that on to `listening`.
fn report(news: News, listening: &watch::Sender<Vec<String>>) {
    match news {
        News::Listening(addresses) => {
            let _ = listening.send(addresses.iter().map(ToString::to_string).collect());
        }
        News::Connected(device, Path::Direct(address)) => {
            info!("connected to {} at {address}", device.short());
        }
        News::Connected(device, Path::Relayed(via) | Path::Through(via)) => {
            info!("connected to {} through {}", device.short(), via.short());
        }
        News::Disconnected(device) => info!("lost {}", device.short()),
        News::Admitted(device) => info!("admitted {}", device.short()),
        News::Receiving(arrived, expected) => {
            debug!("received {arrived} of about {expected} events from a member");
        }
        News::Trouble(trouble) => warn!("{trouble}"),
    }
}

/// Runs until the daemon stops, or until the settings or the device's key change.
pub(crate) async fn run(shared: Arc<Shared>) -> Result<()> {
    let worker = Worker::new(&shared);
    let store = worker
        .run(|session| {
            session.claim_home()?;
            Ok(session.store()?.reopen()?)
        })
        .await?;
    let configured = settings(&shared.config.borrow());
    let mut effective = configured.clone();
    if effective.listen.is_empty() {
        effective.listen = net::default_listeners();
    }
    let (listening, addresses) = watch::channel(Vec::new());
    let (handle, network) = net::start(store, effective, move |news| report(news, &listening));

    let steering = async {
        let steered = steer(&shared, &worker, handle, addresses, &configured).await;
        // With its last handle gone, the network says goodbye and ends.
        shared.network.send_replace(None);
        steered
    };
    let ended = tokio::try_join!(steering, async { network.await.map_err(Error::from) });
    shared.network.send_replace(None);
    match ended {
        Ok(_) => Ok(()),
        // It starts again at once, under the new key.
        Err(error) if matches!(error.find(), Some(meshnode_mesh::Error::Rekeyed)) => Ok(()),
        Err(error) => Err(error),
    }
}

/// Makes a network that has just started known to the other parts, and keeps it up to date.
/// Returns when it is to end.
async fn steer(
    shared: &Arc<Shared>,
    worker: &Worker,
    network: Handle,
    addresses: watch::Receiver<Vec<String>>,
    configured: &Settings,
) -> Result<()> {
    let mut config = shared.config.subscribe();
    let mut home_state = shared.home_state.subscribe();
    let mut hints = home_state.borrow().hints.clone();
    network.take_letters(consciousness::letterbox(shared));
    network.hints(hints.clone());

    let listening = settled_addresses(addresses).await;
    info!("listening on {}", listening.join(" "));
    record_start(worker, listening).await?;
    shared.network.send_replace(Some(network.clone()));
    shared.recovered(NAME);
    network.changed();

    loop {
        tokio::select! {
            _ = config.changed() => {
                if settings(&config.borrow()) != *configured {
                    return Ok(());
                }
            }
            _ = home_state.changed() => {
                let state = home_state.borrow();
                if state.device != network.device {
                    return Ok(());
                }
                if hints != state.hints {
                    hints.clone_from(&state.hints);
                    network.hints(hints.clone());
                }
            }
            () = shared.stopped() => {
                let _ = timeout(LAST_PUSH, network.sync(Direction::Push)).await;
                return Ok(());
            }
        }
    }
}

/// The addresses that the network listens on, once all of its listeners have reported.
async fn settled_addresses(mut addresses: watch::Receiver<Vec<String>>) -> Vec<String> {
    let _ = timeout(FIRST_ADDRESS, addresses.changed()).await;
    while let Ok(Ok(())) = timeout(SETTLING, addresses.changed()).await {}
    addresses.borrow().clone()
}

async fn record_start(worker: &Worker, listening: Vec<String>) -> Result<()> {
    let version = VERSION.to_owned();
    worker
        .run(|session| {
            session.write(|writer| if_possible(Device::record_start(writer, version, listening)))
        })
        .await
}

pub(crate) async fn record_stop(worker: &Worker) -> Result<()> {
    worker.run(|session| session.write(|writer| if_possible(Device::record_stop(writer)))).await
}

/// A device that is removed, or whose record is read-only, runs without recording it.
fn if_possible<T>(recorded: Result<T, StoreError>) -> Result<()> {
    match recorded {
        Ok(_) | Err(StoreError::Removed | StoreError::ReadOnly(..) | StoreError::Invalid(_)) => {
            Ok(())
        }
        Err(error) => Err(error.into()),
    }
}
