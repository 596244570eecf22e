//! The store as the sync state machine sees it.

use std::{cmp::Reverse, collections::BinaryHeap, sync::Arc};

use meshnode_proto::{
    Certificate, Chains, Cover, DeviceId, EventId, Membership, Place, RawEvent,
    fold::Condition,
    sync::{BATCH_BYTES, Intake, MAX_WANTED, Replica},
};
use rusqlite::Connection;

use crate::{Error, Logged, Position, Result, Store, log};

impl Replica for Store {
    type Error = Error;

    fn device(&self) -> DeviceId {
        self.cache.identity.device
    }

    fn membership(&mut self) -> Result<Arc<Membership>> {
        let _snapshot = self.db.unchecked_transaction()?;
        self.cache.refresh(&self.db, &self.home)?;
        Ok(self.cache.membership.clone())
    }

    fn chains(&mut self) -> Result<Chains> {
        log::chains(&self.db)
    }

    fn locate(&mut self, id: EventId) -> Result<Option<Place>> {
        log::locate(&self.db, id)
    }

    fn id_at(&mut self, place: Place) -> Result<EventId> {
        log::id_at(&self.db, place)
    }

    fn event(&mut self, id: EventId) -> Result<Option<RawEvent>> {
        let Some(found) = log::find(&self.db, id)? else { return Ok(None) };
        Ok(Some(log::at(&self.db, found.position)?.raw))
    }

    /// Merges the branches by position, so that the cost follows the batch and not the log.
    fn next_batch(&mut self, sent: &mut Cover, upto: &Cover) -> Result<Vec<RawEvent>> {
        let db = self.db.unchecked_transaction()?;
        sent.0.resize(upto.0.len(), 0);
        // For each branch with more to send, the position of its next event. The least pops first.
        let mut next = BinaryHeap::new();
        for branch in 0..sent.0.len() {
            if let Some(position) = next_to_send(&db, branch, sent, upto)? {
                next.push(Reverse(position));
            }
        }
        let mut events = Vec::new();
        let mut bytes = 0;
        let mut select = db.prepare_cached(log::select_events!("WHERE n >= ? ORDER BY n"))?;
        while bytes < BATCH_BYTES
            && let Some(Reverse(position)) = next.pop()
        {
            // The events that follow it in the log are mostly the next of its branch too.
            let mut run_branch = None;
            for logged in select.query_map([position], log::read_event)? {
                let Logged { place, raw, .. } = logged?;
                let branch = *run_branch.get_or_insert(place.branch);
                if place.branch != branch || !upto.contains(place) || bytes >= BATCH_BYTES {
                    break;
                }
                sent.0[place.branch] = place.seq;
                bytes += raw.size();
                events.push(raw);
            }
            if let Some(branch) = run_branch
                && let Some(position) = next_to_send(&db, branch, sent, upto)?
            {
                next.push(Reverse(position));
            }
        }
        Ok(events)
    }

    fn wanted(&mut self) -> Result<Vec<EventId>> {
        self.read(|view| {
            let mut select = view.log.prepare_cached(concat!(
                log::select_header!(),
                ", branch, seq FROM states CROSS JOIN events
                 ON events.n = states.n OR entity = states.n AND entity != events.n
                 WHERE condition > 0 AND condition < ? AND body IS NULL"
            ))?;
            let mut rows = select.query([Condition::Erased as u8])?;
            let mut wanted = Vec::new();
            while wanted.len() < MAX_WANTED
                && let Some(row) = rows.next()?
            {
                if view.standing.contains(Place { branch: row.get(2)?, seq: row.get(3)? }) {
                    wanted.push(EventId::of_header(&log::read_header(row)?));
                }
            }
            Ok(wanted)
        })
    }

    fn add_certificates(&mut self, sender: DeviceId, offered: Vec<Certificate>) -> Result<()> {
        let new = self.membership()?.select(sender, offered);
        if new.is_empty() {
            return Ok(());
        }
        // Selected again, since another process may have stored some in the meantime.
        self.write("sync", |writer| writer.keep_certificates(writer.membership.select(sender, new)))
    }

    fn add_events(&mut self, events: Vec<RawEvent>) -> Result<Intake> {
        self.ingest(events)
    }
}

/// The position of the first event on `branch` that is in `upto` and not in `sent`.
fn next_to_send(
    db: &Connection,
    branch: usize,
    sent: &Cover,
    upto: &Cover,
) -> Result<Option<Position>> {
    let after = sent.reach(branch);
    if after >= upto.reach(branch) {
        return Ok(None);
    }
    log::next_on(db, branch, after)
}
