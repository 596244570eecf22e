//! Trading events with the other devices.

use meshnode_mesh::{Backend, Round, Trouble, Use};
use meshnode_proto::{DeviceId, sync::Direction};
use serde::Serialize;

use super::{
    devices::warn_older_builds, doctor::Attempts, identity::lost_claims, keep_keys, pairing, rehome,
};
use crate::{Authority, Error, Node, Operation, Result, Stage, live, names::Names};

/// The longest that a former key is kept, in milliseconds. A thief would get it too.
const FORMER_KEY_TIME: i64 = 30 * 24 * 60 * 60 * 1000;

/// Pulls from every backend and live device, pushes to them all, or both in that order.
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
    pub failures: Vec<Error>,
}

pub(super) fn messages<S: serde::Serializer>(errors: &[Error], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(errors.iter().map(Error::to_string))
}

fn names(node: &mut Node, devices: Vec<DeviceId>) -> Result<Vec<String>> {
    node.read(|view| {
        Names::of(view).map(|names| devices.into_iter().map(|device| names.get(device)).collect())
    })
}

impl Synced {
    /// Syncs each of `backends`, and drops those that fail.
    fn visit(
        &mut self,
        node: &mut Node,
        backends: &mut Vec<Backend>,
        direction: Direction,
    ) -> Result<()> {
        let stage = if direction == Direction::Pull { Stage::Receiving } else { Stage::Sending };
        let mut admitted = Vec::new();
        let tried = backends.clone();
        {
            let (store, mut progress) = node.store_reporting(stage)?;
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
                Attempts::note(node, Use::Sync, &backend.to_string(), has_worked);
            }
        }
        self.backends = backends.len();
        self.admitted.extend(names(node, admitted)?);
        Ok(())
    }

    /// Takes in all that the backends hold. A copied home keeps its former key until it has
    /// read the seeds written under that, which may be addressed to no other.
    fn pull(&mut self, node: &mut Node, backends: &mut Vec<Backend>) -> Result<()> {
        let (device, count) = (node.store()?.key().id(), backends.len());
        self.visit(node, backends, Direction::Pull)?;
        let (former, now) = (node.home.keys()?[0].id(), node.ambient.now());
        if former == device {
            return Ok(());
        }
        let is_seen = |backend: &Backend| backend.has_seeds_of(former, &node.home);
        let has_read_all =
            backends.len() == count && self.waiting == 0 && backends.iter().all(is_seen);
        let admitted =
            node.read(|view| Ok(view.membership.device(device).map(|device| device.admitted)))?;
        if has_read_all || admitted.is_some_and(|admitted| now > admitted.plus(FORMER_KEY_TIME)) {
            node.drop_former_keys()?;
        }
        Ok(())
    }

    fn live(&mut self, node: &mut Node, direction: Direction) -> Result<()> {
        let rounds = match live::sync(node, direction) {
            Ok(rounds) => rounds,
            Err(error) => {
                self.failures.push(error);
                return Ok(());
            }
        };
        (self.received, self.sent) = (self.received + rounds.received, self.sent.max(rounds.sent));
        self.reached = names(node, rounds.reached)?;
        for (device, why) in rounds.broken {
            self.failures.push(Error::BrokeOff(names(node, vec![device])?.concat(), why));
        }
        Ok(())
    }
}

impl Operation for Sync {
    const AUTHORITY: Authority = Authority::Agent;
    type Output = Synced;

    fn run(self, node: &mut Node) -> Result<Synced> {
        let mut synced = Synced::default();
        let join = match pairing::advance_join(node) {
            // The household that this home is in so far still needs its sync.
            Err(error) if node.home.exists() => {
                synced.failures.push(error);
                Some(false)
            }
            join => join?,
        };
        synced.joined = join != Some(false);
        if !synced.joined && !node.home.exists() {
            return Ok(synced);
        }
        node.claim_home()?;
        let mut backends = node.read(|view| Ok(Backend::all(view, Use::Sync)?))?;
        if self.0 != Direction::Push {
            synced.pull(node, &mut backends)?;
        }
        synced.live(node, self.0)?;
        synced.carried = rehome::write_carried(node)?;
        let has_sealed = keep_keys(node, None)?;
        warn_older_builds(node)?;
        if self.0 != Direction::Pull {
            if synced.carried > 0 || has_sealed {
                synced.live(node, Direction::Push)?;
            }
            synced.visit(node, &mut backends, Direction::Push)?;
        }
        synced.failures.extend(super::drop_erased_envelopes(node).err());
        synced.failures.extend(let_go_of_erased(node).err());
        let wish = node.wish();
        node.read(|view| {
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
                    Error::Unreachable
                } else {
                    Error::NoBackend
                });
            }
            Ok(synced)
        })
    }
}

/// Syncs through one backend alone.
pub(crate) struct SyncBackend(pub Backend, pub Direction);

impl Operation for SyncBackend {
    const AUTHORITY: Authority = Authority::Agent;
    type Output = Synced;

    fn run(self, node: &mut Node) -> Result<Synced> {
        let mut synced = Synced::default();
        node.claim_home()?;
        synced.visit(node, &mut vec![self.0], self.1)?;
        Ok(synced)
    }
}

/// Does what a home leaves for later, and that a command's sync would otherwise see to.
pub(crate) fn tidy(node: &mut Node, may_pull: bool) -> Result<()> {
    node.claim_home()?;
    if may_pull && node.home.keys()?[0].id() != node.store()?.key().id() {
        let mut backends = node.read(|view| Ok(Backend::all(view, Use::Sync)?))?;
        Synced::default().pull(node, &mut backends)?;
    }
    rehome::write_carried(node)?;
    keep_keys(node, None)?;
    super::drop_erased_envelopes(node)?;
    warn_older_builds(node)?;
    finish_erases(node)
}

/// Destroys the sealed content whose week is over, and clears what a full disk left of any.
fn finish_erases(node: &mut Node) -> Result<()> {
    let now = node.ambient.now();
    if node.read(|view| Ok(view.is_unscrubbed()? || view.has_due_erases(now)?))? {
        // Every write ends by doing both.
        node.write(|_| Ok(()))?;
    }
    Ok(())
}

/// Destroys all that the home has of the erases whose week is over, in its git mirrors and kept
/// vaults too.
pub(super) fn let_go_of_erased(node: &mut Node) -> Result<()> {
    finish_erases(node)?;
    Ok(meshnode_mesh::drop_erased_copies(node.store()?)?)
}
