//! Memories of every kind: their states and rules, privacy, search, import and export.
//!
//! It stores, retrieves and reports, and never forms a belief or forgets by itself. Every query
//! goes through a [`Reader`], and every change through an [`Author`]. This crate never touches the
//! terminal or the network, and knows an agent only by its id and name.

pub mod anxiety;
pub mod brief;
pub mod diagnosis;
mod error;
mod explain;
pub mod export;
pub mod import;
mod index;
pub mod invisible;
pub mod local_only;
mod model;
mod period;
pub mod quote;
mod read;
pub mod reflection;
pub mod relative_time;
pub mod schema;
pub mod search;
mod seed_beliefs;
pub mod setting_conflicts;
mod stack;
pub mod timestamp;
pub mod trust;
pub mod wording;
mod write;

pub use error::{Error, Invalid, Result};
pub use model::{
    Field, Kind, MAX_TEXT_BYTES, Memory, Shape, Value, Values, Written, rules::Verdict,
};
pub use period::Period;
pub use read::{
    Conflict, Entry, Filter, Lens, Lineage, Link, Orphan, Reader, Record, Revision, Step, Tier,
    Version, describe, is_bookkeeping,
};
pub use seed_beliefs::Seeds;
pub use stack::{Stack, StackError};
pub use write::{
    Author, Changed, Edit, Rewording, Sight, Sighting, Similar, Splice, Withdrawal,
    mask::{mask, mask_all},
    originals::{ORIGINAL_DAYS, Original},
};
