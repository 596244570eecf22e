//! A map of code: who calls what, what is known to work, and what could be better.
//!
//! Each version of a source file is one [`Outline`], which says nothing of any other file. Calls are
//! resolved when a [`Graph`] is made, so an edit makes events only for its own file. This crate never
//! touches the terminal or the network.
//!
//! [`scan`] puts a checkout into the log, and a [`Map`] is what is loaded from there again.
//! [`impact`], [`risks`], [`drawing`] and [`goal`] put questions to it.

pub mod belief;
pub mod drawing;
mod error;
pub mod git;
pub mod goal;
pub mod graph;
pub mod impact;
pub mod ledger;
mod map;
pub mod outline;
mod parse;
pub mod plan;
pub mod project;
mod recognition;
pub mod reports;
pub mod risks;
pub mod scan;
pub mod survey;
mod terms;
pub mod tree;
pub mod work;

pub use error::{Error, ProjectError, Result};
pub use graph::{Graph, Ref};
pub use map::{Map, Version};
use meshnode_store::Registry;
pub use outline::Outline;
pub use recognition::{OriginOf, Recognition};
pub use terms::Terms;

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
