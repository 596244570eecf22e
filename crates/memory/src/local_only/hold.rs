//! Keeping back what may repeat a text that the owner has erased, forgotten or replaced.

use std::collections::BTreeSet;

use meshnode_proto::{AnyRule, Dice, EntityId, Header, Kind, Rule};
use meshnode_store::{Change, Projected, Result, Tables, Writer};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::tables;

/// The most ids in either list.
const MAX_IDS: usize = 1 << 16;

/// Makes some entities local-only, with all that is made from them but for what was checked.
///
/// An erase can check only what its device has. An answer that another device gave meanwhile is
/// not among the `cleared`, so it is kept back when it arrives.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    /// What is erased, or repeats the text.
    pub held: BTreeSet<EntityId>,
    /// What was made from the held entities, and was found not to repeat the text.
    pub cleared: BTreeSet<EntityId>,
}

impl Hold {
    /// Records the hold, in several events if it is large. What is cleared beyond the limit stays held.
    pub fn commit(self, writer: &mut Writer) -> Result<()> {
        let cleared: BTreeSet<_> = self.cleared.into_iter().take(MAX_IDS).collect();
        let held: Vec<_> = self.held.into_iter().collect();
        for chunk in held.chunks(MAX_IDS) {
            let id = writer.new_id();
            let hold = Self { held: chunk.iter().copied().collect(), cleared: cleared.clone() };
            writer.commit(id, &hold)?;
        }
        Ok(())
    }
}

impl Kind for Hold {
    const NAME: &'static str = "hold";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Self>()]
    }
}

impl Projected for Hold {
    fn tables() -> Tables {
        tables::all()
    }

    fn project(db: &Connection, changes: impl Iterator<Item = Result<Change<Self>>>) -> Result<()> {
        let mut has_changed = false;
        for change in changes {
            let Change { row, new, .. } = change?;
            has_changed = true;
            db.prepare_cached("DELETE FROM holds WHERE hold = ?")?.execute([row])?;
            let Some(hold) = new else { continue };
            let mut insert = db.prepare_cached("INSERT OR IGNORE INTO holds VALUES (?, ?, ?)")?;
            for id in &hold.held {
                insert.execute((row, id.0, true))?;
            }
            for id in &hold.cleared {
                insert.execute((row, id.0, false))?;
            }
        }
        if has_changed { tables::work_out_afresh(db) } else { Ok(()) }
    }
}

impl Rule for Hold {
    type State = Self;
    const NAME: &'static str = "hold.place";

    fn apply(self, state: Option<Self>, _: &Header) -> Option<Self> {
        let fits = self.held.len() <= MAX_IDS && self.cleared.len() <= MAX_IDS;
        (state.is_none() && fits).then_some(self)
    }

    fn example(_: Option<&Self>, dice: &mut Dice) -> Self {
        let mut some_id = || EntityId([dice.roll(3) as u8; 16]);
        Self { held: [some_id()].into(), cleared: [some_id()].into() }
    }
}
