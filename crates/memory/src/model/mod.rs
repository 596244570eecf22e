//! What a memory is: one state for every kind, whose fields a table describes.

mod field;
mod kind;
pub(crate) mod rules;
pub(crate) mod source;
mod state;
mod value;

pub use field::{Field, MAX_TEXT_BYTES, Shape};
pub use kind::Kind;
pub(crate) use state::MAX_RIVALS;
pub use state::{Memory, Written};
pub(crate) use value::{ONE, exact, rounded};
pub use value::{Value, Values};
