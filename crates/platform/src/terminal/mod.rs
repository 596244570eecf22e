//! The standard streams: whether output has arrived, and input that was typed too early.

#[cfg(unix)]
mod unix;

pub use system::{discard_typed_input, was_received};
#[cfg(unix)]
use unix as system;
