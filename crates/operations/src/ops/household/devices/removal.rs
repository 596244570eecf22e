//! Removing a device, and undoing what it did.

use std::{collections::BTreeSet, sync::mpsc, thread, time::Duration};

use meshnode_error::Result;
use meshnode_memory::local_only::Hold;
use meshnode_mesh::removal;
use meshnode_proto::{DeviceId, IdPrefix, Rule, Time, sync::Direction};
use meshnode_session::{
    Authority, Checked, Effect, Operation, Session, When, moment::NoSuchEvent, names::Names,
};
use meshnode_store::{DeviceKey, ForeignPhrase, Moment, Phrase, Position, Removing, View, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DeviceError, recent::RecentChanges};
use crate::ops::{
    identity::rotate_all,
    joining::sync_everything,
    syncing::{SyncError, Synced, sync::all_backends},
};

/// The longest that a removal waits for its sync, which the target itself could drag out.
const PATIENCE: Duration = Duration::from_secs(60);

/// Takes in what there is before a removal, and says whether that ended in time. It only pulls,
/// since a push would hand the device that is on its way out all that is new.
fn catch_up(session: &mut Session) -> Result<bool> {
    session.claim_home()?;
    let mut sibling = session.sibling();
    let (sender, outcome) = mpsc::channel();
    thread::spawn(move || {
        // Nobody listens any more if the sync took too long.
        let _ = sender.send(sync_everything(&mut sibling, Direction::Pull));
    });
    let Ok(synced) = outcome.recv_timeout(PATIENCE) else { return Ok(false) };
    synced?;
    Ok(true)
}

/// Syncs, and lists the other devices whose standing depends on the one with this name or id.
pub struct Reach(pub String);

/// A device that joined through another, or that the other removed.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Dependant {
    /// Its key.
    pub id: DeviceId,
    /// Its name.
    pub name: String,
    /// False if it was removed.
    pub is_member: bool,
}

impl Operation for Reach {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    type Output = Vec<Dependant>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Dependant>> {
        catch_up(session)?;
        session.read(|view| {
            let names = Names::of(view)?;
            let target = names.find(view, &self.0)?;
            let mut dependants = Vec::new();
            for id in removal::dependants(&view.membership, target) {
                if id != view.device {
                    let is_member = view.membership.is_member(id);
                    dependants.push(Dependant { id, name: names.get(id), is_member });
                }
            }
            Ok(dependants)
        })
    }
}

/// Removes a device, and those that joined through it.
pub struct RemoveDevice {
    /// Its name or id.
    pub name: String,
    /// Devices below it that stay, or that it removed and that come back.
    pub keep: Vec<String>,
    /// Only what this device had received from it by then stands.
    pub since: Option<When>,
    /// Lends the root's authority, and brings back the content whose erase is void.
    pub phrase: Option<Phrase>,
}

/// The JSON input of a [`RemoveDevice`]. It has no recovery phrase, which is never sent that way.
#[derive(Deserialize, JsonSchema)]
pub struct RemovalInput {
    /// The device's name, or its id
    name: String,
    /// Devices that stay though they joined through it
    #[serde(default)]
    #[schemars(extend("x-keeps-empty" = true))]
    keep: Vec<String>,
    /// When it was stolen: what this device received from it after that is void
    #[schemars(extend("x-keeps-empty" = true))]
    since: Option<When>,
}

impl RemovalInput {
    pub fn into_operation(self) -> RemoveDevice {
        RemoveDevice { name: self.name, keep: self.keep, since: self.since, phrase: None }
    }
}

/// Removes a device if it is still a member, and voids one of its changes and all later ones.
struct UndoChanges {
    removal: RemoveDevice,
    first: IdPrefix,
}

/// What a removal did.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Removed {
    /// The devices that this put out.
    pub removed: Vec<String>,
    /// How many events this made void.
    pub voided: u64,
    /// The agents whose keys were replaced.
    pub rotated: Vec<String>,
    /// How many erased records the phrase brought back.
    pub restored: u64,
    /// How many records, whose erase is void, still wait for the phrase on this device.
    pub awaiting_phrase: u64,
    /// What the removed devices changed lately that still stands.
    pub recent: RecentChanges,
    /// Whether this device is newer than `since`, so that the cut trusted the target's own times.
    pub went_by_claims: bool,
    /// The sync that told the others.
    pub synced: Synced,
}

/// The position of the event that `first` names, which `target` or a device below it wrote.
fn first_to_undo(view: &View, target: DeviceId, first: IdPrefix) -> Result<Position> {
    let Some(logged) = view.find_event(&first)? else {
        return Err(NoSuchEvent(first).into());
    };
    let header = logged.header()?;
    if target == view.device || !removal::descends_from(&view.membership, header.author, target) {
        return Err(DeviceError::NotItsChange.into());
    }
    // An erase starts by keeping its record back from agents, and that must be undone with it.
    let earlier = view.standing_events_of(header.author)?.into_iter();
    if let Some(previous) = earlier.filter(|&position| position < logged.position).max() {
        let previous_header = view.event_at(previous)?.header()?;
        if previous_header.rule == <Hold as Rule>::NAME
            && let Some(hold) = view.state::<Hold>(previous_header.entity)?
            && hold.held.contains(&header.entity)
        {
            return Ok(previous);
        }
    }
    Ok(logged.position)
}

/// Takes in the seeds that only `phrase` opens. A device that is gone may never have addressed its
/// last ones to this device.
fn pull_with_phrase(session: &mut Session, phrase: &Phrase) -> Result<()> {
    let home = session.home.clone();
    let recovery = phrase.recovery_key();
    let backends = all_backends(session)?;
    let store = session.store()?;
    for backend in backends {
        // A backend that is out of reach must not hold up a removal.
        let _ = backend
            .read(&home, |folder| Ok(folder.pull_with(store, Some(&recovery), &mut |_, _| {})?));
    }
    Ok(())
}

/// Pushes this device's events before it removes itself, since nobody takes them afterwards.
fn hand_over(session: &mut Session) -> Result<()> {
    let is_last = session.read(|view| {
        Ok(view.membership.is_member(view.device) && view.membership.members().count() == 1)
    })?;
    if is_last {
        return Err(DeviceError::LastDevice.into());
    }
    let mut pushed = sync_everything(session, Direction::Push)?;
    if pushed.backends == 0 && pushed.reached.is_empty() {
        return Err(pushed.failures.pop().unwrap_or_else(|| SyncError::Unreachable.into()));
    }
    Ok(())
}

/// Signs the removals, and returns the names of the devices that were not out already.
fn put_out(writer: &mut Writer, target: DeviceId, how: Removing) -> Result<Vec<String>> {
    let names = Names::of(writer)?;
    let removed = removal::put_out(writer, target, how)?;
    if writer.membership.members().next().is_none() {
        return Err(DeviceError::LastDevice.into());
    }
    Ok(removed.into_iter().rev().map(|device| names.get(device)).collect())
}

impl RemoveDevice {
    /// The same removal, which also voids the event `first` and all that this device received
    /// from the removed ones after it. It works on a device that is removed already.
    pub fn undoing_from(self, first: IdPrefix) -> impl Operation<Output = Removed> {
        UndoChanges { removal: self, first }
    }

    /// The device to remove, and the options as the store takes them.
    fn resolve(&self, view: &View, now: Time) -> Result<(DeviceId, Removing)> {
        let names = Names::of(view)?;
        let root = self.phrase.as_ref().map(Phrase::root);
        if root.as_ref().is_some_and(|root| root.household() != view.membership.household()) {
            return Err(ForeignPhrase.into());
        }
        let keep =
            self.keep.iter().map(|name| names.find(view, name)).collect::<Result<BTreeSet<_>>>()?;
        let since = match self.since.as_ref().map(|when| when.moment(view, now)).transpose()? {
            Some(Moment::Time(time)) => Some(time),
            Some(Moment::Event(logged)) => Some(logged.received),
            None => None,
        };
        Ok((names.find(view, &self.name)?, Removing { keep, since, undo_from: None, root }))
    }

    fn carry_out(self, session: &mut Session, undo_from: Option<IdPrefix>) -> Result<Removed> {
        let has_caught_up = catch_up(session)?;
        let now = session.ambient.now();
        let (target, mut how) = session.read(|view| self.resolve(view, now))?;
        if let Some(first) = undo_from {
            how.undo_from = Some(session.read(|view| first_to_undo(view, target, first))?);
        }
        if let Some(phrase) = &self.phrase
            && has_caught_up
        {
            pull_with_phrase(session, phrase)?;
        }
        let is_self = target == session.store()?.key().id();
        if is_self {
            hand_over(session)?;
        }

        let openers = session.home.keys()?;
        let mut result = session.write(|writer| self.write(writer, target, how, openers))?;

        result.synced = sync_everything(session, Direction::Both)?;
        if is_self {
            // The others no longer sync with this device, as was intended.
            result.synced.failures.clear();
        }
        result.synced.failures.retain(|error| !matches!(error.find(), Some(SyncError::NoBackend)));
        session.read(|view| {
            result.awaiting_phrase = view.awaiting_phrase()?.len() as u64;
            if !is_self {
                result.recent = RecentChanges::of(view, target)?;
            }
            Ok(result)
        })
    }

    /// Removes `target`, brings back what the phrase can, and replaces the agents' keys, which
    /// `openers` open. A repeated removal signs nothing, but still does the rest.
    fn write(
        &self,
        writer: &mut Writer,
        target: DeviceId,
        how: Removing,
        openers: Vec<DeviceKey>,
    ) -> Result<Removed> {
        let went_by_claims = writer.is_younger_than(how.since)?;
        let mut result = Removed { went_by_claims, ..Removed::default() };
        let was_removed_by_root = removal::is_removed_by_root(&writer.membership, target);
        let void_before = writer.void_count();
        if !removal::is_repeat(&writer.membership, writer.device, target, &how) {
            result.removed = put_out(writer, target, how)?;
        }
        result.voided = writer.void_count().saturating_sub(void_before);
        if let Some(phrase) = &self.phrase {
            result.restored = writer.restore_sealed(&phrase.recovery_key())? as u64;
        }
        // The phrase's first use has the root vouch for the new keys, which contacts then trust.
        let is_first_use_of_phrase = self.phrase.is_some() && !was_removed_by_root;
        let needs_new_keys = !result.removed.is_empty() || is_first_use_of_phrase;
        // A device that leaves would know the new keys, so those who stay make them.
        if needs_new_keys && writer.membership.is_member(writer.device) {
            result.rotated = rotate_all(writer, openers, self.phrase.as_ref())?;
        }
        Ok(result)
    }
}

impl Operation for RemoveDevice {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = Removed;

    fn run(self, session: &mut Checked<Self>) -> Result<Removed> {
        self.carry_out(session, None)
    }
}

impl Operation for UndoChanges {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = Removed;

    fn run(self, session: &mut Checked<Self>) -> Result<Removed> {
        self.removal.carry_out(session, Some(self.first))
    }
}
