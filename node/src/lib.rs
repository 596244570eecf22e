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

pub mod cli;
mod node;

pub use meshnode_clients as clients;
pub use meshnode_daemon::{self as daemon, mcp};
pub use meshnode_error::{Class, Error, Explain, Result};
pub use meshnode_memory as memory;
pub use meshnode_operations::{api, ops, registry};
pub use meshnode_proto as proto;
pub use meshnode_session::{
    AccessError, Authority, Bound, Caller, Config, Operation, Session, Stage, When, default_home,
};
pub use meshnode_store::Home;
pub use node::Node;
