//! What each device has, and what is waiting.

use meshnode_error::Result;
use meshnode_memory::timestamp;
use meshnode_mesh::{Backend, Peer, Trouble, Use};
use meshnode_proto::{DeviceId, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, names::Names};
use meshnode_store::{Home, View};
use schemars::JsonSchema;
use serde::Serialize;

use super::BackendKind;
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
    /// Its sort.
    pub kind: BackendKind,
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
        let now = session.ambient.now();
        let home = session.home.clone();
        // Asking the daemon has it store what the others have last said.
        control::status(&home)?;
        session.read(|view| {
            let names = Names::of(view)?;
            Ok(SyncState {
                device: names.get(view.device),
                events: view.event_count(),
                devices: peer_states(view, &names)?,
                backends: backend_states(view, &names, &home)?,
                open_invitations: count_open_invitations(view, now)?,
            })
        })
    }
}

/// The other members, by name.
fn peer_states(view: &View, names: &Names) -> Result<Vec<PeerState>> {
    let mut states = Vec::new();
    for member in view.membership.members().filter(|member| member.id != view.device) {
        let peer = Peer::of(view, member.id)?;
        let (behind, ahead) = match &peer {
            Some(peer) => peer.difference(view)?,
            None => (view.event_count(), 0),
        };
        states.push(PeerState {
            name: names.get(member.id),
            id: member.id,
            last_heard: peer.map(|peer| peer.heard),
            behind,
            ahead,
        });
    }
    states.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(states)
}

fn backend_states(view: &View, names: &Names, home: &Home) -> Result<Vec<BackendState>> {
    let mut states = Vec::new();
    for backend in Backend::all(view, Use::Sync)? {
        let backlog = backend.backlog(view, home)?;
        states.push(BackendState {
            kind: BackendKind::of(&backend),
            location: backend.to_string(),
            problem: backend.check().err().map(|error| error.to_string()),
            unpushed: backlog.unpushed,
            waiting_seeds: backlog.early_seeds,
            closed: backlog.closed.into_iter().map(|device| names.get(device)).collect(),
            skipped: backlog.troubles,
        });
    }
    Ok(states)
}

fn count_open_invitations(view: &View, now: Time) -> Result<usize> {
    let invitations = view.invitations()?;
    let unused = invitations.iter().filter(|invitation| invitation.used_by.is_none());
    Ok(unused.filter(|invitation| invitation.ticket.expires >= now).count())
}
