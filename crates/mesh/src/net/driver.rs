//! The network's event loop. It owns the swarm, and hands all that blocks to tasks.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
    time::Duration,
};

use futures::StreamExt;
use libp2p::{
    Multiaddr, Swarm,
    core::transport::ListenerId,
    gossipsub, mdns, ping,
    swarm::{ConnectionId, SwarmEvent},
};
use meshnode_proto::{DeviceId, sync::Direction};
use meshnode_store::{Ambient, Store};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::Instant,
};

use super::{
    CLOSE_TIME, Command, News, Overview, Settings, Transfer, address,
    behaviour::{self, Behaviour, BehaviourEvent, Members, MembersEvent},
    connections::Connection,
    dialing::{Configured, Dial},
    heartbeat::{self, Heard, Heartbeat, Heartbeats},
    pairing::CallOutcome,
    pool::Pool,
    rate_limit::RateLimiter,
    schedule::{Ended, Waiter},
    streams::Opened,
    transfer,
};
use crate::{Error, Peer, Result, peers::MAX_ADDRESSES};

/// How long after its start a device waits for mDNS before it gives a member up.
const DISCOVERY_TIME: Duration = Duration::from_millis(1500);
/// How long an overview waits for heartbeats to be stored. A long write elsewhere should not hold
/// up a status.
const OVERVIEW_STORE_TIME: Duration = Duration::from_secs(1);

/// What this device knows of one other member.
#[derive(Default)]
pub(super) struct Link {
    /// Where it may be found, newest first.
    pub addresses: Vec<Multiaddr>,
    /// Addresses that it gave at which another device answers.
    pub wrong: Vec<Multiaddr>,
    /// Where it answered, until that is stored.
    pub reached_at: Option<Multiaddr>,
    pub dial: Dial,
    /// The round to run once it is connected and no other is running.
    pub wanted: Option<Direction>,
    /// How many rounds with it are under way.
    pub rounds: usize,
    pub heard: Option<Heard>,
}

impl Link {
    /// Asks for a round. Requests in different directions become one round in both.
    pub fn want(&mut self, direction: Direction) {
        self.wanted = match self.wanted {
            Some(other) if other != direction => Some(Direction::Both),
            _ => Some(direction),
        };
    }

    /// Whether the member has sent no heartbeat for too long, and is in no round.
    fn is_silent(&self, now: Instant) -> bool {
        self.rounds == 0 && self.heard.as_ref().is_none_or(|heard| heard.has_expired(now))
    }
}

/// The result of one of the driver's tasks.
pub(super) enum TaskResult {
    /// This device's own heartbeat was read from the store.
    Refreshed(Result<Heartbeat>),
    /// A member's heartbeat was compared with what this device holds.
    Compared { device: DeviceId, has_news: Result<bool> },
    /// This device greeted a peer that it had dialled.
    Greeted(ConnectionId, Result<CallOutcome>),
    /// This device answered a peer's call.
    Answered(ConnectionId, DeviceId, Result<CallOutcome>),
    /// The configured address with this index was resolved.
    Resolved(usize, Vec<Multiaddr>),
    /// A sync round ended.
    Round(Ended),
    /// Other work ended, of which only a failure matters.
    Chore(Result<()>),
}

/// Whether this device's own heartbeat is being read from the store.
enum Refresh {
    Idle,
    Running,
    /// The home may have changed since the running read began, so another must follow.
    RunningStale,
}

/// The event loop's state. Its methods are grouped by subject in this module's siblings.
pub(super) struct Driver {
    pub swarm: Swarm<Behaviour>,
    pub pool: Pool,
    pub settings: Settings,
    pub report: Arc<dyn Fn(News) + Send + Sync>,
    pub ambient: Ambient,
    pub tasks: JoinSet<TaskResult>,
    /// One for each other member. A removed device keeps them, since its removal may be overruled.
    pub links: BTreeMap<DeviceId, Link>,
    pub connections: BTreeMap<ConnectionId, Connection>,
    pub configured: Vec<Configured>,
    /// The members that relay for this device, with the listener at each.
    pub reservations: BTreeMap<DeviceId, ListenerId>,
    pub listening: Vec<Multiaddr>,
    pub stranger_limit: RateLimiter,
    pub letterbox: Option<super::Letterbox>,
    pub waiters: Vec<Waiter>,
    /// Until this time, mDNS may yet find a member that could not be dialled.
    pub discovering_until: Instant,
    /// This device's heartbeat, as it was last read from the store.
    pub own: Option<Heartbeat>,
    refresh: Refresh,
    next_beat: Instant,
}

/// Runs the network until it fails, or the last sender of `commands` is dropped.
pub(super) async fn run(
    mut store: Store,
    settings: Settings,
    report: Arc<dyn Fn(News) + Send + Sync>,
    mut commands: mpsc::UnboundedReceiver<Command>,
) -> Result<()> {
    let remembered = store.read(Peer::remembered_addresses)?;
    let mut driver = Driver::new(store, settings, report)?;
    driver.follow_membership();
    driver.on_command(Command::Hints(remembered));
    driver.on_command(Command::Changed);
    // Commands that were sent before the start may say where to dial.
    while let Ok(command) = commands.try_recv() {
        driver.on_command(command);
    }
    loop {
        let deadline = driver.advance();
        tokio::select! {
            event = driver.swarm.select_next_some() => driver.on_swarm(event)?,
            Some(done) = driver.tasks.join_next() => {
                let done = done.map_err(|panic| Error::Network(panic.to_string()))?;
                driver.on_done(done)?;
            }
            command = commands.recv() => match command {
                Some(command) => driver.on_command(command),
                None => return driver.stop().await,
            },
            () = tokio::time::sleep_until(deadline) => {}
        }
    }
}

/// Listens on each of `addresses`. This fails only if none works, and reports any that do not.
fn listen(
    swarm: &mut Swarm<Behaviour>,
    addresses: &[Multiaddr],
    report: &dyn Fn(News),
) -> Result<()> {
    let mut failures = Vec::new();
    for address in addresses {
        if let Err(error) = swarm.listen_on(address.clone()) {
            failures.push(format!("cannot listen on {address}: {}", address::cause(&error)));
        }
    }
    if !failures.is_empty() && failures.len() == addresses.len() {
        return Err(Error::Network(failures.join("; ")));
    }
    for failure in failures {
        report(News::Trouble(failure));
    }
    Ok(())
}

impl Driver {
    fn new(
        mut store: Store,
        settings: Settings,
        report: Arc<dyn Fn(News) + Send + Sync>,
    ) -> Result<Self> {
        let key = store.key().clone();
        let ambient = store.ambient.fork();
        let now = Instant::now();
        let pool = Pool::new(store)?;
        let mut swarm = behaviour::swarm(&key, |key, relayed| {
            Behaviour::new(key, relayed, &settings, pool.clone())
        })?;
        let topic = heartbeat::topic(pool.membership().household());
        let gossip = &mut swarm.behaviour_mut().members.inner.gossip;
        gossip.subscribe(&topic).map_err(|error| Error::Network(error.to_string()))?;
        listen(&mut swarm, &settings.listen, &*report)?;
        Ok(Self {
            swarm,
            pool,
            report,
            ambient,
            tasks: JoinSet::new(),
            links: BTreeMap::new(),
            connections: BTreeMap::new(),
            configured: settings.peers.iter().cloned().map(Configured::new).collect(),
            reservations: BTreeMap::new(),
            listening: Vec::new(),
            stranger_limit: RateLimiter::default(),
            letterbox: None,
            waiters: Vec::new(),
            discovering_until: if settings.mdns { now + DISCOVERY_TIME } else { now },
            own: None,
            refresh: Refresh::Idle,
            next_beat: now + heartbeat::INTERVAL,
            settings,
        })
    }

    /// Whether this is a daemon, and not a network that one command runs briefly.
    pub fn is_daemon(&self) -> bool {
        !self.settings.listen.is_empty()
    }

    /// The behaviours that only members reach.
    pub fn members(&mut self) -> &mut Members {
        &mut self.swarm.behaviour_mut().members.inner
    }

    /// Does what is due, and returns when something next is.
    fn advance(&mut self) -> Instant {
        let now = Instant::now();
        if now >= self.next_beat {
            self.next_beat = now + heartbeat::INTERVAL;
            self.on_interval(now);
        }
        self.close_all(|_, connection| {
            connection.deadline().is_some_and(|deadline| deadline <= now)
        });
        let next_dial = self.dial_due(now);
        self.start_due_rounds();
        self.answer_waiters(now);

        let deadlines = self.connections.values().filter_map(Connection::deadline);
        let discovery_end = (self.discovering_until > now).then_some(self.discovering_until);
        deadlines.chain(next_dial).chain(discovery_end).fold(self.next_beat, Instant::min)
    }

    /// The upkeep that is done once in each heartbeat interval.
    fn on_interval(&mut self, now: Instant) {
        self.send_heartbeat();
        // This also covers a writer that died after its commit, before it told the daemon.
        self.refresh_heartbeat();
        let storing = self.store_heartbeats(Heartbeats::Unstored);
        self.tasks.spawn(async { TaskResult::Chore(storing.await) });
        if self.is_daemon() {
            self.close_silent_connections(now);
        }
        self.pool.release_memory();
    }

    fn close_silent_connections(&mut self, now: Instant) {
        let silent_links = self.links.iter().filter(|(_, link)| link.is_silent(now));
        let silent: Vec<_> = silent_links.map(|(&device, _)| device).collect();
        self.close_all(|_, connection| {
            silent.contains(&connection.device) && now > connection.since + heartbeat::SILENCE
        });
    }

    /// Starts reading what the home holds now. Only one such read runs at a time.
    fn refresh_heartbeat(&mut self) {
        match self.refresh {
            Refresh::Idle => {
                self.refresh = Refresh::Running;
                let pool = self.pool.clone();
                self.tasks
                    .spawn(async move { TaskResult::Refreshed(pool.run(Heartbeat::of).await) });
            }
            Refresh::Running | Refresh::RunningStale => self.refresh = Refresh::RunningStale,
        }
    }

    /// Links to new members, and disconnects removed ones, which call again and are then told.
    fn follow_membership(&mut self) {
        let membership = self.pool.membership();
        let own = self.pool.device();
        let is_linked = |device| device != own && membership.is_member(device);
        self.links.retain(|&device, _| is_linked(device));
        self.close_all(|_, connection| connection.is_greeted() && !is_linked(connection.device));
        for member in membership.members().filter(|member| is_linked(member.id)) {
            if let Entry::Vacant(new) = self.links.entry(member.id) {
                new.insert(Link::default());
                self.on_new_member(member.id);
            }
        }
    }

    fn on_command(&mut self, command: Command) {
        match command {
            Command::Changed => self.refresh_heartbeat(),
            Command::Letterbox(letterbox) => self.letterbox = Some(letterbox),
            Command::Hints(hints) => self.on_hints(hints),
            Command::Sync(direction, reply) => self.on_sync_asked(direction, reply),
            Command::Transfer(device, transfer, reply) => {
                self.on_transfer_asked(device, transfer, reply)
            }
            Command::Attended(reply) => {
                let _ = reply.send(self.attended());
            }
            Command::Overview(reply) => self.on_overview_asked(reply),
        }
    }

    fn on_hints(&mut self, hints: BTreeMap<DeviceId, Vec<String>>) {
        self.follow_membership();
        for (device, addresses) in hints {
            // Each address goes to the front as it is learnt, so the last is given first.
            self.learn(device, addresses.iter().rev().filter_map(|address| address.parse().ok()));
        }
    }

    fn on_transfer_asked(
        &mut self,
        device: DeviceId,
        transfer: Transfer,
        reply: oneshot::Sender<Result<(), String>>,
    ) {
        let Some((id, connection)) = self.connection_to(device) else {
            let _ = reply.send(Err("that device cannot be reached".to_owned()));
            return;
        };
        let peer = connection.peer;
        let stream = self.members().vaults.open(peer, id);
        self.tasks.spawn(async {
            let moving = async { transfer::ask(stream.await?, transfer).await };
            let _ = reply.send(moving.await.map_err(|error| error.to_string()));
            TaskResult::Chore(Ok(()))
        });
    }

    fn on_overview_asked(&mut self, reply: oneshot::Sender<Overview>) {
        let attended = self.attended();
        let mut online = BTreeMap::new();
        for (&device, link) in &self.links {
            if let Some(path) = self.path_to(device) {
                let version = link.heard.as_ref().map(|heard| heard.beat.version.clone());
                online.insert(device, (path, version));
            }
        }
        let listen = self.listening.iter().map(ToString::to_string).collect();
        let overview = Overview { listen, online, attended };

        let storing = self.store_heartbeats(Heartbeats::All);
        self.tasks.spawn(async {
            let stored = tokio::time::timeout(OVERVIEW_STORE_TIME, storing).await;
            let _ = reply.send(overview);
            TaskResult::Chore(stored.unwrap_or(Ok(())))
        });
    }

    fn on_done(&mut self, done: TaskResult) -> Result<()> {
        self.follow_membership();
        match done {
            TaskResult::Refreshed(beat) => {
                let finished = std::mem::replace(&mut self.refresh, Refresh::Idle);
                if matches!(finished, Refresh::RunningStale) {
                    self.refresh_heartbeat();
                }
                let beat = beat?;
                if self.own.as_ref() != Some(&beat) {
                    self.own = Some(beat);
                    self.send_heartbeat();
                }
            }
            TaskResult::Compared { device, has_news: Ok(true) } => {
                if let Some(link) = self.links.get_mut(&device) {
                    link.want(Direction::Pull);
                }
            }
            TaskResult::Greeted(id, outcome) => self.on_greeted(id, outcome),
            TaskResult::Answered(id, device, outcome) => self.on_answered(id, device, outcome),
            TaskResult::Resolved(index, addresses) => self.on_resolved(index, addresses),
            TaskResult::Round(ended) => self.on_round_ended(ended),
            TaskResult::Compared { has_news: Err(error), .. } | TaskResult::Chore(Err(error)) => {
                (self.report)(News::Trouble(error.to_string()))
            }
            TaskResult::Compared { has_news: Ok(false), .. } | TaskResult::Chore(Ok(())) => {}
        }
        Ok(())
    }

    fn on_swarm(&mut self, event: SwarmEvent<BehaviourEvent>) -> Result<()> {
        match event {
            SwarmEvent::ConnectionEstablished { connection_id, peer_id, endpoint, .. } => {
                self.on_dialled(connection_id, Ok(address::device_of(&peer_id)));
                self.on_established(connection_id, peer_id, &endpoint);
            }
            SwarmEvent::OutgoingConnectionError { connection_id, error, .. } => {
                self.on_dialled(connection_id, Err(&error))
            }
            SwarmEvent::ConnectionClosed { connection_id, .. } => self.on_closed(connection_id),
            SwarmEvent::NewListenAddr { .. } | SwarmEvent::ExpiredListenAddr { .. } => {
                self.on_listeners_changed()
            }
            SwarmEvent::ListenerClosed { listener_id, reason, addresses } => {
                self.reservations.retain(|_, reservation| *reservation != listener_id);
                // A listener at a relay comes and goes. Only the loss of a direct one is fatal.
                if let Err(error) = reason
                    && addresses.iter().any(|address| address::dialable(address).is_some())
                {
                    return Err(Error::Network(format!("a listener failed: {error}")));
                }
            }
            SwarmEvent::Behaviour(BehaviourEvent::Pairing(opened)) => self.on_call(opened),
            SwarmEvent::Behaviour(BehaviourEvent::Letters(opened)) => self.on_letter(opened),
            SwarmEvent::Behaviour(BehaviourEvent::Members(event)) => self.on_member_event(event),
            SwarmEvent::Behaviour(BehaviourEvent::Mdns(mdns::Event::Discovered(found))) => {
                for (peer, address) in found {
                    if let Some(device) = address::device_of(&peer) {
                        self.learn(device, [address]);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn on_member_event(&mut self, event: MembersEvent) {
        match event {
            MembersEvent::Sync(opened) => self.on_round_opened(opened),
            MembersEvent::Vaults(opened) => self.on_vault_stream(opened),
            MembersEvent::Gossip(gossipsub::Event::Message {
                propagation_source,
                message_id,
                message,
            }) => {
                self.on_gossip(propagation_source, &message_id, message);
            }
            MembersEvent::Gossip(gossipsub::Event::Subscribed { .. }) => self.send_heartbeat(),
            // A peer that does not know this device yet offers it no ping.
            MembersEvent::Ping(ping::Event { connection, result: Err(why), .. })
                if !matches!(why, ping::Failure::Unsupported) =>
            {
                self.close(connection)
            }
            _ => {}
        }
    }

    /// Serves a member's request to put or get a vault.
    fn on_vault_stream(&mut self, Opened { connection, stream }: Opened) {
        let Some(connection) = self.connections.get(&connection) else { return };
        let device = connection.device;
        if self.links.contains_key(&device) {
            let keep = self.settings.vaults_kept;
            let serving = transfer::serve(stream, device, keep, self.pool.clone());
            self.tasks.spawn(async { TaskResult::Chore(serving.await) });
        }
    }

    fn on_listeners_changed(&mut self) {
        let mut listening: Vec<_> = self.swarm.listeners().filter_map(address::dialable).collect();
        // Loopback addresses come last, and on each IP address QUIC comes before TCP.
        listening.sort_by_key(|address| {
            let is_tcp = address.to_string().contains("/tcp/");
            (address::is_loopback(address), address::ip_of(address), is_tcp)
        });
        listening.truncate(MAX_ADDRESSES);
        if listening == self.listening {
            return;
        }
        // libp2p relays only for a device that claims some address.
        for address in &self.listening {
            self.swarm.remove_external_address(address);
        }
        for address in &listening {
            self.swarm.add_external_address(address.clone());
        }
        // A new address means a new network, where members may be in reach.
        for link in self.links.values_mut() {
            link.dial.hurry();
        }
        self.listening.clone_from(&listening);
        (self.report)(News::Listening(listening));
    }

    /// Says goodbye, so that peers need not wait for a time-out to notice.
    async fn stop(mut self) -> Result<()> {
        let storing = self.store_heartbeats(Heartbeats::All);
        self.close_all(|_, _| true);
        let closing = async {
            while self.swarm.connected_peers().next().is_some() {
                self.swarm.select_next_some().await;
            }
        };
        let (stored, _) = tokio::join!(storing, tokio::time::timeout(CLOSE_TIME, closing));
        stored
    }
}
