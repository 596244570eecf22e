//! The daemon: one process per home that keeps it in sync. Nothing else needs it to be running.
//!
//! It sleeps until something happens: a write by any process of the home, a peer's message, a
//! file in a folder, or a signal. It is made of *parts*, such as the network and HTTP, which
//! `run.rs` starts. Each part is restarted, with back-off, if it fails.
//!
//! The [`mcp`] server is here too, since the daemon also serves it over HTTP.

mod backends;
mod consciousness;
mod control;
mod doctor;
mod embedding;
mod home;
mod http;
mod jobs;
mod log;
pub mod mcp;
mod network;
mod pool;
mod run;
mod shared;
mod sign_ins;
mod temporary;
mod thread;
mod worker;

pub use log::read_log;
pub use meshnode_operations::control::{
    DaemonError, Flags, Installed, Running, Service, ServiceError, is_running, restart, start,
    status, stop,
};
pub use run::run;
pub use temporary::Temporary;

/// The version of meshnode that this is.
const VERSION: &str = env!("CARGO_PKG_VERSION");
