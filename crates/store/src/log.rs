//! Reading the tables of events and chains.

use meshnode_proto::{
    Body, Branch, Chains, Event, EventId, Header, Place, PublicKey, RawEvent, Signature, Time, Tip,
    cbor,
};
use rusqlite::{Connection, OptionalExtension};

use crate::{Error, Result, Row, lookup};

/// An event's number in this home, from 1, in order of arrival.
pub type Position = u64;

/// An event, and how this home holds it.
#[derive(Debug, Clone)]
pub struct Logged {
    /// Its number here.
    pub position: Position,
    /// Where it lies in its author's chain.
    pub place: Place,
    /// The entity that it changes.
    pub entity: Row,
    /// When it arrived, by this device's clock.
    pub received: Time,
    /// Its bytes.
    pub raw: RawEvent,
}

impl Logged {
    /// Whether it is its entity's first event, whose position gives the entity its row.
    pub(crate) fn is_first_of_entity(&self) -> bool {
        self.entity as Position == self.position
    }

    /// Decodes its header.
    pub fn header(&self) -> Result<Header> {
        Ok(cbor::decode_own(&self.raw.header)?)
    }

    /// Decodes its body, if that is held and readable.
    pub fn body(&self) -> Option<Body> {
        cbor::decode(self.raw.body.as_ref()?).ok()
    }

    /// Decodes and checks it, but for its signature.
    pub fn event(&self) -> Result<Event> {
        let damaged =
            |why| Error::Damaged(format!("event {} is bad: {why}", self.raw.id().short()));
        Event::parse(self.raw.clone()).map_err(damaged)
    }
}

/// The length of the prefix that all headers of one author share. It is stored once for a branch.
pub(crate) const PREFIX_BYTES: usize = 70;

/// Starts a query whose first two columns are for [`read_header`].
macro_rules! select_header {
    () => {
        "SELECT (SELECT prefix FROM prefixes WHERE of_branch = branch), header"
    };
}
pub(crate) use select_header;

/// Puts a header's bytes together again from its branch's prefix and its own rest.
pub(crate) fn read_header(row: &rusqlite::Row) -> rusqlite::Result<Vec<u8>> {
    let prefix = row.get_ref(0)?.as_blob().unwrap_or_default();
    let rest = row.get_ref(1)?.as_blob()?;
    Ok([prefix, rest].concat())
}

/// A query that ends in `$rest`, and whose rows are for [`read_event`].
macro_rules! select_events {
    ($rest:literal) => {
        concat!(
            $crate::log::select_header!(),
            ", n, branch, seq, entity, received, signature, body FROM events ",
            $rest
        )
    };
}
pub(crate) use select_events;

/// The condition for the events of entity `?1`. Its first is not in the index of entities.
macro_rules! of_entity {
    () => {
        "(n = ?1 OR entity = ?1 AND entity != n)"
    };
}
pub(crate) use of_entity;

pub(crate) fn read_event(row: &rusqlite::Row) -> rusqlite::Result<Logged> {
    Ok(Logged {
        position: row.get(2)?,
        place: Place { branch: row.get(3)?, seq: row.get(4)? },
        entity: row.get(5)?,
        received: Time(row.get(6)?),
        raw: RawEvent {
            header: read_header(row)?.into(),
            signature: Signature(row.get(7)?),
            body: row.get::<_, Option<Vec<u8>>>(8)?.map(Into::into),
        },
    })
}

pub(crate) fn at(db: &Connection, position: Position) -> Result<Logged> {
    Ok(db.prepare_cached(select_events!("WHERE n = ?"))?.query_row([position], read_event)?)
}

/// Where an event is, without its bytes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Found {
    pub position: Position,
    pub place: Place,
    pub entity: Row,
    pub has_body: bool,
}

/// Looks an event up by id. The index has only the start of each id, so each hit is compared.
pub(crate) fn find(db: &Connection, id: EventId) -> Result<Option<Found>> {
    let mut select = db.prepare_cached(concat!(
        select_header!(),
        ", n, branch, seq, entity, body IS NOT NULL FROM events WHERE n >> 16 = ? AND key = ?"
    ))?;
    for part in lookup::parts(db)? {
        let mut rows = select.query((part, id.index_key()))?;
        while let Some(row) = rows.next()? {
            if EventId::of_header(&read_header(row)?) == id {
                let place = Place { branch: row.get(3)?, seq: row.get(4)? };
                return Ok(Some(Found {
                    position: row.get(2)?,
                    place,
                    entity: row.get(5)?,
                    has_body: row.get(6)?,
                }));
            }
        }
    }
    Ok(None)
}

pub(crate) fn locate(db: &Connection, id: EventId) -> Result<Option<Place>> {
    Ok(find(db, id)?.map(|found| found.place))
}

pub(crate) fn id_at(db: &Connection, place: Place) -> Result<EventId> {
    let mut select =
        db.prepare_cached(concat!(select_header!(), " FROM events WHERE branch = ? AND seq = ?"))?;
    let header = select.query_row((place.branch, place.seq), read_header)?;
    Ok(EventId::of_header(&header))
}

/// The first event on `branch` after sequence number `after`.
pub(crate) fn next_on(db: &Connection, branch: usize, after: u64) -> Result<Option<Position>> {
    let sql = "SELECT n FROM events WHERE branch = ? AND seq > ? ORDER BY seq LIMIT 1";
    Ok(db.prepare_cached(sql)?.query_row((branch, after), |row| row.get(0)).optional()?)
}

pub(crate) fn chains(db: &Connection) -> Result<Chains> {
    let mut select =
        db.prepare_cached("SELECT parent, first, author, last, tip FROM branches ORDER BY n")?;
    let branches = select.query_map([], |row| {
        let tip =
            Tip { author: PublicKey(row.get(2)?), seq: row.get(3)?, id: EventId(row.get(4)?) };
        Ok(Branch { parent: row.get(0)?, first: row.get(1)?, tip })
    })?;
    Ok(Chains { branches: branches.collect::<Result<_, _>>()? })
}

pub(crate) fn save_branch(db: &Connection, index: usize, branch: &Branch) -> Result<()> {
    let Tip { author, seq, id } = branch.tip;
    let mut replace = db.prepare_cached("REPLACE INTO branches VALUES (?, ?, ?, ?, ?, ?)")?;
    replace.execute((index, branch.parent, branch.first, author.0, seq, id.0))?;
    Ok(())
}
