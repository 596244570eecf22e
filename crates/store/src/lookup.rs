//! Finding events and entities by id, at a cost that hardly grows with the log.
//!
//! Ids are random, so a batch of new ones would touch every page of a plain index. The indexes
//! are therefore ordered by part of the log first, and a look-up tries each part.

use meshnode_proto::EntityId;
use rusqlite::Connection;

use crate::{Position, Result};

/// The values of `n >> 16` in the tables of the log `db` and its projections, newest first.
pub(crate) fn parts(db: &Connection) -> Result<impl Iterator<Item = u64>> {
    let mut select = db.prepare_cached("SELECT coalesce(max(n), 0) >> 16 FROM events")?;
    let newest: u64 = select.query_row([], |row| row.get(0))?;
    Ok((0..=newest).rev())
}

/// The size of the filter. Each entity sets two bits, so with a million entities, one new id in
/// 80 is a false positive.
const BITS: usize = 1 << 24;
/// After this many look-ups that find nothing, it pays to fill the filter.
const MISSES_BEFORE_FILLING: u32 = 1024;

/// Spares a bulk write from trying each part for each new entity: a Bloom filter of their keys.
#[derive(Default)]
pub(crate) struct BloomFilter {
    misses: u32,
    /// Empty until it is needed.
    bits: Vec<u64>,
    /// The filter has every entity that starts at or before this event.
    through: Position,
    /// The last event before the present transaction, which no rollback takes away.
    committed: Position,
}

/// The two bits that stand for `key`, each as the index of a word and a mask within that word.
fn bits_of(key: i64) -> [(usize, u64); 2] {
    // A key has 48 bits, and each half of them picks one bit.
    [key, key >> 24].map(|bit| (bit as usize % BITS / 64, 1 << (bit % 64)))
}

impl BloomFilter {
    /// Starts a transaction on a log that ends at `last`.
    pub fn begin(&mut self, db: &Connection, last: Position) -> Result<()> {
        self.committed = last;
        if self.bits.is_empty() { Ok(()) } else { self.catch_up(db) }
    }

    fn catch_up(&mut self, db: &Connection) -> Result<()> {
        let mut select = db.prepare_cached("SELECT key FROM states WHERE n > ?")?;
        for key in select.query_map([self.through], |row| row.get(0))? {
            self.add(key?);
        }
        self.through = self.committed;
        Ok(())
    }

    /// Notes an entity with this index key.
    pub fn add(&mut self, key: i64) {
        for (index, mask) in bits_of(key) {
            if let Some(word) = self.bits.get_mut(index) {
                *word |= mask;
            }
        }
    }

    /// Whether there is surely no such entity. A filter that is not filled yet rules out none.
    pub fn rules_out(&self, id: EntityId) -> bool {
        let is_clear = |&(index, mask): &(usize, u64)| {
            self.bits.get(index).is_some_and(|word| word & mask == 0)
        };
        bits_of(id.index_key()).iter().any(is_clear)
    }

    /// Notes a look-up that found nothing.
    pub fn missed(&mut self, db: &Connection) -> Result<()> {
        self.misses = self.misses.saturating_add(1);
        if self.misses == MISSES_BEFORE_FILLING {
            self.bits = vec![0; BITS / 64];
            return self.catch_up(db);
        }
        Ok(())
    }
}
