//! What a removed device changed in its last week, so that the owner can spot a thief's work.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_error::Result;
use meshnode_memory::{Memory, timestamp};
use meshnode_proto::{
    Certificate, DeviceId, EntityId, EventId, Header, Kind, Time,
    erasure::{self, WEEK},
};
use meshnode_session::names::Names;
use meshnode_store::{Logged, View};
use schemars::JsonSchema;
use serde::Serialize;

use crate::ops::household::quarantine::is_routine;

/// In milliseconds, how long a new home may take to receive the household's past.
const FIRST_SYNC: i64 = 60 * 60 * 1000;
/// The most of a memory's text that is shown, in characters.
const EXCERPT: usize = 200;

/// The changes of a removed device, and of those that went with it, that still stand.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct RecentChanges {
    /// How many records they erased.
    pub erased: u64,
    /// How many other memories they forgot.
    pub forgotten: u64,
    /// How many other memories they edited.
    pub edited: u64,
    /// How many other memories they added.
    pub added: u64,
    /// How many other records they changed, such as jobs.
    pub other: u64,
    /// Each record's gravest change, oldest first.
    pub changes: Vec<RecentChange>,
    /// The devices that they removed.
    pub removed_devices: Vec<String>,
    /// When the first of the erased records can no longer be brought back on this device.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    #[schemars(with = "Option<String>")]
    pub restorable_until: Option<Time>,
    /// How to undo the changes, if there are any.
    pub undo: Option<UndoOffer>,
}

/// How to undo a device's changes, from its first erase, forget or edit on.
#[derive(Debug, Serialize, JsonSchema)]
pub struct UndoOffer {
    /// The first event that is undone.
    pub from: EventId,
    /// How many of the records were changed by it or after it.
    pub records: u64,
    /// The command, to be run on this device.
    pub command: String,
    /// Whether the command ends in `--phrase-file FILE`, for the path of the recovery phrase.
    pub needs_phrase: bool,
}

/// What was done to a record, from the least grave to the gravest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RecentAction {
    /// A change to something that is not a memory.
    Changed,
    /// A new memory.
    Added,
    /// Any other change to a memory.
    Edited,
    /// A memory was hidden.
    Forgot,
    /// A record was erased.
    Erased,
}

impl RecentAction {
    fn of(logged: &Logged, header: &Header) -> Self {
        match header.rule.split_once('.') {
            _ if header.rule == erasure::RULE => Self::Erased,
            Some((Memory::NAME, "forget")) => Self::Forgot,
            Some((Memory::NAME, _)) if logged.position as i64 == logged.entity => Self::Added,
            Some((Memory::NAME, _)) => Self::Edited,
            _ => Self::Changed,
        }
    }

    /// Whether it takes something from a record that was there.
    pub fn is_destructive(self) -> bool {
        self >= Self::Edited
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Changed => "changed",
            Self::Added => "added",
            Self::Edited => "edited",
            Self::Forgot => "forgot",
            Self::Erased => "erased",
        }
    }
}

/// One change.
#[derive(Debug, Serialize, JsonSchema)]
pub struct RecentChange {
    /// Its event.
    pub event: EventId,
    /// The record.
    pub id: EntityId,
    /// What was done to it.
    pub action: RecentAction,
    /// The event's rule.
    pub rule: String,
    /// The name of the device that made it.
    pub device: String,
    /// When it arrived here.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub received: Time,
    /// How the memory's text now starts, unless it is erased.
    pub text: Option<String>,
}

/// The events of `devices` that stand and that arrived in the week up to the last of them, in
/// order of arrival.
fn last_week_of(view: &View, devices: &[DeviceId]) -> Result<Vec<(Logged, Header)>> {
    let mut positions = Vec::new();
    for &device in devices {
        positions.extend(view.standing_events_of(device)?);
    }
    positions.sort_unstable();

    let mut events = Vec::new();
    let mut week_start = None;
    for position in positions.into_iter().rev() {
        let mut logged = view.event_at(position)?;
        let header = logged.header()?;
        if is_routine(&header.rule) {
            continue;
        }
        if logged.received < *week_start.get_or_insert(logged.received.plus(-WEEK)) {
            break;
        }
        logged.raw.body = None;
        events.push((logged, header));
    }
    events.reverse();

    // A new home receives years of events at once, and there only their own times tell their age.
    let made = view.certificates_received()?.first().map(|(_, received)| *received);
    let is_old = |(logged, header): &(Logged, Header)| {
        Some(header.time) < week_start
            && header.rule != erasure::RULE
            && Some(logged.received) < made.map(|made| made.plus(FIRST_SYNC))
    };
    Ok(events.into_iter().skip_while(is_old).collect())
}

/// The command that undoes `target`'s changes from the event `first` on.
fn undo_command(view: &View, names: &Names, target: DeviceId, first: EventId) -> String {
    // A thief chooses its device's name, so only a plain one goes into a command.
    let name = names.get(target);
    let is_plain = name.starts_with(|letter: char| letter.is_ascii_alphanumeric())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter));
    let is_exact = names.find(view, &name).is_ok_and(|found| found == target);
    let device = if is_plain && is_exact { name } else { target.short() };
    format!("meshnode device remove {device} --undo {}", first.short())
}

impl RecentChanges {
    /// Those of the removed device `target`.
    pub(super) fn of(view: &View, target: DeviceId) -> Result<Self> {
        let names = Names::of(view)?;
        let devices = view.removed_along_with(target);
        let events = last_week_of(view, &devices)?;
        let mut recent = Self::default();

        let mut gravest = BTreeMap::new();
        for (index, (logged, header)) in events.iter().enumerate() {
            let change = (RecentAction::of(logged, header), std::cmp::Reverse(index));
            let known = gravest.entry(header.entity).or_insert(change);
            *known = change.max(*known);
        }
        for index in BTreeSet::from_iter(gravest.values().map(|(_, index)| index.0)) {
            let (logged, header) = &events[index];
            let memory = view.state::<Memory>(header.entity)?;
            recent.add(RecentChange {
                event: logged.raw.id(),
                id: header.entity,
                action: RecentAction::of(logged, header),
                rule: header.rule.clone(),
                device: names.get(header.author),
                received: logged.received,
                text: memory.map(|memory| memory.text().chars().take(EXCERPT).collect()),
            });
        }

        for other in view.membership.devices().filter(|other| other.id != target) {
            let mut removals = view.membership.counted_removals(other.id);
            if removals.any(|removal| removal.issuer() == target) {
                recent.removed_devices.push(names.get(other.id));
            }
        }
        let held = view.held_erases()?;
        let of_these = held.iter().filter(|held| gravest.contains_key(&held.entity));
        recent.restorable_until = of_these.map(|held| held.due).min();

        // What came before the first erase, forget or edit is most likely the owner's own work.
        let first_destructive = events
            .iter()
            .position(|(logged, header)| RecentAction::of(logged, header).is_destructive());
        let undone = &events[first_destructive.unwrap_or(0)..];
        if let Some((first, _)) = undone.first() {
            let is_above = view.membership.line(target).any(|above| above.id == view.device);
            let is_outranked =
                view.membership.counted_removals(target).any(Certificate::is_by_root);
            let can_remove = is_above && !is_outranked && view.membership.is_member(view.device);
            let records = BTreeSet::from_iter(undone.iter().map(|(_, header)| header.entity));
            let needs_phrase = recent.erased > 0 || !can_remove;
            let mut command = undo_command(view, &names, target, first.raw.id());
            if needs_phrase {
                command.push_str(" --phrase-file FILE");
            }
            let records = records.len() as u64;
            recent.undo = Some(UndoOffer { from: first.raw.id(), records, command, needs_phrase });
        }
        Ok(recent)
    }

    fn add(&mut self, change: RecentChange) {
        match change.action {
            RecentAction::Erased => self.erased += 1,
            RecentAction::Forgot => self.forgotten += 1,
            RecentAction::Edited => self.edited += 1,
            RecentAction::Added => self.added += 1,
            RecentAction::Changed => self.other += 1,
        }
        self.changes.push(change);
    }
}
