//! When this device sends what is due to a peer.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use meshnode_error::Result;
use meshnode_proto::EntityId;
use meshnode_session::Session;

use super::{Mailbox, Transport, carrying::Parcel, channels::say, transport_for};
use crate::{
    Host,
    channel::Adapter,
    message::{Message, Part, pause_after},
};

/// One part that has yet to go.
struct Wait {
    transport: Transport,
    due: Duration,
    failures: u32,
    /// The pieces that a channel has yet to take, once a try has failed.
    left: Arc<Mutex<VecDeque<String>>>,
}

/// When each part that is due is next tried. Its times are counted from any fixed start.
#[derive(Default)]
pub struct Schedule(BTreeMap<(EntityId, Part), Wait>);

impl Schedule {
    /// Notes that a try has ended, and pauses before any other.
    pub fn tried(&mut self, what: (EntityId, Part), now: Duration) {
        if let Some(wait) = self.0.get_mut(&what) {
            wait.failures += 1;
            wait.due = now + pause_after(wait.failures);
        }
    }

    /// Ends the pauses of what goes through channels.
    pub fn hurry(&mut self) {
        for wait in self.0.values_mut() {
            if matches!(wait.transport, Transport::Channel(_)) {
                wait.due = Duration::ZERO;
                wait.failures = 0;
            }
        }
    }

    /// What is to be sent `now`, and when anything else will be.
    pub fn plan(
        &mut self,
        session: &mut Session,
        mailbox: &Mailbox,
        now: Duration,
    ) -> Result<(Vec<Delivery>, Option<Duration>)> {
        let (own, sendable) = session.read(|view| {
            let mut sendable = Vec::new();
            for (id, message) in Message::next_to_carry(view)? {
                if let Some(transport) = transport_for(view, mailbox, &message)? {
                    sendable.push((id, message, transport));
                }
            }
            Ok((view.device, sendable))
        })?;
        let mut deliveries = Vec::new();
        let mut later = Vec::new();
        // The waits of parts that are no longer due are dropped with this.
        let mut before = std::mem::take(&mut self.0);
        for (id, message, transport) in sendable {
            let Some(part) = message.due() else { continue };
            let wait = match before.remove(&(id, part)) {
                Some(wait) if wait.transport == transport => wait,
                _ => {
                    // The device that took it in goes first.
                    let delay = if message.device == own {
                        Duration::ZERO
                    } else {
                        session.config.failover
                    };
                    Wait {
                        transport: transport.clone(),
                        due: now + delay,
                        failures: 0,
                        left: Arc::default(),
                    }
                }
            };
            let wait = self.0.entry((id, part)).or_insert(wait);
            if wait.due > now {
                later.push(wait.due);
                continue;
            }
            deliveries.push(Delivery { id, message, part, transport, left: wait.left.clone() });
        }
        Ok((deliveries, later.into_iter().min()))
    }
}

/// One try at sending a part of a message. It may wait for the peer, so a daemon gives it a thread.
pub struct Delivery {
    /// The message's id.
    pub id: EntityId,
    /// The message.
    pub message: Message,
    /// The part to send.
    pub part: Part,
    transport: Transport,
    left: Arc<Mutex<VecDeque<String>>>,
}

impl Delivery {
    /// Sends the part, and records how that went. `adapter` is its channel's, if that is running.
    pub fn send(
        self,
        session: &mut Session,
        host: &dyn Host,
        adapter: Option<&Adapter>,
    ) -> Result<()> {
        let Self { id, message, part, transport, left } = self;
        let parcel = Parcel { id, message: &message, part };
        parcel.carry(session, host, &transport, |session, name| {
            let mut left = left.lock().unwrap_or_else(PoisonError::into_inner);
            say(session, name, adapter, parcel, &mut left)
        })
    }
}
