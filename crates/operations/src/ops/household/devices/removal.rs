//! Removing a device, and undoing what it did.

use std::{collections::BTreeSet, sync::mpsc, thread, time::Duration};

use meshnode_error::Result;
use meshnode_identity::Alarm;
use meshnode_memory::local_only::Hold;
use meshnode_mesh::{Backend, Use};
use meshnode_proto::{Certificate, DeviceId, IdPrefix, Rule, Time, sync::Direction};
use meshnode_session::{Authority, Checked, Effect, Operation, Session, When, names::Names};
use meshnode_store::{Moment, Phrase, Position, Removing, View, Writer};
use schemars::JsonSchema;
use serde::Serialize;

use super::recent::RecentChanges;
use crate::{
    Legacy,
    ops::{Sync, Synced, doctor::UPGRADE_ALARM, identity::rotate_all},
};

/// The longest that a removal waits for its sync, which the target itself could drag out.
const PATIENCE: Duration = Duration::from_secs(60);

/// Takes in what there is before a removal, and says whether that ended in time. It only pulls,
/// since a push would hand the device that is on its way out all that is new.
fn catch_up(session: &mut Session) -> Result<bool> {
    session.claim_home()?;
    let (mut own, (done, ended)) = (session.sibling(), mpsc::channel());
    thread::spawn(move || done.send(own.call(Sync(Direction::Pull)).map(drop)));
    Ok(ended.recv_timeout(PATIENCE).ok().transpose()?.is_some())
}

/// Syncs, and lists the other devices whose standing depends on the one called this.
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
    const EFFECT: Effect = Effect::Changes;
    type Output = Vec<Dependant>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Dependant>> {
        catch_up(session)?;
        session.read(|view| {
            let names = Names::of(view)?;
            let membership = &view.membership;
            let target = names.find(view, &self.0)?;
            // Those below a device that is out already were kept on purpose.
            let is_out = was_put_out(view, target);
            let is_below = |id| {
                !is_out
                    && membership.is_member(id)
                    && membership.line(id).any(|above| above.id == target)
            };
            let was_ousted =
                |id| membership.notice_for(id).iter().any(|removal| removal.issuer() == target);
            let others = membership
                .devices()
                .map(|device| device.id)
                .filter(|&id| id != target && id != view.device);
            let dependant =
                |id| Dependant { id, name: names.get(id), is_member: membership.is_member(id) };
            Ok(others.filter(|&id| is_below(id) || was_ousted(id)).map(dependant).collect())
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

/// Whether the root, or a device that is still a member, has removed `target`.
fn was_put_out(view: &View, target: DeviceId) -> bool {
    let mut removals = view.membership.counted_removals(target);
    removals.any(|removal| removal.is_by_root() || view.membership.is_member(removal.issuer()))
}

/// Whether the key that would sign this removal has removed `target` before, so that another
/// would add nothing. Then the command only restores, and tells those who have not heard.
fn is_repeat(view: &View, target: DeviceId, how: &Removing) -> bool {
    let signer = how.root.as_ref().map_or(view.device, |root| root.key.public());
    let mut removals = view.membership.counted_removals(target);
    let has_signed = removals.any(|removal| removal.issuer() == signer || removal.is_by_root());
    has_signed && how.keep.is_empty() && how.since.is_none() && how.undo_from.is_none()
}

/// The position of the event that `first` names, which `target` or a device below it wrote.
fn first_to_undo(view: &View, target: DeviceId, first: IdPrefix) -> Result<Position> {
    let Some(logged) = view.find_event(&first)? else {
        return Err(Legacy::NoSuchEvent(first).into());
    };
    let header = logged.header()?;
    let mut line = view.membership.line(header.author);
    if target == view.device || !line.any(|above| above.id == target) {
        let why = "--undo takes a change that the other device made; `meshnode log` lists them";
        return Err(Legacy::BadInput(why.to_owned()).into());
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

/// A device that is gone never addresses its last seeds to this one, but `phrase` opens them.
fn pull_with_phrase(session: &mut Session, phrase: &Phrase) -> Result<()> {
    let home = session.home.clone();
    let recovery = phrase.recovery_key();
    let backends = session.read(|view| Ok(Backend::all(view, Use::Sync)?))?;
    let store = session.store()?;
    for backend in backends {
        // A backend that is out of reach must not hold up a removal.
        let _ = backend
            .read(&home, |folder| Ok(folder.pull_with(store, Some(&recovery), &mut |_, _| {})?));
    }
    Ok(())
}

/// Nobody takes a removed device's events, so one that leaves must hand them over first.
fn hand_over(session: &mut Session) -> Result<()> {
    let is_last = session.read(|view| {
        Ok(view.membership.is_member(view.device) && view.membership.members().count() == 1)
    })?;
    if is_last {
        return Err(Legacy::LastDevice.into());
    }
    let mut handed = session.call(Sync(Direction::Push))?;
    if handed.backends == 0 && handed.reached.is_empty() {
        return Err(handed.failures.pop().unwrap_or(Legacy::Unreachable.into()));
    }
    Ok(())
}

/// Signs the removals, and returns the names of the devices that they are news for.
fn put_out(writer: &mut Writer, target: DeviceId, how: &mut Removing) -> Result<Vec<String>> {
    let names = Names::of(writer)?;
    let mut already_out = Vec::new();
    if was_put_out(writer, target) && how.since.is_none() {
        // The members below it were kept on purpose.
        how.keep.extend(writer.membership.members().map(|member| member.id));
        already_out = writer.removed_along_with(target);
    }
    let mut removed = writer.remove(target, how)?;
    if writer.membership.members().next().is_none() {
        return Err(Legacy::LastDevice.into());
    }
    removed.retain(|device| !already_out.contains(device));
    Ok(removed.into_iter().rev().map(|device| names.get(device)).collect())
}

impl RemoveDevice {
    /// The same removal, which also voids the event `first` and all that this device received
    /// from the removed ones after it. It works on a device that is removed already.
    pub fn undoing_from(self, first: IdPrefix) -> impl Operation<Output = Removed> {
        UndoChanges { removal: self, first }
    }

    fn resolve(&self, view: &View, now: Time) -> Result<(DeviceId, Removing)> {
        let names = Names::of(view)?;
        let root = self.phrase.as_ref().map(Phrase::root);
        if root.as_ref().is_some_and(|root| root.household() != view.membership.household()) {
            return Err(Legacy::ForeignPhrase.into());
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
        if let Some(phrase) = self.phrase.as_ref().filter(|_| has_caught_up) {
            pull_with_phrase(session, phrase)?;
        }
        let is_self = target == session.store()?.key().id();
        if is_self {
            hand_over(session)?;
        }

        let openers = session.home.keys()?;
        let mut result = Removed::default();
        session.write(|writer| {
            result.went_by_claims = writer.is_younger_than(how.since)?;
            let had_roots_word =
                writer.membership.counted_removals(target).any(Certificate::is_by_root);
            let void_before = writer.void_count();
            if !is_repeat(writer, target, &how) {
                result.removed = put_out(writer, target, &mut how)?;
            }
            result.voided = writer.void_count().saturating_sub(void_before);
            if let Some(phrase) = &self.phrase {
                result.restored = writer.restore_sealed(&phrase.recovery_key())? as u64;
            }
            // The phrase's first use puts the root's word on the new keys, which contacts trust.
            let needs_new_keys =
                !result.removed.is_empty() || self.phrase.is_some() && !had_roots_word;
            // A device that leaves would know the new keys, so those who stay make them.
            if needs_new_keys && writer.membership.is_member(writer.device) {
                result.rotated = rotate_all(writer, openers, self.phrase.as_ref())?;
            }
            Ok(())
        })?;

        result.synced = session.call(Sync(Direction::Both))?;
        result
            .synced
            .failures
            .retain(|failure| !is_self && !matches!(failure.find(), Some(Legacy::NoBackend)));
        let is_in_context = session.caller().context.is_some();
        session.read(|view| {
            result.awaiting_phrase = view.awaiting_phrase()?.len() as u64;
            if !is_self {
                result.recent = RecentChanges::of(view, target)?;
            }
            // The changes come from the whole log, which no privacy context filters.
            if is_in_context {
                result.recent.changes.clear();
            }
            Ok(result)
        })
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

/// Has the first release say to upgrade if it would misread this household's removals. It counts
/// only the highest authority's, so it errs where those of two authorities count for one device.
pub(crate) fn warn_older_builds(session: &mut Session) -> Result<()> {
    let is_due = session.read(|view| {
        let has_two_authorities = |device: DeviceId| {
            let issuers = view.membership.counted_removals(device).map(Certificate::issuer);
            BTreeSet::from_iter(issuers).len() > 1
        };
        Ok(view.membership.is_member(view.device)
            && view.membership.devices().any(|device| has_two_authorities(device.id))
            && Alarm::raised(view)?.iter().all(|alarm| alarm.check != UPGRADE_ALARM))
    })?;
    if is_due {
        let trouble = "a device was removed twice, and this version keeps changes of it that \
                       should be void; upgrade meshnode on this device";
        session.write(|writer| Ok(Alarm::set(writer, UPGRADE_ALARM, Some(trouble))?))?;
    }
    Ok(())
}
