//! A device's encrypted log and its projections.
//!
//! This crate knows no kind of entity: domain crates describe theirs with [`Kind`] and [`Rule`],
//! and their tables with [`Projected`].
//! It never touches the terminal or the network. Any number of processes may open one home.
//!
//! Start reading at [`Store`]. [`Store::read`] gives a [`View`] of the home, and [`Store::write`]
//! gives a [`Writer`], whose [`Writer::commit`] adds an event.

mod ambient;
mod ancestry;
pub mod annex;
mod audit;
mod copies;
mod database;
mod erase;
mod error;
mod home;
mod household;
mod incidents;
mod ingest;
mod key_file;
mod keys;
mod local;
mod log;
mod lookup;
mod migration;
mod phrase;
mod presence;
mod projection;
mod quarantine;
mod refold;
mod registry;
mod removal;
mod repeat;
mod replay;
mod replica;
mod rivals;
mod salvage;
mod sealed;
mod signatures;
mod store;
mod trouble;
mod verify;
mod view;
mod writer;

pub use age::secrecy::ExposeSecret;
pub use ambient::Ambient;
pub use ancestry::Ancestry;
pub use audit::StateCheck;
pub use erase::HeldErase;
pub use error::{Error, Result};
pub use home::{Home, write_atomically};
pub use household::FormerHousehold;
pub use incidents::{INCIDENTS_SPACE, Incident, Tally};
pub use key_file::{Passphrase, Protection};
pub use keys::DeviceKey;
pub use log::{Logged, Position};
pub use phrase::{ForeignPhrase, Phrase, PhraseError};
pub use presence::Presence;
pub use projection::{Entity, Row};
pub use registry::{Change, Projected, Registry, Tables};
pub use removal::Removing;
pub use replay::Moment;
pub use rivals::Rival;
pub use salvage::Salvage;
pub use store::Store;
pub use trouble::TROUBLE_SPACE;
pub use verify::{Problem, Verification};
pub use view::{Step, View};
pub use writer::Writer;

/// A callback for long work. It is given how much is done, and then how much there is in all.
pub type Progress<'a> = &'a mut dyn FnMut(u64, u64);
