//! The daemon: one process per home that keeps it in sync. Nothing else needs it to be running.
//!
//! It sleeps until something happens: a write by any process of the home, a peer's message, a
//! file in a folder, or a signal. Each part is restarted, with back-off, if it fails.

mod backends;
mod consciousness;
mod control;
mod doctor;
mod embedding;
mod http;
mod jobs;
mod log;
pub mod mcp;
mod network;
mod pool;
mod run;
mod sessions;
mod shared;
mod temporary;
mod thread;

pub use log::read_log;
pub use meshnode_operations::control::{
    Flags, Running, Service, is_running, restart, start, status, stop,
};
pub use run::run;
pub use temporary::Temporary;
