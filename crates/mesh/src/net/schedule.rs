//! When to run a round with whom, and who is waiting to hear how it went.

use std::collections::BTreeSet;

use libp2p::{Multiaddr, Stream};
use meshnode_proto::{
    DeviceId,
    sync::{Direction, Session},
};
use meshnode_store::Writer;
use tokio::{sync::oneshot, time::Instant};

use super::{
    News, Rounds,
    driver::{Driver, TaskResult},
    round,
    streams::Opened,
};
use crate::{Peer, Result};

/// Rounds that a member may have open with this device at once.
const MAX_ROUNDS: usize = 4;
/// A connection can close under a round for harmless reasons, so one that breaks is tried again.
const MAX_BREAKS: u32 = 2;

/// Someone who asked for a round with every member.
pub(super) struct Waiter {
    asked: Instant,
    direction: Direction,
    /// The members with which its round has not ended yet.
    pending: BTreeSet<DeviceId>,
    /// How many of its rounds have broken off.
    breaks: u32,
    tally: Rounds,
    reply: oneshot::Sender<Rounds>,
}

/// A round that has ended.
pub(super) struct Ended {
    device: DeviceId,
    /// When this device started it, if it did.
    started: Option<Instant>,
    outcome: Result<EventCounts>,
}

/// How many events one round moved.
struct EventCounts {
    received: u64,
    sent: u64,
}

/// Stores what a round showed of `device`: what it holds, and where it answered.
fn record_peer(
    writer: &Writer,
    device: DeviceId,
    session: &Session,
    address: Option<Multiaddr>,
) -> meshnode_store::Result<()> {
    let addresses = address.iter().map(ToString::to_string).collect();
    Peer::remember_addresses(writer, device, addresses)?;
    Peer::with_tips(writer, session.peer_tips())?.record(writer, device)
}

impl Driver {
    pub(super) fn on_sync_asked(&mut self, direction: Direction, reply: oneshot::Sender<Rounds>) {
        for configured in &mut self.configured {
            configured.dial.hurry();
        }
        for link in self.links.values_mut() {
            link.dial.hurry();
            link.want(direction);
        }
        let pending = self.links.keys().copied().collect();
        self.waiters.push(Waiter {
            asked: Instant::now(),
            direction,
            pending,
            breaks: 0,
            tally: Rounds::default(),
            reply,
        });
    }

    /// A member that was learnt of meanwhile is tried too.
    pub(super) fn on_new_member(&mut self, device: DeviceId) {
        for waiter in &mut self.waiters {
            waiter.pending.insert(device);
            if let Some(link) = self.links.get_mut(&device) {
                link.want(waiter.direction);
            }
        }
    }

    /// Starts the wanted round with each member that is connected and in no other round.
    pub(super) fn start_due_rounds(&mut self) {
        let members: Vec<_> = self.links.keys().copied().collect();
        for device in members {
            let Some((id, connection)) = self.connection_to(device) else { continue };
            let peer = connection.peer;
            let Some(link) = self.links.get_mut(&device) else { continue };
            if link.rounds == 0
                && let Some(direction) = link.wanted.take()
            {
                let stream = self.members().sync.open(peer, id);
                self.spawn_round(device, Some(direction), stream);
            }
        }
    }

    /// Accepts a round that a member has started.
    pub(super) fn on_round_opened(&mut self, Opened { connection, stream }: Opened) {
        let Some(connection) = self.connections.get(&connection) else { return };
        let device = connection.device;
        let has_room = self.links.get(&device).is_some_and(|link| link.rounds < MAX_ROUNDS);
        if has_room && self.is_daemon() {
            self.spawn_round(device, None, async { Ok(stream) });
        }
    }

    /// Runs a round as a task. `direction` is `None` if the other device started the round.
    fn spawn_round(
        &mut self,
        device: DeviceId,
        direction: Option<Direction>,
        stream: impl Future<Output = std::io::Result<Stream>> + Send + 'static,
    ) {
        let Some(link) = self.links.get_mut(&device) else { return };
        link.rounds += 1;
        let session = match direction {
            Some(direction) => Session::connect(device, direction),
            None => Session::accept(device),
        };
        let started = direction.map(|_| Instant::now());
        let pool = self.pool.clone();
        let report = self.report.clone();
        let address = link.reached_at.take();
        // Rounds that a heartbeat set off are frequent, and are not recorded: the next heartbeat
        // says as much.
        let is_routine = link.heard.is_some() && address.is_none();
        let run = async move {
            let progress = move |done, total| report(News::Receiving(done, total));
            let session = round::run(stream.await?, session, pool.clone(), progress).await?;
            let counts = EventCounts { received: session.inbound.intake.added, sent: session.sent };
            if !is_routine {
                let record =
                    move |writer: &mut Writer| record_peer(writer, device, &session, address);
                pool.run(|store| Ok(store.write("sync", record)?)).await?;
            }
            Ok(counts)
        };
        self.tasks
            .spawn(async move { TaskResult::Round(Ended { device, started, outcome: run.await }) });
    }

    pub(super) fn on_round_ended(&mut self, Ended { device, started, outcome }: Ended) {
        if let Some(link) = self.links.get_mut(&device) {
            link.rounds = link.rounds.saturating_sub(1);
        }
        if let Err(error) = &outcome {
            (self.report)(News::Trouble(format!(
                "a round with {} broke off: {error}",
                device.short()
            )));
        }
        for waiter in &mut self.waiters {
            if let Ok(EventCounts { received, sent }) = outcome {
                waiter.tally.received += received;
                waiter.tally.sent = waiter.tally.sent.max(sent);
            }
            // Only a round that this device started after the request is an answer to it.
            let is_answer = started.is_some_and(|started| started >= waiter.asked);
            if !is_answer || !waiter.pending.contains(&device) {
                continue;
            }
            waiter.tally.broken.retain(|(other, _)| *other != device);
            match &outcome {
                Ok(_) => waiter.tally.reached.push(device),
                Err(error) => {
                    waiter.tally.broken.push((device, error.to_string()));
                    waiter.breaks += 1;
                    if waiter.breaks <= MAX_BREAKS {
                        if let Some(link) = self.links.get_mut(&device) {
                            link.want(waiter.direction);
                        }
                        continue;
                    }
                }
            }
            waiter.pending.remove(&device);
        }
    }

    /// Replies to the waiters whose members have all been reached or given up on.
    pub(super) fn answer_waiters(&mut self, now: Instant) {
        let may_turn_up = self.is_trying_configured() || now < self.discovering_until;
        let is_unreachable = |device: &DeviceId| {
            let is_connected =
                self.connections.values().any(|connection| connection.device == *device);
            self.links.get(device).is_none_or(|link| {
                link.dial.has_failed && link.rounds == 0 && !is_connected && !may_turn_up
            })
        };
        let is_over = |waiter: &mut Waiter| waiter.pending.iter().all(is_unreachable);
        for waiter in self.waiters.extract_if(.., is_over) {
            let _ = waiter.reply.send(waiter.tally);
        }
    }
}
