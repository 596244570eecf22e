//! meshnode: one memory for a household's AI agents, on all of its devices, with no server.
//!
//! Each thing that meshnode can do is one [`Operation`] in [`ops`], with typed input and output.
//! A [`Node`] runs them on a home, which any number of processes may use at once. The fronts,
//! [`cli`], [`mcp`] and the [`daemon`]'s HTTP, only parse and render. [`api`] has the operations by
//! name, with JSON in and out.
//!
//! A call blocks until its write is on disk. The daemon, if one runs, then syncs it; otherwise call
//! [`ops::Sync`]. [`ops::Connect`] and [`daemon::start`] take the running
//! program for `meshnode`, so leave those to the command line.
//!
//! ```
#![doc = include_str!("../examples/remember.rs")]
//! ```

pub mod api;
mod background;
pub mod cli;
pub mod clients;
mod config;
mod copies;
pub mod daemon;
mod error;
mod live;
pub mod mcp;
mod meaning;
mod moment;
mod names;
mod node;
pub mod ops;
mod project;
mod scope;
mod sightings;
mod tail;
mod toolbox;

pub use config::{Config, default_home};
pub use error::{Class, Error, Result};
pub use meshnode_memory as memory;
pub use meshnode_proto as proto;
pub use meshnode_store::Home;
pub use moment::{Bound, When};
pub use node::{Authority, Node, Operation, Stage, registry};
