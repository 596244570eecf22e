//! The part that runs libp2p, and records the daemon's starts and stops.

use std::{sync::Arc, time::Duration};

use meshnode_error::{Error, Result};
use meshnode_identity::Device;
use meshnode_mesh::net::{self, Handle, News, Path, Settings};
use meshnode_proto::sync::Direction;
use meshnode_session::Config;
use meshnode_store::Error as StoreError;
use tokio::{sync::watch, time::timeout};

use super::shared::{Shared, Worker};

pub(super) const NAME: &str = "network";
/// Listeners report their addresses one by one. They are all in once none has come for this long.
const SETTLING: Duration = Duration::from_millis(50);
const FAREWELL: Duration = Duration::from_millis(500);

fn settings(config: &Config) -> Settings {
    Settings {
        listen: config.listen.clone(),
        peers: config.peers.clone(),
        // There is nobody to find or be found by on loopback.
        mdns: config.mdns
            && (config.listen.is_empty() || !config.listen.iter().all(net::is_loopback)),
        relay: config.relay,
        vaults_kept: config.vault_keep.get(),
    }
}

fn describe(news: News) -> Option<String> {
    Some(match news {
        News::Connected(device, Path::Direct(address)) => {
            format!("connected to {} at {address}", device.short())
        }
        News::Connected(device, Path::Relayed(via) | Path::Through(via)) => {
            format!("connected to {} through {}", device.short(), via.short())
        }
        News::Disconnected(device) => format!("lost {}", device.short()),
        News::Admitted(device) => format!("admitted {}", device.short()),
        News::Trouble(trouble) => trouble,
        News::Listening(_) | News::Receiving(..) => return None,
    })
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

/// Runs until the daemon stops, or until the settings or the device's key change.
pub(super) async fn run(shared: Arc<Shared>) -> Result<()> {
    let worker = shared.worker();
    let store = worker
        .run(|session| session.claim_home().and_then(|()| Ok(session.store()?.reopen()?)))
        .await?;
    let wanted = settings(&shared.config.borrow());
    let listen =
        if wanted.listen.is_empty() { net::default_listeners() } else { wanted.listen.clone() };
    let (listening, addresses) = watch::channel(Vec::new());
    let reporter = shared.clone();
    let (handle, network) =
        net::start(store, Settings { listen, ..wanted.clone() }, move |news| match news {
            News::Listening(now) => {
                drop(listening.send(now.iter().map(ToString::to_string).collect()))
            }
            news => describe(news).into_iter().for_each(|line| reporter.say(&line)),
        });
    let attend = async {
        let attended =
            attend(&shared, &worker, handle, addresses, |config| settings(config) != wanted).await;
        // With its last handle gone, the network says goodbye and ends.
        shared.network.send_replace(None);
        attended
    };
    let ended = tokio::try_join!(attend, async { network.await.map_err(Error::from) });
    shared.network.send_replace(None);
    match ended {
        Ok(_) => Ok(()),
        Err(error) if matches!(error.find(), Some(meshnode_mesh::Error::Rekeyed)) => Ok(()),
        Err(error) => Err(error),
    }
}

async fn attend(
    shared: &Arc<Shared>,
    worker: &Worker,
    network: Handle,
    mut addresses: watch::Receiver<Vec<String>>,
    is_outdated: impl Fn(&Config) -> bool,
) -> Result<()> {
    let (mut config, mut sight) = (shared.config.subscribe(), shared.sight.subscribe());
    let mut hints = sight.borrow().hints.clone();
    network.take_letters(super::consciousness::letterbox(shared));
    network.hints(hints.clone());
    let _ = timeout(20 * SETTLING, addresses.changed()).await;
    while let Ok(Ok(())) = timeout(SETTLING, addresses.changed()).await {}
    let listening = addresses.borrow().clone();
    shared.say(&format!("listening on {}", listening.join(" ")));
    let version = env!("CARGO_PKG_VERSION").to_owned();
    worker
        .run(|session| {
            session.write(|writer| if_possible(Device::record_start(writer, version, listening)))
        })
        .await?;
    shared.network.send_replace(Some(network.clone()));
    shared.recovered(NAME);
    network.changed();
    loop {
        tokio::select! {
            _ = config.changed() => if is_outdated(&config.borrow()) {
                return Ok(());
            },
            _ = sight.changed() => {
                let sight = sight.borrow();
                if sight.device != network.device {
                    return Ok(());
                }
                if hints != sight.hints {
                    hints.clone_from(&sight.hints);
                    network.hints(hints.clone());
                }
            }
            () = shared.stopped() => {
                let _ = timeout(FAREWELL, network.sync(Direction::Push)).await;
                return Ok(());
            }
        }
    }
}

pub(super) async fn record_stop(worker: &Worker) -> Result<()> {
    worker.run(|session| session.write(|writer| if_possible(Device::record_stop(writer)))).await
}
