//! What meshnode does differently on each operating system.
//!
//! This crate knows nothing of homes, events or memories.

pub mod output;
pub mod sandbox;
