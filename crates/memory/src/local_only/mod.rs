//! What is local-only because of where it came from.
//!
//! The mark passes along recorded lineage: to a belief from its sources, to an answer from what its
//! prompt and its tools showed the model, and between twins. It is worked out from the states, so it
//! also reaches what another device made before it had heard of the mark.

mod hold;
mod tables;

use std::collections::BTreeSet;

pub use hold::Hold;
use meshnode_proto::EntityId;
use meshnode_store::{Result, Row, View};
pub use tables::Update;

use crate::{Field, Memory};

/// What an entity's state says about its lineage.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Origin {
    /// Whether it has the mark itself.
    pub is_marked: bool,
    /// What it was made from.
    pub sources: BTreeSet<EntityId>,
    /// Whether the owner has taken the mark off, so that it does not get it from its sources.
    pub is_released: bool,
}

impl Origin {
    /// The origin of something that a model made from `sources`.
    pub fn new(is_marked: bool, sources: impl IntoIterator<Item = EntityId>) -> Self {
        Self { is_marked, sources: sources.into_iter().collect(), is_released: false }
    }

    pub(crate) fn of_memory(memory: &Memory) -> Self {
        let is_marked = memory.is_marked_local_only();
        Self {
            is_marked,
            sources: memory.links(Field::DerivedFrom).chain(memory.message()).collect(),
            is_released: !is_marked && memory.stamps.contains_key(&Field::LocalOnly),
        }
    }
}

/// Whether the memory, exchange, message or suggestion `id` is local-only, for any reason.
pub fn applies_to(view: &View, id: EntityId) -> Result<bool> {
    let sql = "SELECT 1 FROM local_only WHERE id = ?1 UNION ALL
               SELECT 1 FROM holds JOIN lineage_nodes USING (id)
               WHERE id = ?1 AND is_held AND NOT is_released";
    Ok(view.projections()?.prepare_cached(sql)?.exists([id.0])?)
}

/// The rows that are local-only with no mark of their own, in ascending order.
pub(crate) fn unmarked_rows(view: &View) -> Result<Vec<Row>> {
    let sql = "SELECT entity FROM local_only WHERE is_inherited UNION
               SELECT entity FROM holds CROSS JOIN lineage_nodes USING (id)
               WHERE is_held AND NOT is_released ORDER BY 1";
    let mut select = view.projections()?.prepare_cached(sql)?;
    Ok(select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

/// The entities that were made directly from any of `sources`.
pub fn made_from(view: &View, sources: &BTreeSet<EntityId>) -> Result<BTreeSet<EntityId>> {
    let sql = "SELECT id FROM lineage_links JOIN lineage_nodes USING (entity) WHERE source = ?";
    let mut select = view.projections()?.prepare_cached(sql)?;
    let mut made = BTreeSet::new();
    for source in sources {
        for id in select.query_map([source.0], |row| row.get(0))? {
            made.insert(EntityId(id?));
        }
    }
    Ok(&made - sources)
}

/// The entities that were made from any of `sources`, however indirectly.
pub fn descendants(view: &View, sources: &BTreeSet<EntityId>) -> Result<BTreeSet<EntityId>> {
    let mut found = sources.clone();
    let mut generation = sources.clone();
    while !generation.is_empty() {
        generation = &made_from(view, &generation)? - &found;
        found.extend(&generation);
    }
    Ok(&found - sources)
}
