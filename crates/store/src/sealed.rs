//! Bodies that another device's erase took out of the log, sealed to the recovery key alone.
//!
//! No device can read them. If the erase turns void, the recovery phrase brings them back.

use std::collections::BTreeSet;

use age::pq::Recipient;
use meshnode_proto::{Body, EntityId, EventId, Membership, RawEvent, cbor, fold::Condition};
use rusqlite::Connection;

use crate::{DeviceKey, Error, Position, Result, Row, View, Writer, log};

/// Room for an age header with one post-quantum recipient.
const HEADER_BYTES: usize = 2048;
/// age adds a tag of 16 bytes to each 64 KiB, which is one byte for this many.
const BYTES_PER_TAG_BYTE: usize = 4096;

/// One row of `sealed_bodies`, without its content.
struct Seal {
    number: i64,
    entity: EntityId,
    events: Vec<EventId>,
}

/// The events of the entity at `row` that have a body worth keeping, which an erase's own is not.
pub(crate) fn events_with_content(db: &Connection, row: Row) -> Result<Vec<RawEvent>> {
    let sql = concat!("SELECT n FROM events WHERE body NOT NULL AND ", log::of_entity!());
    let mut select = db.prepare_cached(sql)?;
    let mut events = Vec::new();
    for position in select.query_map([row], |row| row.get::<_, Position>(0))? {
        let logged = log::at(db, position?)?;
        if logged.header()?.rule != meshnode_proto::erasure::RULE {
            events.push(logged.raw);
        }
    }
    Ok(events)
}

/// Keeps `events`, which are all of `entity`, sealed to the household's recovery key.
pub(crate) fn seal(
    db: &Connection,
    membership: &Membership,
    entity: EntityId,
    events: &[RawEvent],
) -> Result<()> {
    if events.is_empty() {
        return Ok(());
    }
    let unusable = || Error::Damaged("the household's recovery key cannot be used".into());
    let charter = membership.charter().ok_or_else(unusable)?;
    let recipient: Recipient = charter.recovery.parse().map_err(|_| unusable())?;
    let plain = cbor::encode(events);
    let mut sealed = age::encrypt(&recipient, &plain).map_err(|_| unusable())?;
    // age gives its header a random length. With padding, the same events always fill the same
    // pages, so a simulation with a full disk can be repeated.
    let length = sealed.len();
    let padded_length = HEADER_BYTES + plain.len() + plain.len() / BYTES_PER_TAG_BYTE;
    sealed.resize(length.max(padded_length), 0);
    let ids: Vec<u8> = events.iter().flat_map(|event| event.id().0).collect();
    let sql = "INSERT INTO sealed_bodies (entity, events, length, sealed) VALUES (?, ?, ?, ?)";
    db.prepare_cached(sql)?.execute((entity.0, ids, length, sealed))?;
    Ok(())
}

impl View<'_> {
    /// The seals of all entities, or of `only` one, oldest first.
    fn seals(&self, only: Option<EntityId>) -> Result<Vec<Seal>> {
        let sql = match only {
            Some(_) => "SELECT n, entity, events FROM sealed_bodies WHERE entity = ?",
            None => "SELECT n, entity, events FROM sealed_bodies ORDER BY n",
        };
        let mut select = self.log.prepare_cached(sql)?;
        let parameters = rusqlite::params_from_iter(only.map(|entity| entity.0));
        let seals = select.query_map(parameters, |row| {
            let ids: Vec<u8> = row.get(2)?;
            let events = ids.as_chunks().0.iter().copied().map(EventId).collect();
            Ok(Seal { number: row.get(0)?, entity: EntityId(row.get(1)?), events })
        })?;
        Ok(seals.collect::<Result<_, _>>()?)
    }

    /// The seals whose erase has turned void.
    fn seals_of_void_erases(&self) -> Result<Vec<Seal>> {
        let mut void = Vec::new();
        for seal in self.seals(None)? {
            let entity = self.entity(seal.entity)?;
            if entity.is_some_and(|entity| entity.fold.condition != Condition::Erased) {
                void.push(seal);
            }
        }
        Ok(void)
    }

    /// The events of `seal` that have no body in the log.
    fn still_missing(&self, seal: &Seal) -> Result<Vec<log::Found>> {
        let mut missing = Vec::new();
        for &id in &seal.events {
            if let Some(found) = log::find(self.log, id)?
                && !found.has_body
            {
                missing.push(found);
            }
        }
        Ok(missing)
    }

    /// The entities whose erase is void, and which lack content that is sealed here.
    pub fn awaiting_phrase(&self) -> Result<BTreeSet<EntityId>> {
        let mut entities = BTreeSet::new();
        for seal in self.seals_of_void_erases()? {
            if self.still_missing(&seal)?.iter().any(|found| self.standing.contains(found.place)) {
                entities.insert(seal.entity);
            }
        }
        Ok(entities)
    }
}

impl Writer<'_> {
    /// Puts back the sealed bodies whose erase is void. Returns how many entities got any.
    pub fn restore_sealed(&mut self, recovery: &DeviceKey) -> Result<usize> {
        let identity = recovery.identity();
        let mut restored = BTreeSet::new();
        for seal in self.seals_of_void_erases()? {
            let sql = "SELECT substr(sealed, 1, length) FROM sealed_bodies WHERE n = ?";
            let sealed: Vec<u8> = self.log.query_row(sql, [seal.number], |row| row.get(0))?;
            let plain = age::decrypt(&identity, &sealed)
                .map_err(|why| Error::Damaged(format!("sealed content does not open: {why}")))?;
            for event in cbor::decode_own::<Vec<RawEvent>>(&plain)? {
                let Some(found) = log::find(self.log, event.id())? else { continue };
                let Some(body) = event.body.filter(|_| !found.has_body) else { continue };
                // Anyone can encrypt to the recovery key, so only the header vouches for a body.
                if self.event_at(found.position)?.header()?.body == Body::hash(&body) {
                    self.regain_body(found, &body)?;
                    restored.insert(seal.entity);
                }
            }
        }
        self.settle()?;
        Ok(restored.len())
    }

    /// Seals the bodies that this transaction was sent for erased entities, and drops the seals
    /// whose bodies it has all put back in the log.
    pub(crate) fn update_seals(&mut self) -> Result<()> {
        for (entity, events) in std::mem::take(&mut self.to_seal) {
            seal(self.log, &self.membership, entity, &events)?;
        }
        for entity in std::mem::take(&mut self.regained) {
            for seal in self.seals(Some(entity))? {
                if self.still_missing(&seal)?.is_empty() {
                    self.log.execute("DELETE FROM sealed_bodies WHERE n = ?", [seal.number])?;
                }
            }
        }
        Ok(())
    }

    /// Destroys all that is sealed of `entity`, and says whether there was any.
    pub(crate) fn drop_seals(&self, entity: EntityId) -> Result<bool> {
        let sql = "DELETE FROM sealed_bodies WHERE entity = ?";
        let had_any = self.log.prepare_cached(sql)?.execute([entity.0])? > 0;
        if had_any {
            self.scrub_afterwards()?;
        }
        Ok(had_any)
    }
}
