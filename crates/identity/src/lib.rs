//! The agents of a household.
//!
//! This crate never touches the terminal or the network.

mod agent;

pub use agent::Agent;
