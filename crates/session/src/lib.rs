//! One caller's use of a home, and the dispatcher that checks every operation against that caller.
//!
//! A [`Session`] joins a home's store and settings to an immutable [`Caller`]. It works out which
//! agent, stacks and privacy context the caller has in view, and reads and writes through them.
//! [`Session::call`] is the only way to run an [`Operation`]. This crate defines no operation, and
//! never touches the terminal or the network.

mod agents;
pub mod board;
mod caller;
pub mod config;
mod dispatch;
pub mod dry_run;
pub mod kept_phrase;
mod keys;
pub mod meaning;
mod memories;
pub mod moment;
pub mod names;
pub mod project;
pub mod scope;
mod session;
pub mod sightings;

pub use agents::enrol;
pub use caller::{AccessError, Authority, Caller};
pub use config::{Config, LogLevel, default_home};
pub use dispatch::{Checked, Consent, Declaration, Effect, Operation, Reach, Scoping};
pub use keys::keep_keys;
pub use moment::{Bound, When};
pub use session::{Domains, HomeNotReady, Progress, Sampler, Session, Stage};
