//! A map of code: who calls what, what is known to work, and what could be better.
//!
//! Each version of a source file is one [`Outline`], which says nothing of any other file. Calls are
//! resolved when a [`Graph`] is made, so an edit makes events only for its own file. This crate never
//! touches the terminal or the network.

pub mod belief;
mod error;
pub mod git;
pub mod goal;
pub mod graph;
pub mod ledger;
pub mod outline;
mod parse;
pub mod plan;
pub mod project;
pub mod reports;
pub mod survey;
pub mod tree;
pub mod work;

pub use error::{Error, Result};
pub use graph::{Graph, Ref};
use meshnode_store::Registry;
pub use outline::Outline;

/// Adds this crate's kinds of entity to `registry`.
pub fn register(registry: Registry) -> Registry {
    registry
        .with::<project::Project>()
        .with::<tree::Tree>()
        .with::<outline::Packed>()
        .with::<ledger::Ledger>()
        .with::<belief::Belief>()
        .with_projected::<work::Work>()
}
