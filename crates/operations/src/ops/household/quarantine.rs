//! Void events: what removed devices wrote that does not stand.

use meshnode_error::Result;
use meshnode_identity::key::Seal;
use meshnode_memory::timestamp;
use meshnode_proto::{EntityId, EventId, Header, IdPrefix, Time, fold::Condition};
use meshnode_session::{Authority, Checked, Effect, Operation, names::Names};
use meshnode_store::{Error as StoreError, Logged, View, Writer};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Legacy,
    ops::events::envelope::{payload_json, summary},
};

/// Lists the void events that nobody has adopted.
pub struct Quarantine;

/// A void event.
#[derive(Debug, Serialize, JsonSchema)]
pub struct VoidEntry {
    /// Its hash.
    pub event: EventId,
    /// What it would change.
    pub id: EntityId,
    /// Its author's name.
    pub device: String,
    /// When its author says that it was written.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub time: Time,
    /// Its rule.
    pub rule: String,
    /// Its payload, if that is here. An event without one cannot be adopted.
    pub change: Option<serde_json::Value>,
    /// The change in a few words.
    pub summary: String,
}

/// What a device says of itself, what only goes with another change, and keys, which a thief would
/// then share with the household.
const NEVER_ADOPTED: [&str; 10] = [
    "hold.place",
    "key.carry",
    "device.start",
    "device.stop",
    "alarm.set",
    "job.ready",
    "run.start",
    "run.end",
    "key.create",
    Seal::RULE,
];

/// Whether events of `rule` are a device's own housekeeping, or only count.
pub(crate) fn is_routine(rule: &str) -> bool {
    NEVER_ADOPTED.contains(&rule) || meshnode_memory::is_bookkeeping(rule)
}

/// The void event at `position`, unless it has been dealt with, only counts, or is never adopted.
fn open_case(view: &View, position: u64) -> Result<Option<(Logged, Header)>> {
    let logged = view.event_at(position)?;
    let header = logged.header()?;
    let is_erased = view.entity_at(logged.entity)?.fold.condition == Condition::Erased;
    let is_closed = is_erased || is_routine(&header.rule) || view.is_adopted(&logged)?;
    Ok((!is_closed).then_some((logged, header)))
}

impl Operation for Quarantine {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<VoidEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<VoidEntry>> {
        session.read(|view| {
            let (names, mut entries) = (Names::of(view)?, Vec::new());
            for position in view.void_events()? {
                let Some((logged, header)) = open_case(view, position)? else { continue };
                let body = logged.body();
                entries.push(VoidEntry {
                    event: logged.raw.id(),
                    id: header.entity,
                    device: names.get(header.author),
                    time: header.time,
                    summary: summary(
                        &header.rule,
                        body.as_ref().map(|body| body.payload.as_slice()),
                    ),
                    rule: header.rule,
                    change: body.map(|body| payload_json(&body.payload)),
                });
            }
            Ok(entries)
        })
    }
}

/// Writes void changes again, as this device's own.
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct Adopt {
    /// Events, or memories for all of their void events
    #[arg(value_name = "ID", group = "which")]
    pub ids: Vec<IdPrefix>,
    /// Adopt everything that this device wrote
    #[arg(long, value_name = "NAME", group = "which")]
    pub device: Option<String>,
}

/// Adopts the void events that are `chosen`, oldest first, and returns their ids and entities.
pub(crate) fn adopt(
    writer: &mut Writer,
    chosen: impl Fn(EventId, &Header) -> bool,
) -> Result<Vec<(EventId, EntityId)>> {
    let mut adopted = Vec::new();
    for position in writer.void_events()? {
        let Some((logged, header)) =
            open_case(writer, position)?.filter(|(logged, header)| chosen(logged.raw.id(), header))
        else {
            continue;
        };
        match writer.adopt(&logged) {
            Ok(_) => adopted.push((logged.raw.id(), header.entity)),
            // It is an erase, or it changes something that does not stand.
            Err(StoreError::Invalid(_) | StoreError::ReadOnly(..)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(adopted)
}

impl Operation for Adopt {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = Vec<EventId>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<EventId>> {
        session.write(|writer| {
            let author =
                self.device.map(|name| Names::of(writer)?.find(writer, &name)).transpose()?;
            let names = |id: &IdPrefix, event: EventId, entity: EntityId| {
                id.matches(&event) || id.matches(&entity)
            };
            let adopted = adopt(writer, |event, header| {
                author == Some(header.author)
                    || self.ids.iter().any(|id| names(id, event, header.entity))
            })?;
            for id in self.ids {
                let mut entities = adopted
                    .iter()
                    .filter(|&&(event, entity)| names(&id, event, entity))
                    .map(|(_, entity)| entity);
                let first = entities.next().ok_or_else(|| Legacy::NotInQuarantine(id.clone()))?;
                if entities.any(|other| other != first) {
                    return Err(StoreError::Ambiguous(id.to_string()).into());
                }
            }
            Ok(adopted.into_iter().map(|(event, _)| event).collect())
        })
    }
}
