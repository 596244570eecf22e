//! Trading events with the other devices.

use std::path::PathBuf;

use meshnode_memory::timestamp;
use meshnode_mesh::{Backend, Peer, Round, Trouble};
use meshnode_proto::{DeviceId, Time, sync::Direction};
use serde::Serialize;

use super::{pairing, rehome};
use crate::{Authority, Error, Node, Operation, Result, Stage, names::Names};

/// Pulls from every backend, pushes to every backend, or both in that order.
pub struct Sync(pub Direction);

/// What a sync did.
#[derive(Debug, Default, Serialize)]
pub struct Synced {
    /// False while this device waits to be admitted.
    pub joined: bool,
    /// This device's name, if this sync completed its joining.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub joined_as: Option<String>,
    /// Events that are new here.
    pub received: u64,
    /// Events handed on, not counting those just received.
    pub sent: u64,
    /// Memories from before this device joined that were written again.
    pub carried: u64,
    /// Devices that this sync let in.
    pub admitted: Vec<String>,
    /// Files that could not be used, each reported once.
    pub skipped: Vec<Trouble>,
    /// This device's own seeds that were damaged, and have been written again.
    pub repaired: Vec<Trouble>,
    /// Backends that failed. The others were synced all the same.
    #[serde(serialize_with = "messages")]
    pub failures: Vec<Error>,
}

fn messages<S: serde::Serializer>(errors: &[Error], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(errors.iter().map(Error::to_string))
}

impl Synced {
    /// Syncs each of `backends` one way, and drops those that fail.
    fn visit(
        &mut self,
        node: &mut Node,
        backends: &mut Vec<Backend>,
        direction: Direction,
    ) -> Result<Vec<DeviceId>> {
        let stage = if direction == Direction::Pull { Stage::Receiving } else { Stage::Sending };
        let (store, mut progress) = node.store_reporting(stage)?;
        let mut admitted = Vec::new();
        backends.retain(|backend| match backend.sync(store, direction, &mut progress) {
            Ok(Round { pulled, pushed }) => {
                self.received += pulled.intake.added;
                self.sent = self.sent.max(pushed.events.saturating_sub(self.received));
                self.skipped.extend(pulled.troubles);
                self.repaired.extend(pushed.repaired);
                admitted.extend(pulled.admitted);
                true
            }
            Err(error) => {
                self.failures.push(error.into());
                false
            }
        });
        Ok(admitted)
    }
}

impl Operation for Sync {
    const AUTHORITY: Authority = Authority::Agent;
    type Output = Synced;

    fn run(self, node: &mut Node) -> Result<Synced> {
        let join = pairing::advance_join(node)?;
        let mut synced = Synced { joined: join != Some(false), ..Synced::default() };
        if !synced.joined && !node.home.exists() {
            return Ok(synced);
        }
        let mut backends = node.read(|view| Ok(Backend::all(view)?))?;
        if backends.is_empty() && synced.joined {
            return Err(Error::NoBackend);
        }
        let mut admitted = Vec::new();
        if self.0 != Direction::Push {
            admitted = synced.visit(node, &mut backends, Direction::Pull)?;
            synced.carried = rehome::write_carried(node)?;
        }
        if self.0 != Direction::Pull {
            synced.visit(node, &mut backends, Direction::Push)?;
        }
        node.read(|view| {
            let names = Names::of(view)?;
            synced.admitted = admitted.into_iter().map(|device| names.get(device)).collect();
            synced.joined_as = (join == Some(true)).then(|| names.get(view.device));
            if synced.joined && !view.membership.is_member(view.device) {
                synced.failures.push(meshnode_store::Error::Removed.into());
            }
            Ok(synced)
        })
    }
}

/// Says what each device has, and what is waiting, as of the last sync.
pub struct SyncStatus;

/// The state of sync.
#[derive(Debug, Serialize)]
pub struct SyncState {
    /// This device's name.
    pub device: String,
    /// The events that it holds.
    pub events: u64,
    /// The other members.
    pub devices: Vec<PeerState>,
    /// The backends.
    pub backends: Vec<BackendState>,
    /// Tickets that can still be used.
    pub open_invitations: usize,
}

/// Another member, as of its last word.
#[derive(Debug, Serialize)]
pub struct PeerState {
    /// Its name.
    pub name: String,
    /// Its key.
    pub id: DeviceId,
    /// When it last spoke.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    pub last_heard: Option<Time>,
    /// Events held here that it is not known to have.
    pub behind: u64,
    /// Events that it has and that have not arrived here.
    pub ahead: u64,
}

/// One backend.
#[derive(Debug, Serialize)]
pub struct BackendState {
    /// `folder`.
    pub kind: &'static str,
    /// Where it is.
    pub location: String,
    /// Why it cannot be used now.
    pub problem: Option<String>,
    /// Events that the next push will put there.
    pub unpushed: u64,
    /// Seeds there that wait for earlier ones.
    pub waiting_seeds: usize,
    /// Files there that could not be used.
    pub skipped: Vec<Trouble>,
}

impl Operation for SyncStatus {
    const AUTHORITY: Authority = Authority::Agent;
    type Output = SyncState;

    fn run(self, node: &mut Node) -> Result<SyncState> {
        let now = node.ambient.now();
        node.read(|view| {
            let (names, events) = (Names::of(view)?, view.event_count());
            let mut devices = Vec::new();
            for id in
                view.membership.members().map(|device| device.id).filter(|&id| id != view.device)
            {
                let peer = Peer::of(view, id)?;
                let (behind, ahead) =
                    peer.as_ref().map_or(Ok((events, 0)), |peer| peer.difference(view))?;
                devices.push(PeerState {
                    name: names.get(id),
                    id,
                    last_heard: peer.map(|peer| peer.heard),
                    behind,
                    ahead,
                });
            }
            devices.sort_by(|a, b| a.name.cmp(&b.name));
            let mut backends = Vec::new();
            for backend in Backend::all(view)? {
                let backlog = backend.backlog(view)?;
                backends.push(BackendState {
                    kind: "folder",
                    location: backend.to_string(),
                    problem: backend.check().err().map(|error| error.to_string()),
                    unpushed: backlog.unpushed,
                    waiting_seeds: backlog.early_seeds,
                    skipped: backlog.troubles,
                });
            }
            let invitations = view.invitations()?;
            let open_invitations = invitations
                .iter()
                .filter(|i| i.used_by.is_none() && i.ticket.expires >= now)
                .count();
            Ok(SyncState {
                device: names.get(view.device),
                events,
                devices,
                backends,
                open_invitations,
            })
        })
    }
}

/// The sorts of backend.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum BackendKind {
    /// A directory that Syncthing, a network share or a USB stick carries
    Folder,
}

/// Adds a place to sync through.
#[derive(Debug, clap::Args)]
pub struct AddBackend {
    /// The sort of place
    #[arg(ignore_case = true)]
    pub kind: BackendKind,
    /// Its path
    #[arg(value_name = "WHERE")]
    pub location: PathBuf,
}

impl Operation for AddBackend {
    const AUTHORITY: Authority = Authority::Owner;
    type Output = String;

    fn run(self, node: &mut Node) -> Result<String> {
        node.store()?;
        let backend = Backend::folder(&self.location, &node.home)?;
        node.write(|writer| Ok(backend.add(writer)?))?;
        Ok(backend.to_string())
    }
}

/// Stops syncing through a place. Its files stay.
#[derive(Debug, clap::Args)]
pub struct RemoveBackend {
    /// The place, as `sync status` shows it
    #[arg(value_name = "WHERE")]
    pub location: PathBuf,
}

impl Operation for RemoveBackend {
    const AUTHORITY: Authority = Authority::Owner;
    type Output = String;

    fn run(self, node: &mut Node) -> Result<String> {
        let spellings = [
            self.location.canonicalize(),
            std::path::absolute(&self.location),
            Ok(self.location.clone()),
        ];
        let is_meant = |backend: &&Backend| {
            spellings.iter().flatten().any(|path| *path == backend.to_string())
        };
        node.write(|writer| {
            let all = Backend::all(writer)?;
            let backend = all.iter().find(is_meant).ok_or_else(|| Error::NoSuchName {
                what: "backend",
                name: self.location.display().to_string(),
                known: all.iter().map(Backend::to_string).collect(),
            })?;
            backend.remove(writer)?;
            Ok(backend.to_string())
        })
    }
}
