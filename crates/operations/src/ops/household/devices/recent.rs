//! What a removed device changed in its last week, so that the owner can spot a thief's work.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_error::Result;
use meshnode_memory::{Memory, timestamp};
use meshnode_mesh::removal;
use meshnode_proto::{
    DeviceId, EntityId, EventId, Header, Kind, Time,
    erasure::{self, WEEK},
    millis::HOUR,
};
use meshnode_session::names::Names;
use meshnode_store::{Logged, View};
use schemars::JsonSchema;
use serde::Serialize;

use crate::ops::events::adoption::is_routine;

/// In milliseconds, how long a new home may take to receive the household's past.
const FIRST_SYNC: i64 = HOUR;
/// The most of a memory's text that is shown, in characters.
const EXCERPT_CHARS: usize = 200;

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
            // An entity is numbered by the position of its first event.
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

/// An event of a removed device that still stands.
struct StandingEvent {
    id: EventId,
    header: Header,
    received: Time,
    action: RecentAction,
}

/// The events of `devices` that stand and that arrived in the week up to the last of them, in
/// order of arrival.
fn last_week_of(view: &View, devices: &[DeviceId]) -> Result<Vec<StandingEvent>> {
    let mut positions = Vec::new();
    for &device in devices {
        positions.extend(view.standing_events_of(device)?);
    }
    positions.sort_unstable();

    let mut events = Vec::new();
    let mut week_start = None;
    for position in positions.into_iter().rev() {
        let logged = view.event_at(position)?;
        let header = logged.header()?;
        if is_routine(&header.rule) {
            continue;
        }
        let start = *week_start.get_or_insert(logged.received.plus(-WEEK));
        if logged.received < start {
            break;
        }
        let action = RecentAction::of(&logged, &header);
        events.push(StandingEvent {
            id: logged.raw.id(),
            header,
            received: logged.received,
            action,
        });
    }
    events.reverse();

    // A new home receives years of events at once, and there only their own times tell their age.
    let home_made = view.certificates_received()?.first().map(|(_, received)| *received);
    let is_old = |event: &StandingEvent| {
        let claims_to_be_older = week_start.is_some_and(|start| event.header.time < start);
        let came_in_first_sync =
            home_made.is_some_and(|made| event.received < made.plus(FIRST_SYNC));
        claims_to_be_older && came_in_first_sync && event.header.rule != erasure::RULE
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

/// The first of each record's gravest events, in the order of `events`.
fn gravest_of_each_record(events: &[StandingEvent]) -> Vec<&StandingEvent> {
    let mut gravest = BTreeMap::new();
    for (index, event) in events.iter().enumerate() {
        let known = gravest.entry(event.header.entity).or_insert(index);
        if event.action > events[*known].action {
            *known = index;
        }
    }
    let indices: BTreeSet<usize> = gravest.into_values().collect();
    indices.into_iter().map(|index| &events[index]).collect()
}

impl UndoOffer {
    /// How to undo `events`, which are those of the removed device `target`, if there are any.
    fn of(view: &View, names: &Names, target: DeviceId, events: &[StandingEvent]) -> Option<Self> {
        // What came before the first erase, forget or edit is most likely the owner's own work.
        let first_destructive = events.iter().position(|event| event.action.is_destructive());
        let undone = &events[first_destructive.unwrap_or(0)..];
        let from = undone.first()?.id;
        let records: BTreeSet<_> = undone.iter().map(|event| event.header.entity).collect();

        let has_erased = undone.iter().any(|event| event.action == RecentAction::Erased);
        let needs_phrase =
            has_erased || !removal::can_remove(&view.membership, view.device, target);
        let mut command = undo_command(view, names, target, from);
        if needs_phrase {
            command.push_str(" --phrase-file FILE");
        }
        Some(Self { from, records: records.len() as u64, command, needs_phrase })
    }
}

impl RecentChanges {
    /// The recent changes of the removed device `target`.
    pub(super) fn of(view: &View, target: DeviceId) -> Result<Self> {
        let names = Names::of(view)?;
        let events = last_week_of(view, &view.removed_along_with(target))?;
        let mut recent = Self::default();

        for event in gravest_of_each_record(&events) {
            let memory = view.state::<Memory>(event.header.entity)?;
            recent.add(RecentChange {
                event: event.id,
                id: event.header.entity,
                action: event.action,
                rule: event.header.rule.clone(),
                device: names.get(event.header.author),
                received: event.received,
                text: memory.map(|memory| memory.text().chars().take(EXCERPT_CHARS).collect()),
            });
        }

        for other in view.membership.devices().filter(|other| other.id != target) {
            let mut removals = view.membership.counted_removals(other.id);
            if removals.any(|removal| removal.issuer() == target) {
                recent.removed_devices.push(names.get(other.id));
            }
        }

        let changed: BTreeSet<_> = recent.changes.iter().map(|change| change.id).collect();
        let held = view.held_erases()?;
        let held_of_changed = held.iter().filter(|held| changed.contains(&held.entity));
        recent.restorable_until = held_of_changed.map(|held| held.due).min();
        recent.undo = UndoOffer::of(view, &names, target, &events);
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
