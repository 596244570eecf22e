//! Having a model suggest memories, and settling its suggestions.

mod batch;
mod settling;
mod suggesting;

pub use settling::{Decision, OpenSuggestion, SettleError, settle};
pub use suggesting::{Processed, Processing};
