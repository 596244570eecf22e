//! When to run a round with whom, and who is waiting to hear how it went.

use std::collections::BTreeSet;

use libp2p::Stream;
use meshnode_proto::{
    DeviceId,
    sync::{Direction, Session},
};
use tokio::{sync::oneshot, time::Instant};

use super::{
    News, Rounds,
    driver::{Done, Driver},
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
    pending: BTreeSet<DeviceId>,
    breaks: u32,
    tally: Rounds,
    reply: oneshot::Sender<Rounds>,
}

/// A round that has ended.
pub(super) struct Ended {
    device: DeviceId,
    /// When this device started it, if it did.
    started: Option<Instant>,
    /// The events received and sent.
    outcome: Result<(u64, u64)>,
}

impl Driver {
    pub(super) fn on_sync_asked(&mut self, direction: Direction, reply: oneshot::Sender<Rounds>) {
        self.configured.iter_mut().for_each(|configured| configured.dial.hurry());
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
            self.links.entry(device).and_modify(|link| link.want(waiter.direction));
        }
    }

    pub(super) fn start_due_rounds(&mut self) {
        for device in Vec::from_iter(self.links.keys().copied()) {
            if let Some((id, peer)) =
                self.connection_to(device).map(|(id, connection)| (id, connection.peer))
                && let Some(direction) = self
                    .links
                    .get_mut(&device)
                    .filter(|link| link.rounds == 0)
                    .and_then(|link| link.wanted.take())
            {
                let stream = self.members().sync.open(peer, id);
                self.spawn_round(device, Some(direction), stream);
            }
        }
    }

    pub(super) fn on_round_opened(&mut self, Opened { connection, stream }: Opened) {
        let device = self.connections.get(&connection).map(|connection| connection.device);
        let has_room =
            |device: &DeviceId| self.links.get(device).is_some_and(|link| link.rounds < MAX_ROUNDS);
        if let Some(device) = device.filter(has_room).filter(|_| self.serves()) {
            self.spawn_round(device, None, async { Ok(stream) });
        }
    }

    fn spawn_round(
        &mut self,
        device: DeviceId,
        direction: Option<Direction>,
        stream: impl Future<Output = std::io::Result<Stream>> + Send + 'static,
    ) {
        let Some(link) = self.links.get_mut(&device) else { return };
        link.rounds += 1;
        let session = direction.map_or_else(
            || Session::accept(device),
            |direction| Session::connect(device, direction),
        );
        let (pool, report, started) =
            (self.pool.clone(), self.report.clone(), direction.map(|_| Instant::now()));
        // Rounds that a heartbeat set off are frequent, and the next heartbeat says as much.
        let (is_routine, address) =
            (link.heard.is_some() && link.reached_at.is_none(), link.reached_at.take());
        let run = async move {
            let session = round::run(stream.await?, session, pool.clone(), move |done, total| {
                report(News::Receiving(done, total))
            })
            .await?;
            let counts = (session.inbound.intake.added, session.sent);
            if !is_routine {
                let record = move |writer: &mut meshnode_store::Writer| {
                    Peer::remember_addresses(
                        writer,
                        device,
                        Vec::from_iter(address.map(|address| address.to_string())),
                    )?;
                    Peer::with_tips(writer, session.peer_tips())?.record(writer, device)
                };
                pool.run(|store| Ok(store.write("sync", record)?)).await?;
            }
            Ok(counts)
        };
        self.tasks.spawn(async move { Done::Round(Ended { device, started, outcome: run.await }) });
    }

    pub(super) fn on_round_ended(&mut self, Ended { device, started, outcome }: Ended) {
        self.links.entry(device).and_modify(|link| link.rounds = link.rounds.saturating_sub(1));
        if let Err(error) = &outcome {
            (self.report)(News::Trouble(format!(
                "a round with {} broke off: {error}",
                device.short()
            )));
        }
        for waiter in &mut self.waiters {
            if let Ok((received, sent)) = outcome {
                waiter.tally.received += received;
                waiter.tally.sent = waiter.tally.sent.max(sent);
            }
            if started.is_none_or(|started| started < waiter.asked)
                || !waiter.pending.contains(&device)
            {
                continue;
            }
            waiter.tally.broken.retain(|(other, _)| *other != device);
            match &outcome {
                Ok(_) => waiter.tally.reached.push(device),
                Err(error) => {
                    waiter.tally.broken.push((device, error.to_string()));
                    waiter.breaks += 1;
                    if waiter.breaks <= MAX_BREAKS {
                        self.links.entry(device).and_modify(|link| link.want(waiter.direction));
                        continue;
                    }
                }
            }
            waiter.pending.remove(&device);
        }
    }

    /// Replies to those whose members have all been reached or given up on.
    pub(super) fn answer_waiters(&mut self, now: Instant) {
        let may_turn_up = self.is_trying_configured() || now < self.discovering_until;
        let is_hopeless = |device: &DeviceId| {
            let is_connected =
                self.connections.values().any(|connection| connection.device == *device);
            self.links.get(device).is_none_or(|link| {
                link.dial.has_failed && link.rounds == 0 && !is_connected && !may_turn_up
            })
        };
        let is_over = |waiter: &mut Waiter| waiter.pending.iter().all(is_hopeless);
        for waiter in self.waiters.extract_if(.., is_over) {
            let _ = waiter.reply.send(waiter.tally);
        }
    }
}
