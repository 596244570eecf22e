//! The agents and devices of a household.
//!
//! This crate never touches the terminal or the network.

mod agent;
mod device;

pub use agent::Agent;
pub use device::{Daemon, Device};
