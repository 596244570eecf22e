//! Starting, stopping and asking the daemon from another process. The daemon itself is a crate above.

mod embedding;
mod error;
mod flags;
mod launch;
mod service;
mod socket;

pub use embedding::{embed_later, start_embedding};
pub use error::DaemonError;
pub use flags::Flags;
pub(crate) use launch::spawn_own;
pub use launch::{LOCK, await_start, restart, start, stop};
pub use service::{Installed, Service, ServiceError};
pub use socket::{Outlook, Request, Running, SOCKET, ask, is_running, status};
