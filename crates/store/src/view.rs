//! Questions about one consistent state of a home.

use std::{cell::RefCell, sync::Arc};

use meshnode_proto::{
    Body, Certificate, Chains, Cover, DeviceId, Digest, EntityId, EventId, Header, IdKey, IdPrefix,
    Kind, Membership, Time, cbor,
    fold::{self, Condition, Fold},
};
use rusqlite::{Connection, OptionalExtension, Params};
use serde::Serialize;

use crate::{
    Entity, Error, Logged, Position, Registry, Result, Row,
    log::{self, read_event, select_events},
    lookup::{self, BloomFilter},
    projection::{self, Backlog},
    refold,
};

/// A home as one transaction sees it.
pub struct View<'a> {
    /// Holds the events, the certificates and the local records.
    pub(crate) log: &'a Connection,
    /// Holds the projections. It is the same database as `log`, unless it is a scratch one.
    /// The kinds' tables in it lack the `backlog`.
    pub(crate) states: &'a Connection,
    pub(crate) backlog: RefCell<Backlog>,
    /// Speeds up the look-up of new ids. Only a writer has one.
    pub(crate) filter: Option<&'a RefCell<BloomFilter>>,
    pub(crate) registry: &'a Registry,
    /// The events that are valid. All others are void.
    pub(crate) standing: Cover,
    /// In a view of the past, how many events it takes in.
    pub(crate) past: Option<u64>,
    /// Who is in the household.
    pub membership: Arc<Membership>,
    /// This device.
    pub device: DeviceId,
    /// The chains held.
    pub chains: Chains,
}

/// One event of an entity's history.
#[derive(Debug)]
pub struct Step<'a, K> {
    /// Its id.
    pub id: EventId,
    /// Its header.
    pub header: &'a Header,
    /// Its body, if held and readable.
    pub body: Option<Body>,
    /// Whether it was placed but not applied.
    pub void: bool,
    /// The entity's state after it.
    pub state: Option<K>,
}

impl View<'_> {
    /// The id that every device of this household gives to the `K` called `name`.
    pub fn keyed_id<K: Kind>(&self, name: &impl Serialize) -> EntityId {
        EntityId::keyed(self.id_key(), K::NAME, name)
    }

    /// Like [`View::keyed_id`], for a name that can be used again after an erasure. Also says
    /// whether there was one.
    pub fn named_id<K: Kind>(&self, name: &impl Serialize) -> Result<(EntityId, bool)> {
        let mut erasures = 0_u32;
        loop {
            let id = self.keyed_id::<K>(&(name, erasures));
            if self.entity(id)?.is_none_or(|entity| entity.fold.condition != Condition::Erased) {
                return Ok((id, erasures > 0));
            }
            erasures += 1;
        }
    }

    fn id_key(&self) -> &IdKey {
        &self.membership.charter().expect("no home is made without the charter").id_key
    }

    /// The state of entity `id`, if it has one of kind `K`.
    pub fn state<K: Kind>(&self, id: EntityId) -> Result<Option<K>> {
        match self.entity(id)? {
            Some(entity) => entity.state(),
            None => Ok(None),
        }
    }

    /// Every entity of a [listed](Kind::LISTED) kind, in order of id.
    pub fn all<K: Kind>(&self) -> Result<Vec<(EntityId, K)>> {
        let mut all = self.select("SELECT entity FROM listed WHERE kind = ?", [K::NAME])?;
        all.sort_by_key(|(id, _)| *id);
        Ok(all)
    }

    /// The states of the entities whose rows `sql` selects from the projections, in its order.
    pub fn select<K: Kind>(&self, sql: &str, params: impl Params) -> Result<Vec<(EntityId, K)>> {
        let mut select = self.projections()?.prepare_cached(sql)?;
        let mut all = Vec::new();
        for row in select.query_map(params, |row| row.get(0))? {
            let entity = self.entity_at(row?)?;
            if let Some(state) = entity.state()? {
                all.push((entity.id, state));
            }
        }
        Ok(all)
    }

    /// The one entity whose id starts with `prefix`.
    pub fn find_entity(&self, prefix: &IdPrefix) -> Result<Option<Entity>> {
        only(self.entities_like(prefix)?, prefix)
    }

    /// The entities whose ids start with `prefix`.
    pub fn entities_like(&self, prefix: &IdPrefix) -> Result<Vec<Entity>> {
        let mut entities = Vec::new();
        for row in self.rows_with_key_like(self.states, "states", prefix)? {
            let entity = self.entity_at(row)?;
            if prefix.matches(&entity.id) {
                entities.push(entity);
            }
        }
        Ok(entities)
    }

    /// The one event whose id starts with `prefix`.
    pub fn find_event(&self, prefix: &IdPrefix) -> Result<Option<Logged>> {
        let mut events = Vec::new();
        for position in self.rows_with_key_like(self.log, "events", prefix)? {
            let event = self.event_at(position as Position)?;
            if prefix.matches(&event.raw.id()) {
                events.push(event);
            }
        }
        only(events, prefix)
    }

    /// The rows of `table` whose keys fit `prefix`. A key is only part of an id, so some may not
    /// match.
    fn rows_with_key_like(
        &self,
        db: &Connection,
        table: &str,
        prefix: &IdPrefix,
    ) -> Result<Vec<Row>> {
        let sql = format!("SELECT n FROM {table} WHERE n >> 16 = ? AND key BETWEEN ? AND ?");
        let mut select = db.prepare_cached(&sql)?;
        let mut rows = Vec::new();
        let (least, most) = prefix.index_keys().into_inner();
        for part in lookup::parts(self.log)? {
            for row in select.query_map((part, least, most), |row| row.get(0))? {
                rows.push(row?);
            }
        }
        Ok(rows)
    }

    /// The event with this id.
    pub fn event(&self, id: EventId) -> Result<Option<Logged>> {
        log::find(self.log, id)?.map(|found| log::at(self.log, found.position)).transpose()
    }

    /// How many events there are, void ones included.
    pub fn event_count(&self) -> u64 {
        self.past.unwrap_or_else(|| self.chains.event_count())
    }

    /// The position of the first event that is not in `cover`.
    pub fn first_beyond(&self, cover: &Cover) -> Result<Option<Position>> {
        let mut firsts = Vec::new();
        for branch in 0..self.chains.branches.len() {
            if let Some(position) = log::next_on(self.log, branch, cover.reach(branch))? {
                firsts.push(position);
            }
        }
        Ok(firsts.into_iter().min())
    }

    /// The time of arrival of the last event that had arrived by `time`.
    pub fn last_arrival_by(&self, time: Time) -> Result<Option<Time>> {
        let sql = "SELECT received FROM events WHERE received <= ? ORDER BY n DESC LIMIT 1";
        Ok(self.log.query_row(sql, [time.0], |row| row.get(0)).optional()?.map(Time))
    }

    /// The event at `position`, which is at most [`View::event_count`].
    pub fn event_at(&self, position: Position) -> Result<Logged> {
        log::at(self.log, position)
    }

    /// The events after `position` in order of arrival, until they pass `bytes` or reach `last`.
    pub fn events_after(
        &self,
        position: Position,
        last: Position,
        bytes: usize,
    ) -> Result<Vec<Logged>> {
        let mut select =
            self.log.prepare_cached(select_events!("WHERE n > ? AND n <= ? ORDER BY n"))?;
        let mut rows = select.query_map((position, last), read_event)?;
        let mut events = Vec::new();
        let mut size = 0;
        while size < bytes
            && let Some(logged) = rows.next().transpose()?
        {
            size += logged.raw.size();
            events.push(logged);
        }
        Ok(events)
    }

    /// The events whose rule starts with one of `starts`, in order of arrival. It reads the whole
    /// log.
    pub fn events_ruled_by(&self, starts: &[&str]) -> Result<Vec<Position>> {
        // SQLite finds the headers that hold those bytes anywhere, and each is then decoded.
        let holds = vec!["instr(header, ?)"; starts.len()].join(" OR ");
        let mut select =
            self.log.prepare(&format!("SELECT n FROM events WHERE {holds} ORDER BY n"))?;
        let bytes = rusqlite::params_from_iter(starts.iter().map(|start| start.as_bytes()));
        let mut found = Vec::new();
        for position in select.query_map(bytes, |row| row.get(0))? {
            let logged = self.event_at(position?)?;
            let rule = logged.header()?.rule;
            if starts.iter().any(|start| rule.starts_with(start)) {
                found.push(logged.position);
            }
        }
        Ok(found)
    }

    /// The certificates in order of arrival, each with when that was by this device's clock.
    pub fn certificates_received(&self) -> Result<Vec<(Certificate, Time)>> {
        let mut select =
            self.log.prepare_cached("SELECT bytes, received FROM certificates ORDER BY n")?;
        let read = |row: &rusqlite::Row| {
            Ok((cbor::decode_own(&row.get::<_, Vec<u8>>(0)?)?, Time(row.get(1)?)))
        };
        select.query_and_then([], read)?.collect()
    }

    /// A number that goes up whenever a body is destroyed or regained.
    pub fn body_revision(&self) -> Result<u64> {
        let mut select = self.log.prepare_cached("SELECT coalesce(max(n), 0) FROM body_changes")?;
        Ok(select.query_row([], |row| row.get(0))?)
    }

    /// A value that changes whenever an event, a certificate or a body does.
    pub fn revision(&self) -> Result<(u64, usize, u64)> {
        Ok((self.event_count(), self.membership.certificates().len(), self.body_revision()?))
    }

    /// Whether a body after position `after`, up to `last`, has changed since `revision`.
    pub fn bodies_changed(&self, revision: u64, after: Position, last: Position) -> Result<bool> {
        let sql = "SELECT 1 FROM body_changes WHERE n > ? AND event > ? AND event <= ?";
        Ok(self.log.prepare_cached(sql)?.exists((revision, after, last))?)
    }

    /// How many entities are in `condition`, which is not `Whole`.
    pub fn count_in(&self, condition: Condition) -> Result<u64> {
        let sql = "SELECT count(*) FROM states WHERE condition > 0 AND condition = ?";
        Ok(self.states.query_row(sql, [condition as u8], |row| row.get(0))?)
    }

    /// The hash of all entities' states.
    pub fn state_root(&self) -> Result<Digest> {
        let mut select =
            self.states.prepare("SELECT id, entry FROM states WHERE entry NOT NULL")?;
        let entries =
            select.query_map([], |row| Ok((EntityId(row.get(0)?), Digest(row.get(1)?))))?;
        let mut entries = entries.collect::<Result<Vec<_>, _>>()?;
        entries.sort_unstable();
        Ok(fold::state_root(entries))
    }

    /// The event that best stands for the last change to `entity`. It prefers, in this order:
    ///
    /// 1. an event for whose rule `are_minor` is false;
    /// 2. a valid event to a void one;
    /// 3. the last in fold order.
    pub fn last_event(
        &self,
        entity: &Entity,
        are_minor: fn(&str) -> bool,
    ) -> Result<Option<Logged>> {
        let events = refold::load(self, entity.row, 0)?;
        let last = refold::in_order(&events)
            .max_by_key(|event| (!are_minor(&event.header.rule), !event.void));
        last.map(|event| self.event_at(event.position)).transpose()
    }

    /// Shows `visit` each event of `entity` in fold order.
    pub fn history<K: Kind>(&self, entity: &Entity, mut visit: impl FnMut(Step<K>)) -> Result<()> {
        let events = refold::load(self, entity.row, 0)?;
        let mut fold = Fold::default();
        for event in refold::in_order(&events) {
            let body = event.body(self)?;
            if !event.void {
                fold.advance(&self.registry.rules, &event.header, body.as_deref());
            }
            // An erased entity shows nothing, at any point of its history.
            let shown = entity.fold.condition != Condition::Erased;
            let body = body.filter(|_| shown).and_then(|body| cbor::decode(&body).ok());
            let state = if shown { projection::state_of(&fold)? } else { None };
            visit(Step { id: event.id, header: &event.header, body, void: event.void, state });
        }
        Ok(())
    }
}

/// The one item that `prefix` matched, if any. Several make the prefix ambiguous.
fn only<T>(mut found: Vec<T>, prefix: &IdPrefix) -> Result<Option<T>> {
    if found.len() > 1 { Err(Error::Ambiguous(prefix.to_string())) } else { Ok(found.pop()) }
}
