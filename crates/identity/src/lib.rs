//! Who is in a household: its agents, with their keys, DIDs, souls, bonds, vectors and board of
//! tasks; its devices and clients; and its contacts.
//!
//! This crate never touches the terminal, and only [`web::get`] uses the network. No secret key
//! leaves it.

mod agent;
mod alarm;
pub mod belongings;
pub mod blueprint;
pub mod bond;
pub mod card;
pub mod challenge;
mod connection;
mod contact;
mod device;
pub mod did;
pub mod directory;
mod document;
mod error;
mod fixed;
pub mod key;
mod owner;
pub mod persona;
pub mod pgp;
mod secret;
pub mod skcapstone;
mod subject;
pub mod task;
pub mod team;
pub mod token;
pub mod vector;
pub mod web;

pub use agent::Agent;
pub use alarm::Alarm;
pub use connection::{Access, Connection};
pub use contact::{Contact, NamingError, Pinning};
pub use device::{Daemon, Device};
pub use error::{Error, Result};
pub use fixed::{Billionths, Fixed, Thousandths};
use meshnode_store::Registry;
pub use owner::{Owner, OwnerKeyIsAnAgents};
pub use subject::Subject;

/// Adds this crate's kinds of entity to `registry`.
pub fn register(registry: Registry) -> Registry {
    registry
        .with::<Agent>()
        .with::<Device>()
        .with::<Alarm>()
        .with::<Connection>()
        .with::<persona::Persona>()
        .with::<key::Key>()
        .with::<Owner>()
        .with::<did::Policy>()
        .with::<Contact>()
        .with::<blueprint::Blueprint>()
        .with::<bond::Bond>()
        .with::<vector::Vector>()
        .with::<vector::Input>()
        .with::<vector::Patterns>()
        .with_projected::<task::Task>()
}
