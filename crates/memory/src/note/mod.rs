//! Notes: plain memories.

mod change;
mod query;
mod rules;
mod state;
mod tables;

pub(crate) use change::Difference;
pub use change::{Changed, Edit, edit, remember, set_forgotten, settle};
pub use query::{
    Conflict, Memory, Version, conflicts, count, each, find, find_any, history, newest,
};
pub(crate) use rules::Create;
pub use state::{
    Importance, MAX_LABEL_BYTES, MAX_TAG_BYTES, MAX_TAGS, MAX_TEXT_BYTES, Note, Value, Written,
    clean_tags,
};
