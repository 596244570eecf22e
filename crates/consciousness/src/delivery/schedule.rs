//! When this device sends what is due to a peer.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use meshnode_error::Result;
use meshnode_proto::EntityId;
use meshnode_session::Session;

use super::{Mailbox, Transport, carrying::carry, channels::say, transport_for};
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
            (wait.failures, wait.due) = (wait.failures + 1, now + pause_after(wait.failures + 1));
        }
    }

    /// Ends the pauses of what goes through channels.
    pub fn hurry(&mut self) {
        for wait in
            self.0.values_mut().filter(|wait| matches!(wait.transport, Transport::Channel(_)))
        {
            (wait.due, wait.failures) = (Duration::ZERO, 0);
        }
    }

    /// What is to be sent `now`, and when anything else will be.
    pub fn plan(
        &mut self,
        session: &mut Session,
        mailbox: &Mailbox,
        now: Duration,
    ) -> Result<(Vec<Delivery>, Option<Duration>)> {
        let (own, next) = session.read(|view| {
            let with_transport = |(id, it)| Ok((transport_for(view, mailbox, &it)?, id, it));
            Ok((
                view.device,
                Message::next_to_carry(view)?
                    .into_iter()
                    .map(with_transport)
                    .collect::<Result<Vec<_>>>()?,
            ))
        })?;
        let mut deliveries = Vec::new();
        let mut later = Vec::new();
        let mut before = std::mem::take(&mut self.0);
        for (transport, id, message) in next {
            let Some((part, transport)) = message.due().zip(transport) else { continue };
            // The device that took it in goes first.
            let due =
                now + if message.device == own { Duration::ZERO } else { session.config.failover };
            let wait = before.remove(&(id, part)).filter(|it| it.transport == transport);
            let wait = self.0.entry((id, part)).or_insert(wait.unwrap_or(Wait {
                transport: transport.clone(),
                due,
                failures: 0,
                left: Arc::default(),
            }));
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
        carry(session, host, (id, &message), (part, &transport), |session, name| {
            let mut left = left.lock().unwrap_or_else(PoisonError::into_inner);
            say(session, name, adapter, (id, &message, part), &mut left)
        })
    }
}
