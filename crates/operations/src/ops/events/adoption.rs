//! Adopting void events: writing their changes again, as this device's own.

use meshnode_error::Result;
use meshnode_identity::key::Seal;
use meshnode_proto::{EntityId, EventId, Header, fold::Condition};
use meshnode_store::{Error as StoreError, Logged, View, Writer};

/// The rules whose events are never adopted: what a device says of itself, what only goes with
/// another change, and keys, which a thief would then share with the household.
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

/// Whether events of `rule` are a device's own housekeeping, or only keep a count.
pub(crate) fn is_routine(rule: &str) -> bool {
    NEVER_ADOPTED.contains(&rule) || meshnode_memory::is_bookkeeping(rule)
}

/// The void event at `position`, unless it is routine, adopted already, or its record is erased.
pub(crate) fn adoptable_event(view: &View, position: u64) -> Result<Option<(Logged, Header)>> {
    let logged = view.event_at(position)?;
    let header = logged.header()?;
    let is_erased = view.entity_at(logged.entity)?.fold.condition == Condition::Erased;
    let is_closed = is_erased || is_routine(&header.rule) || view.is_adopted(&logged)?;
    Ok((!is_closed).then_some((logged, header)))
}

/// A void event that was written again.
pub(crate) struct Adopted {
    pub event: EventId,
    pub entity: EntityId,
}

/// Adopts the void events for which `is_chosen` holds, oldest first.
pub(crate) fn adopt(
    writer: &mut Writer,
    is_chosen: impl Fn(EventId, &Header) -> bool,
) -> Result<Vec<Adopted>> {
    let mut adopted = Vec::new();
    for position in writer.void_events()? {
        let Some((logged, header)) = adoptable_event(writer, position)? else { continue };
        let event = logged.raw.id();
        if !is_chosen(event, &header) {
            continue;
        }
        match writer.adopt(&logged) {
            Ok(_) => adopted.push(Adopted { event, entity: header.entity }),
            // It is an erase, or it changes something that does not stand.
            Err(StoreError::Invalid(_) | StoreError::ReadOnly(..)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(adopted)
}
