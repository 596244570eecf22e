//! The operations that ask a language model, and those that choose which.

mod asking;
mod consensus;
mod conversations;
pub(super) mod entries;
mod models;
mod plugins;
mod processing;

pub use asking::*;
pub use consensus::*;
pub use conversations::*;
pub use meshnode_consciousness::turn::{Listener, News, Turn};
pub use models::*;
pub use plugins::*;
pub use processing::*;
