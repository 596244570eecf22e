//! The projection of lineage, and of everything that the local-only mark reaches through it.
//!
//! A change that can only add to the marked set spreads from the entity that changed. One that may
//! take from it has the whole set worked out afresh. Either way the tables follow from the states alone.

use std::collections::BTreeSet;

use meshnode_proto::EntityId;
use meshnode_store::{Change, Result, Row, Tables};
use rusqlite::{Connection, OptionalExtension, Params};

use super::Origin;

const RESET: &str = "
DROP TABLE IF EXISTS lineage_nodes; DROP TABLE IF EXISTS lineage_links;
DROP TABLE IF EXISTS holds; DROP TABLE IF EXISTS local_only;
-- Each entity that has sources or a mark.
CREATE TABLE lineage_nodes (
    entity INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE,
    is_marked INTEGER NOT NULL, is_released INTEGER NOT NULL
);
CREATE TABLE lineage_links (source BLOB, entity INTEGER, PRIMARY KEY (source, entity)) WITHOUT ROWID;
CREATE TABLE holds (hold INTEGER, id BLOB, is_held INTEGER NOT NULL, PRIMARY KEY (hold, id)) WITHOUT ROWID;
CREATE INDEX holds_by_id ON holds (id) WHERE is_held;
CREATE TABLE local_only (entity INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, is_inherited INTEGER NOT NULL);
CREATE INDEX local_only_inherited ON local_only (entity) WHERE is_inherited;
";

const AUDITS: &[(&str, &str)] = &[
    ("entities with a lineage", "SELECT * FROM lineage_nodes ORDER BY 1"),
    ("links of lineage", "SELECT * FROM lineage_links ORDER BY 1, 2"),
    ("holds", "SELECT * FROM holds ORDER BY 1, 2"),
    ("local-only marks", "SELECT * FROM local_only ORDER BY 1"),
];

/// The entities that were made from a held one, and that no hold of it has cleared.
const UNCLEARED: &str = "
SELECT made.entity, made.id FROM holds AS held
CROSS JOIN lineage_links AS link ON link.source = held.id
CROSS JOIN lineage_nodes AS made ON made.entity = link.entity
WHERE held.is_held AND NOT made.is_released AND NOT EXISTS (
    SELECT 1 FROM holds AS again CROSS JOIN holds AS checked
    WHERE again.is_held AND again.id = held.id AND checked.hold = again.hold AND checked.id = made.id
)";

pub(super) fn all() -> Tables {
    Tables { reset: RESET, audits: AUDITS, revision: String::new() }
}

/// An entity in the lineage.
#[derive(Clone, Copy)]
struct Node {
    row: Row,
    id: EntityId,
}

/// Runs `sql`, which must select a row and an id.
fn nodes(db: &Connection, sql: &str, params: impl Params) -> Result<Vec<Node>> {
    let mut select = db.prepare_cached(sql)?;
    let rows =
        select.query_map(params, |row| Ok(Node { row: row.get(0)?, id: EntityId(row.get(1)?) }))?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// Marks the `waiting` entities, and all that the mark passes to from them.
fn spread(db: &Connection, mut waiting: Vec<Node>) -> Result<()> {
    let mark = "REPLACE INTO local_only VALUES (?1, ?2,
                NOT EXISTS (SELECT 1 FROM lineage_nodes WHERE entity = ?1 AND is_marked))";
    let made_from = "SELECT entity, id FROM lineage_links JOIN lineage_nodes USING (entity)
                     WHERE source = ? AND NOT is_released AND entity NOT IN (SELECT entity FROM local_only)";
    let key_of = "SELECT key FROM memory_twins WHERE entity = ? AND is_doubled";
    let with_key = "SELECT entity, id FROM memory_twins
                    WHERE key = ? AND entity NOT IN (SELECT entity FROM local_only)";
    let mut done = BTreeSet::new();
    let mut keys_done = BTreeSet::new();
    while let Some(Node { row, id }) = waiting.pop() {
        if !done.insert(row) {
            continue;
        }
        db.prepare_cached(mark)?.execute((row, id.0))?;
        waiting.extend(nodes(db, made_from, [id.0])?);
        let key: Option<i64> =
            db.prepare_cached(key_of)?.query_row([row], |found| found.get(0)).optional()?;
        if let Some(key) = key
            && keys_done.insert(key)
        {
            waiting.extend(nodes(db, with_key, [key])?);
        }
    }
    Ok(())
}

/// Clears every mark, and spreads them again from the marked and the held entities.
pub(super) fn work_out_afresh(db: &Connection) -> Result<()> {
    db.execute("DELETE FROM local_only", [])?;
    let mut roots = nodes(db, "SELECT entity, id FROM lineage_nodes WHERE is_marked", [])?;
    roots.extend(nodes(db, UNCLEARED, [])?);
    spread(db, roots)
}

/// One batch of changes to the lineage. A kind's projection makes one, and then finishes it.
pub struct Update<'a> {
    db: &'a Connection,
    /// The entities whose origin has changed, as it is now.
    changed: Vec<(Node, Origin)>,
    /// The keys of the texts that have gained a twin.
    doubled: BTreeSet<i64>,
    /// Whether some entity may have lost the mark.
    may_shrink: bool,
}

impl<'a> Update<'a> {
    /// Starts a batch with no changes.
    pub fn new(db: &'a Connection) -> Self {
        Self { db, changed: Vec::new(), doubled: BTreeSet::new(), may_shrink: false }
    }

    /// Records what `change` does to the lineage. `origin_of` reads that from a state.
    pub fn follow<K>(&mut self, change: &Change<K>, origin_of: fn(&K) -> Origin) -> Result<()> {
        let row = change.row;
        let old = change.old.as_ref().map(origin_of).unwrap_or_default();
        let new = change.new.as_ref().map(origin_of).unwrap_or_default();
        if old == new {
            return Ok(());
        }
        let mut unlink =
            self.db.prepare_cached("DELETE FROM lineage_links WHERE source = ? AND entity = ?")?;
        for source in old.sources.difference(&new.sources) {
            unlink.execute((source.0, row))?;
        }
        let mut link = self.db.prepare_cached("INSERT INTO lineage_links VALUES (?, ?)")?;
        for source in new.sources.difference(&old.sources) {
            link.execute((source.0, row))?;
        }
        let has_lost_a_cause = (old.is_marked && !new.is_marked)
            || (new.is_released && !old.is_released)
            || !old.sources.is_subset(&new.sources);
        if has_lost_a_cause {
            self.note_loss(row)?;
        }
        if new == Origin::default() {
            self.db.prepare_cached("DELETE FROM lineage_nodes WHERE entity = ?")?.execute([row])?;
            return Ok(());
        }
        let id = change.id;
        let mut save = self.db.prepare_cached("REPLACE INTO lineage_nodes VALUES (?, ?, ?, ?)")?;
        save.execute((row, id.0, new.is_marked, new.is_released))?;
        self.changed.push((Node { row, id }, new));
        Ok(())
    }

    /// Records that the entity at `row` has lost something that may have made it local-only.
    pub(crate) fn note_loss(&mut self, row: Row) -> Result<()> {
        let mut select = self.db.prepare_cached("SELECT 1 FROM local_only WHERE entity = ?")?;
        self.may_shrink = self.may_shrink || select.exists([row])?;
        Ok(())
    }

    /// Records that another memory has the text with this `key`.
    pub(crate) fn note_twin(&mut self, key: i64) {
        self.doubled.insert(key);
    }

    /// Whether the mark passes from `source` to the entity `made`.
    fn passes_on(&self, source: EntityId, made: EntityId) -> Result<bool> {
        let sql = "SELECT 1 FROM local_only WHERE id = ?1 UNION ALL
                   SELECT 1 FROM holds WHERE is_held AND id = ?1 AND NOT EXISTS (
                       SELECT 1 FROM holds AS again CROSS JOIN holds AS checked
                       WHERE again.is_held AND again.id = ?1 AND checked.hold = again.hold AND checked.id = ?2
                   )";
        Ok(self.db.prepare_cached(sql)?.exists((source.0, made.0))?)
    }

    /// Whether the entity `id` has the mark itself, or gets it from one of its sources.
    fn is_reached(&self, id: EntityId, origin: &Origin) -> Result<bool> {
        if origin.is_marked {
            return Ok(true);
        }
        if origin.is_released {
            return Ok(false);
        }
        for &source in &origin.sources {
            if self.passes_on(source, id)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Brings the marked set up to date.
    pub fn finish(self) -> Result<()> {
        if self.may_shrink {
            return work_out_afresh(self.db);
        }
        let mut reached = Vec::new();
        for (node, origin) in &self.changed {
            if self.is_reached(node.id, origin)? {
                reached.push(*node);
            }
        }
        let marked_twin =
            "SELECT entity, local_only.id FROM memory_twins CROSS JOIN local_only USING (entity)
                           WHERE key = ? LIMIT 1";
        for key in &self.doubled {
            reached.extend(nodes(self.db, marked_twin, [key])?);
        }
        spread(self.db, reached)
    }
}
