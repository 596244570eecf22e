//! The sync state machine, for every transport.
//!
//! A [`Session`] is one round between two authenticated keys: messages go in by
//! [`Session::handle`] and come out by [`Session::poll`]. A seed is the recorded half of a round
//! with nobody answering, so reading one needs only the [`Inbound`] half.
//!
//! Each batch is durable once handled, so a round that breaks off resumes by starting another.

mod inbound;
mod message;
mod session;

use std::sync::Arc;

pub use inbound::{Inbound, Intake};
pub use message::{BATCH_BYTES, Have, Hello, MAX_MESSAGE_BYTES, MAX_WANTED, Message};
pub use session::{Direction, Session};

use crate::{Certificate, Chains, Cover, DeviceId, EventId, Membership, Place, RawEvent};

/// A device's log, as the state machine sees it.
pub trait Replica {
    /// A failure of the storage behind it.
    type Error;

    /// This device.
    fn device(&self) -> DeviceId;
    /// The membership as it is now.
    fn membership(&mut self) -> Result<Arc<Membership>, Self::Error>;
    /// The chains as they are now.
    fn chains(&mut self) -> Result<Chains, Self::Error>;
    /// Where a held event lies.
    fn locate(&mut self, id: EventId) -> Result<Option<Place>, Self::Error>;
    /// The id of the event at `place`.
    fn id_at(&mut self, place: Place) -> Result<EventId, Self::Error>;
    /// A held event.
    fn event(&mut self, id: EventId) -> Result<Option<RawEvent>, Self::Error>;
    /// About [`BATCH_BYTES`] of the events in `upto` and not in `sent`, predecessors first.
    /// Adds them to `sent`.
    fn next_batch(&mut self, sent: &mut Cover, upto: &Cover) -> Result<Vec<RawEvent>, Self::Error>;
    /// Up to [`MAX_WANTED`] events whose bodies are missing and not erased.
    fn wanted(&mut self) -> Result<Vec<EventId>, Self::Error>;
    /// Durably keeps those of `offered` that [`Membership::select`] picks.
    fn add_certificates(
        &mut self,
        sender: DeviceId,
        offered: Vec<Certificate>,
    ) -> Result<(), Self::Error>;
    /// Checks and durably keeps `events`.
    fn add_events(&mut self, events: Vec<RawEvent>) -> Result<Intake, Self::Error>;
}

/// Why a round stopped.
#[derive(Debug, thiserror::Error)]
pub enum SyncError<E> {
    /// The local storage failed.
    #[error(transparent)]
    Replica(#[from] E),
    /// The peer is of another household.
    #[error("it belongs to another household")]
    Foreign,
    /// The peer sent a message out of turn or past a limit.
    #[error("it does not follow the sync protocol")]
    Unexpected,
}
