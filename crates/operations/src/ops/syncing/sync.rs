//! The steps of a sync: pulling and pushing through backends, and rounds with live devices.

use meshnode_error::{Error, Result};
use meshnode_mesh::{Backend, Round, Trouble, Use};
use meshnode_proto::{DeviceId, millis::DAY, sync::Direction};
use meshnode_session::{Authority, Checked, Effect, Operation, Session, Stage, names::Names};
use schemars::JsonSchema;
use serde::Serialize;

use super::{SyncError, error::messages};
use crate::{live, ops::syncing::attempts::Attempts};

/// The longest that a former key is kept, in milliseconds. A thief would get it too.
const FORMER_KEY_TIME: i64 = 30 * DAY;

/// What a sync did.
#[derive(Debug, Default, Serialize, JsonSchema)]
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
    /// Changes from before this device joined that were written again.
    pub carried: u64,
    /// The devices that were reached live.
    pub reached: Vec<String>,
    /// How many backends were synced.
    pub backends: usize,
    /// Devices that this sync let in.
    pub admitted: Vec<String>,
    /// Seeds that are not whole yet, or that wait for earlier ones.
    pub waiting: usize,
    /// Files that could not be used, each reported once.
    pub skipped: Vec<Trouble>,
    /// This device's own seeds that were damaged, and have been written again.
    pub repaired: Vec<Trouble>,
    /// Claims to tasks that have lost to another's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
    /// What failed. The rest was synced all the same.
    #[serde(serialize_with = "messages")]
    #[schemars(with = "Vec<String>")]
    pub failures: Vec<Error>,
}

impl Synced {
    /// Syncs each of `backends`, and takes those that fail off the list.
    pub(crate) fn sync_backends(
        &mut self,
        session: &mut Session,
        backends: &mut Vec<Backend>,
        direction: Direction,
    ) -> Result<()> {
        let stage = if direction == Direction::Pull { Stage::Receiving } else { Stage::Sending };
        let tried = std::mem::take(backends);
        let mut admitted = Vec::new();
        {
            let (store, mut progress) = session.store_reporting(stage)?;
            for backend in &tried {
                match backend.sync(store, direction, &mut progress) {
                    Ok(mut round) => {
                        admitted.append(&mut round.pulled.admitted);
                        self.add_round(round);
                        backends.push(backend.clone());
                    }
                    Err(error) => self.failures.push(error.into()),
                }
            }
        }
        for backend in tried {
            let has_worked = backends.contains(&backend);
            // A pull that works does not show that pushes do.
            if !has_worked || direction != Direction::Pull {
                Attempts::note(session, Use::Sync, &backend.to_string(), has_worked);
            }
        }
        self.backends = backends.len();
        self.admitted.extend(names_of(session, &admitted)?);
        Ok(())
    }

    fn add_round(&mut self, Round { pulled, pushed }: Round) {
        self.received += pulled.intake.added;
        self.sent = self.sent.max(pushed.events.saturating_sub(self.received));
        self.waiting += pulled.waiting;
        self.skipped.extend(pulled.troubles);
        self.repaired.extend(pushed.repaired);
    }

    /// Takes in all that the backends hold, and then drops a former key that is no longer needed.
    ///
    /// A copied home keeps its former key until it has read the seeds written under that key,
    /// since they may be addressed to no other.
    pub(crate) fn pull_backends(
        &mut self,
        session: &mut Session,
        backends: &mut Vec<Backend>,
    ) -> Result<()> {
        let device = session.store()?.key().id();
        let tried = backends.len();
        self.sync_backends(session, backends, Direction::Pull)?;

        let oldest_key = session.home.keys()?[0].id();
        let now = session.ambient.now();
        if oldest_key == device {
            return Ok(());
        }
        let has_old_seeds = |backend: &Backend| backend.has_seeds_of(oldest_key, &session.home);
        let has_read_all =
            backends.len() == tried && self.waiting == 0 && backends.iter().all(has_old_seeds);
        let admitted = session
            .read(|view| Ok(view.membership.device(device).map(|device| device.admitted)))?;
        let is_overdue = admitted.is_some_and(|admitted| now > admitted.plus(FORMER_KEY_TIME));
        if has_read_all || is_overdue {
            session.drop_former_keys()?;
        }
        Ok(())
    }

    /// Runs one round with every member that answers.
    pub(crate) fn sync_live(&mut self, session: &mut Session, direction: Direction) -> Result<()> {
        let rounds = match live::sync(session, direction) {
            Ok(rounds) => rounds,
            Err(error) => {
                self.failures.push(error);
                return Ok(());
            }
        };
        self.received += rounds.received;
        self.sent = self.sent.max(rounds.sent);
        let names = session.read(Names::of)?;
        self.reached = rounds.reached.into_iter().map(|device| names.get(device)).collect();
        for (device, why) in rounds.broken {
            self.failures.push(SyncError::BrokeOff { device: names.get(device), why }.into());
        }
        Ok(())
    }
}

fn names_of(session: &mut Session, devices: &[DeviceId]) -> Result<Vec<String>> {
    let names = session.read(Names::of)?;
    Ok(devices.iter().map(|&device| names.get(device)).collect())
}

/// The backends that this device syncs through.
pub(crate) fn all_backends(session: &mut Session) -> Result<Vec<Backend>> {
    session.read(|view| Ok(Backend::all(view, Use::Sync)?))
}

/// Syncs through one backend alone.
pub struct SyncBackend(pub Backend, pub Direction);

impl Operation for SyncBackend {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Synced;

    fn run(self, session: &mut Checked<Self>) -> Result<Synced> {
        let Self(backend, direction) = self;
        session.claim_home()?;
        let mut synced = Synced::default();
        synced.sync_backends(session, &mut vec![backend], direction)?;
        Ok(synced)
    }
}

/// Destroys the sealed content whose week is over, and clears what a full disk left of any.
pub(crate) fn finish_erases(session: &mut Session) -> Result<()> {
    let now = session.ambient.now();
    if session.read(|view| Ok(view.is_unscrubbed()? || view.has_due_erases(now)?))? {
        // Every write ends by doing both.
        session.write(|_| Ok(()))?;
    }
    Ok(())
}

/// Destroys all that the home has of the erases whose week is over, in its git mirrors and kept
/// vaults too.
pub(crate) fn let_go_of_erased(session: &mut Session) -> Result<()> {
    finish_erases(session)?;
    Ok(meshnode_mesh::drop_erased_copies(session.store()?)?)
}
