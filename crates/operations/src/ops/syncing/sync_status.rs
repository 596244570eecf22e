//! What each device has, and what is waiting.

use meshnode_error::Result;
use meshnode_memory::timestamp;
use meshnode_mesh::{Backend, Peer, Trouble, Use};
use meshnode_proto::{DeviceId, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, names::Names};
use schemars::JsonSchema;
use serde::Serialize;

use crate::control;

/// Says what each device has, and what is waiting, as of the last sync.
pub struct SyncStatus;

/// The state of sync.
#[derive(Debug, Serialize, JsonSchema)]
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
#[derive(Debug, Serialize, JsonSchema)]
pub struct PeerState {
    /// Its name.
    pub name: String,
    /// Its key.
    pub id: DeviceId,
    /// When it last spoke.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    #[schemars(with = "Option<String>")]
    pub last_heard: Option<Time>,
    /// Events held here that it is not known to have.
    pub behind: u64,
    /// Events that it has and that have not arrived here.
    pub ahead: u64,
}

/// One backend.
#[derive(Debug, Serialize, JsonSchema)]
pub struct BackendState {
    /// `folder` or `git`.
    pub kind: &'static str,
    /// Where it is.
    pub location: String,
    /// Why it cannot be used now.
    pub problem: Option<String>,
    /// Events that the next push will put there.
    pub unpushed: u64,
    /// Seeds there that wait for earlier ones.
    pub waiting_seeds: usize,
    /// Members whose seeds there are not addressed to this device yet.
    pub closed: Vec<String>,
    /// Files there that could not be used.
    pub skipped: Vec<Trouble>,
}

impl Operation for SyncStatus {
    // A backend's address may hold a password.
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = SyncState;

    fn run(self, session: &mut Checked<Self>) -> Result<SyncState> {
        let (now, home) = (session.ambient.now(), session.home.clone());
        // Asking the daemon has it store what the others have last said.
        control::status(&home)?;
        session.read(|view| {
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
            for backend in Backend::all(view, Use::Sync)? {
                let backlog = backend.backlog(view, &home)?;
                backends.push(BackendState {
                    kind: backend.kind(),
                    location: backend.to_string(),
                    problem: backend.check().err().map(|error| error.to_string()),
                    unpushed: backlog.unpushed,
                    waiting_seeds: backlog.early_seeds,
                    closed: backlog.closed.into_iter().map(|device| names.get(device)).collect(),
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
