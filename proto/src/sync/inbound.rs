//! The receiving half of a round: what is taken, and from whom.

use std::{collections::BTreeSet, ops::AddAssign};

use super::{Have, MAX_WANTED, Message, Replica, SyncError};
use crate::{DeviceId, EventError, EventId};

/// What became of the events that a device was sent.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Intake {
    /// Events that are new here.
    pub added: u64,
    /// Bodies that were missing here.
    pub bodies: u64,
    /// Events that were not looked at, because their sender is not a member.
    pub ignored: u64,
    /// Events that are not genuine.
    pub refused: u64,
    /// The first refused event, and what is wrong with it.
    pub first_refused: Option<(EventId, EventError)>,
}

impl Intake {
    /// Counts a refused event.
    pub fn refuse(&mut self, id: EventId, why: EventError) {
        self.refused += 1;
        self.first_refused.get_or_insert((id, why));
    }
}

impl AddAssign for Intake {
    fn add_assign(&mut self, other: Self) {
        self.added += other.added;
        self.bodies += other.bodies;
        self.ignored += other.ignored;
        self.refused += other.refused;
        self.first_refused = self.first_refused.take().or(other.first_refused);
    }
}

/// Takes the messages of one authenticated sender.
#[derive(Debug)]
pub struct Inbound {
    pub(super) sender: DeviceId,
    pub(super) greeted: bool,
    /// Whether the sender has said `Done`.
    pub done: bool,
    /// What the sender said that it holds.
    pub have: Option<Have>,
    /// What became of its events so far.
    pub intake: Intake,
}

impl Inbound {
    /// The transport vouches that every message comes from `sender`.
    pub fn new(sender: DeviceId) -> Self {
        Self { sender, greeted: false, done: false, have: None, intake: Intake::default() }
    }

    /// Takes the next message. `Ask` and `Held` belong to a [`Session`](super::Session).
    pub fn handle<R: Replica>(
        &mut self,
        message: Message,
        replica: &mut R,
    ) -> Result<(), SyncError<R::Error>> {
        match message {
            Message::Hello(hello) if !self.greeted => {
                if hello.household != replica.membership()?.household() {
                    return Err(SyncError::Foreign);
                }
                self.greeted = true;
                replica.add_certificates(self.sender, hello.certificates)?;
            }
            _ if !self.greeted || self.done => return Err(SyncError::Unexpected),
            Message::Certificates(more) => replica.add_certificates(self.sender, more)?,
            Message::Have(have) if self.have.is_none() && have.wanted.len() <= MAX_WANTED => {
                self.have = Some(have);
            }
            Message::Events(events) if self.takes_events(replica)? => {
                self.intake += replica.add_events(events)?;
            }
            // A missing body is taken from anyone, since the header that is held vouches for it.
            Message::Events(events) => {
                let wanted: BTreeSet<_> = replica.wanted()?.into_iter().collect();
                let count = events.len();
                let bodies: Vec<_> =
                    events.into_iter().filter(|event| wanted.contains(&event.id())).collect();
                self.intake.ignored += (count - bodies.len()) as u64;
                self.intake += replica.add_events(bodies)?;
            }
            Message::Done => self.done = true,
            _ => return Err(SyncError::Unexpected),
        }
        Ok(())
    }

    /// Whether events are taken from this sender now: it is a member, or it removed itself and
    /// its last writes are still missing. Those may lie only in the seeds that it left behind.
    pub fn takes_events<R: Replica>(&self, replica: &mut R) -> Result<bool, R::Error> {
        let membership = replica.membership()?;
        if membership.has_retired(self.sender) {
            for &id in membership.removals_of(self.sender).flat_map(|removal| &removal.events) {
                if replica.locate(id)?.is_none() {
                    return Ok(true);
                }
            }
        }
        Ok(membership.is_member(self.sender))
    }
}
