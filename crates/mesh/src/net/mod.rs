//! Live sync over libp2p: QUIC, and TCP with Noise.
//!
//! A device dials only its household's members and the addresses that its owner configured.
//! There is no bootstrap node. A key that is not a member reaches only the pairing and
//! message protocols.

mod address;
mod behaviour;
mod connections;
mod dialing;
mod driver;
mod frames;
mod gate;
mod heartbeat;
mod knock;
mod letters;
mod pairing;
mod pool;
mod rate_limit;
mod round;
mod schedule;
mod streams;
mod transfer;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

pub use address::{
    Address, BadAddress, DEFAULT_PORT, addresses_for_ticket, addresses_in, default_listeners,
    is_loopback,
};
pub use knock::knock;
pub use letters::{Letterbox, post};
pub use libp2p::Multiaddr;
use meshnode_proto::{DeviceId, EntityId, sync::Direction};
use meshnode_store::Store;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use crate::{Error, Result};

/// How long a dial may take, handshake included.
const DIAL_TIME: Duration = Duration::from_secs(3);

/// How long a device waits for its connections to close before it stops.
const CLOSE_TIME: Duration = Duration::from_millis(375);

/// How a device takes part in the network.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Settings {
    /// Where to listen. With none, the device only dials and announces nothing.
    pub listen: Vec<Multiaddr>,
    /// Addresses at which some member can be found.
    pub peers: Vec<Address>,
    /// Whether to look for members on the local network.
    pub mdns: bool,
    /// Whether to relay for members that cannot reach each other.
    pub relay: bool,
    /// How many of each member's vaults to keep.
    pub vaults_kept: usize,
}

/// What the network reports as it runs. None of it holds content.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum News {
    /// This device listens at these addresses now.
    Listening(Vec<Multiaddr>),
    /// A member was reached, or reached this device.
    Connected(DeviceId, Path),
    /// The last connection to a member closed.
    Disconnected(DeviceId),
    /// A ticket admitted this device.
    Admitted(DeviceId),
    /// Progress of a round: how many events have arrived from one member, and about how many will.
    Receiving(u64, u64),
    /// Something failed, and will be tried again.
    Trouble(String),
}

/// How a member is reached.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Path {
    /// Directly, at this address.
    Direct(String),
    /// By a connection that this member relays.
    Relayed(DeviceId),
    /// Not connected, but its heartbeats come through this member, as its events will.
    Through(DeviceId),
}

/// The state of a running network.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Overview {
    /// Where it listens.
    pub listen: Vec<String>,
    /// The members that are online, with their path and, once they have said it, their version.
    pub online: BTreeMap<DeviceId, (Path, Option<String>)>,
    /// The entities that the processes of each online member act for.
    pub attended: BTreeMap<DeviceId, Vec<EntityId>>,
}

/// What one round with every reachable member did.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Rounds {
    /// Events that are new here.
    pub received: u64,
    /// The most events that went to any one member.
    pub sent: u64,
    /// The members with which a round was completed.
    pub reached: Vec<DeviceId>,
    /// The members with which a round broke off, and why.
    pub broken: Vec<(DeviceId, String)>,
}

/// A vault on its way to or from a member.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Transfer {
    /// Have the member keep this file.
    Put(PathBuf),
    /// Write a vault that the member keeps to this file. The number says how many newer vaults to
    /// skip, so 0 asks for the newest.
    Get(PathBuf, usize),
}

/// What a [`Handle`] asks of the driver. Each is described at the method that sends it.
enum Command {
    Changed,
    Letterbox(Letterbox),
    Hints(BTreeMap<DeviceId, Vec<String>>),
    Sync(Direction, oneshot::Sender<Rounds>),
    Transfer(DeviceId, Transfer, oneshot::Sender<Result<(), String>>),
    Overview(oneshot::Sender<Overview>),
    Attended(std::sync::mpsc::Sender<BTreeMap<DeviceId, Vec<EntityId>>>),
}

/// Talks to a running network, which stops when the last handle is dropped.
#[derive(Clone)]
pub struct Handle {
    /// The key that the network runs under.
    pub device: DeviceId,
    commands: mpsc::UnboundedSender<Command>,
}

/// Starts this device's part in the network. The future runs it, and needs a Tokio runtime.
pub fn start(
    store: Store,
    settings: Settings,
    report: impl Fn(News) + Send + Sync + 'static,
) -> (Handle, impl Future<Output = Result<()>>) {
    let (commands, received) = mpsc::unbounded_channel();
    let handle = Handle { device: store.key().id(), commands };
    let running = driver::run(store, settings, Arc::new(report), received);
    (handle, running)
}

impl Handle {
    /// Says that the home may have changed.
    pub fn changed(&self) {
        let _ = self.commands.send(Command::Changed);
    }

    /// Has other households' envelopes go to `letterbox`. Until then, all are refused.
    pub fn take_letters(&self, letterbox: Letterbox) {
        let _ = self.commands.send(Command::Letterbox(letterbox));
    }

    /// Says where members have said that they listen.
    pub fn hints(&self, hints: BTreeMap<DeviceId, Vec<String>>) {
        let _ = self.commands.send(Command::Hints(hints));
    }

    /// Sends a command that carries a reply channel, and waits for the reply.
    async fn ask<T>(&self, command: impl FnOnce(oneshot::Sender<T>) -> Command) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let _ = self.commands.send(command(reply));
        answer.await.map_err(|_| Error::Network("the network is restarting".to_owned()))
    }

    /// Tries one round with every member.
    pub async fn sync(&self, direction: Direction) -> Result<Rounds> {
        self.ask(|reply| Command::Sync(direction, reply)).await
    }

    /// Moves a vault to or from `member`.
    pub async fn transfer(&self, member: DeviceId, transfer: Transfer) -> Result<()> {
        // This connects, and tells the member of any device that it does not know.
        self.sync(Direction::Push).await?;
        self.ask(|reply| Command::Transfer(member, transfer, reply)).await?.map_err(Error::Network)
    }

    /// The entities that each member that is online acts for. This blocks, so call it on a thread
    /// other than the network's.
    pub fn attended(&self) -> BTreeMap<DeviceId, Vec<EntityId>> {
        let (reply, answer) = std::sync::mpsc::channel();
        let _ = self.commands.send(Command::Attended(reply));
        answer.recv_timeout(DIAL_TIME).unwrap_or_default()
    }

    /// Stores what the members have last said, and describes the network.
    pub async fn overview(&self) -> Result<Overview> {
        self.ask(Command::Overview).await
    }
}
