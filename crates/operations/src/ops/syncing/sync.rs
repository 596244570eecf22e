//! Trading events with the other devices.

use meshnode_error::{Error, Result};
use meshnode_mesh::{Backend, Round, Trouble, Use};
use meshnode_proto::{DeviceId, sync::Direction};
use meshnode_session::{
    Authority, Checked, Effect, Operation, Session, Stage, keep_keys, names::Names,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Legacy, live,
    ops::{
        doctor::Attempts,
        household::{devices::warn_older_builds, pairing, rehome},
        identity::lost_claims,
    },
};

/// The longest that a former key is kept, in milliseconds. A thief would get it too.
const FORMER_KEY_TIME: i64 = 30 * 24 * 60 * 60 * 1000;

/// Pulls from every backend and live device, pushes to them all, or both in that order.
pub struct Sync(pub Direction);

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

pub(crate) fn messages<S: serde::Serializer>(errors: &[Error], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(errors.iter().map(Error::to_string))
}

fn names(session: &mut Session, devices: Vec<DeviceId>) -> Result<Vec<String>> {
    session.read(|view| {
        Names::of(view).map(|names| devices.into_iter().map(|device| names.get(device)).collect())
    })
}

impl Synced {
    /// Syncs each of `backends`, and drops those that fail.
    fn visit(
        &mut self,
        session: &mut Session,
        backends: &mut Vec<Backend>,
        direction: Direction,
    ) -> Result<()> {
        let stage = if direction == Direction::Pull { Stage::Receiving } else { Stage::Sending };
        let mut admitted = Vec::new();
        let tried = backends.clone();
        {
            let (store, mut progress) = session.store_reporting(stage)?;
            backends.retain(|backend| match backend.sync(store, direction, &mut progress) {
                Ok(Round { pulled, pushed }) => {
                    self.received += pulled.intake.added;
                    self.sent = self.sent.max(pushed.events.saturating_sub(self.received));
                    self.waiting += pulled.waiting;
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
        }
        for backend in tried {
            let has_worked = backends.contains(&backend);
            // A pull that works does not show that pushes do.
            if !has_worked || direction != Direction::Pull {
                Attempts::note(session, Use::Sync, &backend.to_string(), has_worked);
            }
        }
        self.backends = backends.len();
        self.admitted.extend(names(session, admitted)?);
        Ok(())
    }

    /// Takes in all that the backends hold. A copied home keeps its former key until it has
    /// read the seeds written under that, which may be addressed to no other.
    fn pull(&mut self, session: &mut Session, backends: &mut Vec<Backend>) -> Result<()> {
        let (device, count) = (session.store()?.key().id(), backends.len());
        self.visit(session, backends, Direction::Pull)?;
        let (former, now) = (session.home.keys()?[0].id(), session.ambient.now());
        if former == device {
            return Ok(());
        }
        let is_seen = |backend: &Backend| backend.has_seeds_of(former, &session.home);
        let has_read_all =
            backends.len() == count && self.waiting == 0 && backends.iter().all(is_seen);
        let admitted = session
            .read(|view| Ok(view.membership.device(device).map(|device| device.admitted)))?;
        if has_read_all || admitted.is_some_and(|admitted| now > admitted.plus(FORMER_KEY_TIME)) {
            session.drop_former_keys()?;
        }
        Ok(())
    }

    fn live(&mut self, session: &mut Session, direction: Direction) -> Result<()> {
        let rounds = match live::sync(session, direction) {
            Ok(rounds) => rounds,
            Err(error) => {
                self.failures.push(error);
                return Ok(());
            }
        };
        (self.received, self.sent) = (self.received + rounds.received, self.sent.max(rounds.sent));
        self.reached = names(session, rounds.reached)?;
        for (device, why) in rounds.broken {
            self.failures
                .push(Legacy::BrokeOff(names(session, vec![device])?.concat(), why).into());
        }
        Ok(())
    }
}

impl Operation for Sync {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Synced;

    fn run(self, session: &mut Checked<Self>) -> Result<Synced> {
        let mut synced = Synced::default();
        let join = match pairing::advance_join(session) {
            // The household that this home is in so far still needs its sync.
            Err(error) if session.home.exists() => {
                synced.failures.push(error);
                Some(false)
            }
            join => join?,
        };
        synced.joined = join != Some(false);
        if !synced.joined && !session.home.exists() {
            return Ok(synced);
        }
        session.claim_home()?;
        let mut backends = session.read(|view| Ok(Backend::all(view, Use::Sync)?))?;
        if self.0 != Direction::Push {
            synced.pull(session, &mut backends)?;
        }
        synced.live(session, self.0)?;
        synced.carried = rehome::write_carried(session)?;
        let has_sealed = keep_keys(session, None)?;
        warn_older_builds(session)?;
        if self.0 != Direction::Pull {
            if synced.carried > 0 || has_sealed {
                synced.live(session, Direction::Push)?;
            }
            synced.visit(session, &mut backends, Direction::Push)?;
        }
        synced.failures.extend(crate::ops::drop_erased_envelopes(session).err());
        synced.failures.extend(let_go_of_erased(session).err());
        let wish = session.scope_request();
        session.read(|view| {
            if let Ok(scope) = wish.scope(view) {
                synced.notices = lost_claims(view, &scope.lens)?;
            }
            synced.joined_as = (join == Some(true)).then_some(Names::of(view)?.get(view.device));
            if synced.joined && !view.membership.is_member(view.device) {
                synced.failures = vec![meshnode_store::Error::Removed.into()];
            } else if synced.joined
                && synced.failures.is_empty()
                && backends.is_empty()
                && synced.reached.is_empty()
            {
                synced.failures.push(if view.membership.members().count() > 1 {
                    Legacy::Unreachable.into()
                } else {
                    Legacy::NoBackend.into()
                });
            }
            Ok(synced)
        })
    }
}

/// Syncs through one backend alone.
pub struct SyncBackend(pub Backend, pub Direction);

impl Operation for SyncBackend {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = Synced;

    fn run(self, session: &mut Checked<Self>) -> Result<Synced> {
        let mut synced = Synced::default();
        session.claim_home()?;
        synced.visit(session, &mut vec![self.0], self.1)?;
        Ok(synced)
    }
}

/// Does what a home leaves for later, and that a command's sync would otherwise see to.
pub fn tidy(session: &mut Session, may_pull: bool) -> Result<()> {
    session.claim_home()?;
    if may_pull && session.home.keys()?[0].id() != session.store()?.key().id() {
        let mut backends = session.read(|view| Ok(Backend::all(view, Use::Sync)?))?;
        Synced::default().pull(session, &mut backends)?;
    }
    rehome::write_carried(session)?;
    keep_keys(session, None)?;
    crate::ops::drop_erased_envelopes(session)?;
    warn_older_builds(session)?;
    finish_erases(session)
}

/// Destroys the sealed content whose week is over, and clears what a full disk left of any.
fn finish_erases(session: &mut Session) -> Result<()> {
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
