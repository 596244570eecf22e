//! Folding one entity from its events, from the start or from a checkpoint.
//!
//! A checkpoint is the state after an event that descended from all valid events held until
//! then. It serves as long as everything that arrived later descends from that event, because
//! then none of it can be placed earlier.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use meshnode_proto::{
    Digest, Event, EventId, Header, Place, cbor,
    fold::{self, Fold, Heads},
};
use rusqlite::{Connection, OptionalExtension};

use crate::{Entity, Position, Progress, Result, Row, View, log, projection};

/// Events between one checkpoint and the next.
pub(crate) const CHECKPOINT_EVERY: u32 = 128;

/// One event of the entity being folded.
pub(crate) struct Loaded {
    pub position: Position,
    pub place: Place,
    pub id: EventId,
    pub header: Header,
    pub void: bool,
    body: LoadedBody,
}

enum LoadedBody {
    /// The body is erased, or has not arrived.
    Missing,
    InMemory(Vec<u8>),
    /// The body is large, so it is read from the log only when its turn comes.
    InLog,
}

impl Loaded {
    pub fn of(view: &View, position: Position, place: Place, event: &Event) -> Self {
        let body = match event.body() {
            Some(bytes) => LoadedBody::InMemory(bytes.to_vec()),
            None => LoadedBody::Missing,
        };
        Self {
            position,
            place,
            id: event.id(),
            header: event.header().clone(),
            void: !view.standing.contains(place),
            body,
        }
    }

    pub fn body(&self, view: &View) -> Result<Option<Cow<'_, [u8]>>> {
        match &self.body {
            LoadedBody::Missing => Ok(None),
            LoadedBody::InMemory(bytes) => Ok(Some(Cow::Borrowed(bytes))),
            LoadedBody::InLog => {
                let logged = log::at(view.log, self.position)?;
                Ok(logged.raw.body.map(|bytes| Cow::Owned(bytes.into_vec())))
            }
        }
    }
}

/// Starts a query whose rows are for [`read_loaded`]. It leaves out bodies of 1 KiB and more.
macro_rules! select_loaded {
    () => {
        concat!(
            log::select_header!(),
            ", n, branch, seq, body IS NOT NULL, iif(length(body) < 1024, body, NULL) FROM events "
        )
    };
}

fn read_loaded(view: &View, row: &rusqlite::Row) -> Result<Loaded> {
    let place = Place { branch: row.get(3)?, seq: row.get(4)? };
    let header = log::read_header(row)?;
    let has_body: bool = row.get(5)?;
    let body = match row.get(6)? {
        Some(bytes) => LoadedBody::InMemory(bytes),
        None if has_body => LoadedBody::InLog,
        None => LoadedBody::Missing,
    };
    Ok(Loaded {
        position: row.get(2)?,
        place,
        id: EventId::of_header(&header),
        header: cbor::decode_own(&header)?,
        void: !view.standing.contains(place),
        body,
    })
}

/// The entity's events after position `after`, in order of arrival.
pub(crate) fn load(view: &View, entity: Row, after: Position) -> Result<Vec<Loaded>> {
    // An entity's first event is not in the index of entities, so it is selected apart.
    let mut select = view.log.prepare_cached(concat!(
        select_loaded!(),
        "WHERE n = ?1 AND n > ?2 UNION ALL ",
        select_loaded!(),
        "WHERE entity = ?1 AND entity != n AND n > ?2 ORDER BY n"
    ))?;
    select.query_and_then((entity, after), |row| read_loaded(view, row))?.collect()
}

/// The entities between two `rows` that have more than one event.
pub(crate) fn with_several_events(view: &View, rows: (Row, Row)) -> Result<BTreeSet<Row>> {
    let sql = "SELECT DISTINCT entity FROM events WHERE entity != n AND entity BETWEEN ? AND ?";
    Ok(view.log.prepare(sql)?.query_map(rows, |row| row.get(0))?.collect::<Result<_, _>>()?)
}

/// Shows `visit` the events of every entity, or of `only` one, in order of row.
pub(crate) fn load_each(
    view: &View,
    only: Option<Row>,
    progress: Progress,
    mut visit: impl FnMut(Row, Vec<Loaded>) -> Result<()>,
) -> Result<()> {
    let rows = only.map_or((0, Row::MAX), |row| (row, row));
    let with_several = with_several_events(view, rows)?;
    let sql = concat!(select_loaded!(), "WHERE n BETWEEN ? AND ? AND entity = n ORDER BY n");
    let total = view.event_count();
    let mut seen = 0;
    for first in view.log.prepare(sql)?.query_and_then(rows, |row| read_loaded(view, row))? {
        let first = first?;
        let row = first.position as Row;
        let events = if with_several.contains(&row) { load(view, row, 0)? } else { vec![first] };
        seen += events.len() as u64;
        visit(row, events)?;
        progress(seen, total);
    }
    Ok(())
}

/// One entity's `events` in fold order.
pub(crate) fn in_order(events: &[Loaded]) -> impl Iterator<Item = &Loaded> {
    let links: Vec<_> = events.iter().map(|event| (event.id, &event.header)).collect();
    fold::order(&links).into_iter().map(|index| &events[index])
}

/// Applies `events`, which are in order of arrival, to `entity`, saving checkpoints on the way.
pub(crate) fn fold_onto(view: &View, entity: &mut Entity, events: &[Loaded]) -> Result<()> {
    let valid: Vec<_> = events.iter().filter(|e| !e.void).map(|e| e.position).collect();
    let mut applied = 0;
    let mut heads = Heads::default();
    for &head in &entity.heads {
        heads.place(head, &[], false);
    }
    for event in in_order(events) {
        heads.place(event.id, &event.header.parents, event.void);
        if event.void {
            continue;
        }
        entity.fold.advance(&view.registry.rules, &event.header, event.body(view)?.as_deref());
        entity.run += 1;
        // A checkpoint must be the only head, and cover just the valid events that had arrived.
        if entity.run >= CHECKPOINT_EVERY
            && heads.are(&[event.id])
            && valid[applied] == event.position
        {
            save_checkpoint(view.states, entity, event.position, event.id)?;
        }
        applied += 1;
    }
    entity.heads = heads.into_vec();
    Ok(())
}

pub(crate) fn save_checkpoint(
    db: &Connection,
    entity: &mut Entity,
    at: Position,
    head: EventId,
) -> Result<()> {
    let (condition, kind, state) = projection::fold_columns(&entity.fold);
    db.prepare_cached("INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?)")?
        .execute((entity.row, at, head.0, condition, kind, state))?;
    entity.run = 0;
    Ok(())
}

/// The head and the root entry of each of the entity's checkpoints, by position.
pub(crate) fn checkpoints(
    db: &Connection,
    entity: Row,
) -> Result<BTreeMap<Position, (EventId, Option<Digest>)>> {
    let sql = "SELECT condition, kind, state, event, head FROM checkpoints WHERE entity = ?";
    let read = |row: &rusqlite::Row| {
        Ok((row.get(3)?, (EventId(row.get(4)?), projection::read_fold(row)?.root_entry())))
    };
    db.prepare_cached(sql)?.query_and_then([entity], read)?.collect()
}

/// Deletes the entity's checkpoints at `from` and later.
pub(crate) fn drop_checkpoints(db: &Connection, entity: Row, from: Position) -> Result<()> {
    db.prepare_cached("DELETE FROM checkpoints WHERE entity = ? AND event >= ?")?
        .execute((entity, from))?;
    Ok(())
}

/// Folds the `stale` entity again, from a checkpoint that still serves or else from its start.
pub(crate) fn refold(view: &View, stale: &Entity) -> Result<Entity> {
    let mut entity = Entity::empty(stale.row, stale.id);
    let mut select = view.states.prepare_cached(
        "SELECT condition, kind, state, event, head FROM checkpoints WHERE entity = ?
         ORDER BY event DESC LIMIT 1 OFFSET ?",
    )?;
    let read =
        |row: &rusqlite::Row| Ok((projection::read_fold(row)?, row.get(3)?, EventId(row.get(4)?)));
    // Going back twice as far each time keeps the cost in step with how late the event is.
    let mut skip = 0_u32;
    let (after, events) = loop {
        let checkpoint: Option<(Fold, Position, _)> =
            select.query_row((entity.row, skip), read).optional()?;
        let Some((fold, position, head)) = checkpoint else {
            break (0, load(view, entity.row, 0)?);
        };
        let events = load(view, entity.row, position)?;
        if all_descend_from(head, &events) {
            entity.fold = fold;
            entity.heads = vec![head];
            break (position, events);
        }
        skip = 2 * skip + 1;
    };
    drop_checkpoints(view.states, entity.row, after + 1)?;
    fold_onto(view, &mut entity, &events)?;
    Ok(entity)
}

/// Whether each of `events`, which are in order of arrival, has only `head` and its descendants
/// as parents.
fn all_descend_from(head: EventId, events: &[Loaded]) -> bool {
    let mut descendants = BTreeSet::from([head]);
    for event in events {
        let parents = &event.header.parents;
        let descends = !parents.is_empty() && parents.iter().all(|id| descendants.contains(id));
        if !descends || !descendants.insert(event.id) {
            return false;
        }
    }
    true
}
