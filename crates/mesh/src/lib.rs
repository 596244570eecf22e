//! Moving events between a household's devices.
//!
//! This crate knows no kind of entity and never touches the terminal. What to send and what to
//! take is decided by `meshnode_proto::sync`; here are the files that carry it.

mod backend;
mod error;
mod folder;
mod join;
mod peers;
pub mod seed;

pub use backend::{Backend, Round};
pub use error::{Error, Result};
pub use folder::{Backlog, Folder, Pulled, Pushed, Trouble};
pub use join::{Joining, Reply};
pub use peers::Peer;
