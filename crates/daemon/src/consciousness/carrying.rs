//! When this device sends what is due to a peer.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use meshnode_consciousness::{
    channel::{Adapter, Channel, split},
    message::{Message, Part, pause_after},
};
use meshnode_error::Result;
use meshnode_operations::{
    Legacy,
    ops::{self, Mailbox, Road},
};
use meshnode_proto::EntityId;
use meshnode_session::Session;

use super::{Pass, Task, adapters::Adapters};

struct Wait {
    road: Road,
    due: Duration,
    failures: u32,
    /// The pieces that a channel has yet to take, once a try has failed.
    left: Arc<Mutex<VecDeque<String>>>,
}

#[derive(Default)]
pub(super) struct Carrying(BTreeMap<(EntityId, Part), Wait>);

/// Sends `part`, or what is `left` of it, on the channel `name`, and gives the reason if that can never be done.
fn say(
    session: &mut Session,
    name: &str,
    adapter: Option<&Adapter>,
    (id, message, part): (EntityId, &Message, Part),
    left: &mut VecDeque<String>,
) -> Result<Option<String>> {
    let Some(channel) = session.read(|view| Ok(Channel::of(view, name)?))? else {
        return Ok(Some("its channel was removed".to_owned()));
    };
    let adapter = adapter.ok_or_else(|| Legacy::Daemon(format!("the channel {name} is down")))?;
    if left.is_empty() {
        left.extend(split(message.words(part), channel.limit).into_iter().map(str::to_owned));
    }
    while let Some(piece) = left.front() {
        let receipt = adapter.send(message.post.thread.as_deref().unwrap_or_default(), piece);
        if let Some(why) = receipt.error {
            let why = session.read(|view| Ok(meshnode_jobs::secrets::masked(view, why)?))?;
            return if receipt.permanent { Ok(Some(why)) } else { Err(Legacy::Daemon(why).into()) };
        }
        left.pop_front();
    }
    ops::note_sent(session, name, id).map(|()| None)
}

impl Carrying {
    /// Notes that a try has ended, and pauses before any other.
    pub fn tried(&mut self, what: (EntityId, Part), now: Duration) {
        if let Some(wait) = self.0.get_mut(&what) {
            (wait.failures, wait.due) = (wait.failures + 1, now + pause_after(wait.failures + 1));
        }
    }

    /// Ends the pauses of what goes through channels.
    pub fn hurry(&mut self) {
        for wait in self.0.values_mut().filter(|wait| matches!(wait.road, Road::Channel(_))) {
            (wait.due, wait.failures) = (Duration::ZERO, 0);
        }
    }

    pub fn pass(&mut self, pass: &mut Pass, mailbox: &Mailbox, adapters: &Adapters) -> Result<()> {
        let (own, next) = pass.session.read(|view| {
            let with_road = |(id, it)| Ok((ops::road_for(view, mailbox, &it)?, id, it));
            Ok((
                view.device,
                Message::next_to_carry(view)?
                    .into_iter()
                    .map(with_road)
                    .collect::<Result<Vec<_>>>()?,
            ))
        })?;
        let mut before = std::mem::take(&mut self.0);
        for (road, id, message) in next {
            let Some((part, road)) = message.due().zip(road) else { continue };
            // The device that took it in goes first.
            let due = pass.now
                + if message.device == own { Duration::ZERO } else { pass.session.config.failover };
            let wait = before.remove(&(id, part)).filter(|it| it.road == road);
            let wait = self.0.entry((id, part)).or_insert(wait.unwrap_or(Wait {
                road: road.clone(),
                due,
                failures: 0,
                left: Arc::default(),
            }));
            if wait.due > pass.now {
                pass.wake_by(wait.due);
                continue;
            }
            let adapter = message.post.peer.channel().and_then(|name| adapters.of(name));
            let left = wait.left.clone();
            pass.workers.offer(Task::Carry(id, part, message.post.lane()), move |session| {
                ops::carry(session, (id, &message), (part, &road), |session, name| {
                    let mut left = left.lock().unwrap_or_else(PoisonError::into_inner);
                    say(session, name, adapter.as_deref(), (id, &message, part), &mut left)
                })
            });
        }
        Ok(())
    }
}
