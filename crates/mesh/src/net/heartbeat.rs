//! What members gossip: who is online, and what each holds. None of it is an event.

use std::{collections::BTreeMap, time::Duration};

use libp2p::{
    PeerId,
    gossipsub::{IdentTopic, Message, MessageAcceptance, MessageId},
};
use meshnode_proto::{
    DeviceId, Domain, EntityId, HouseholdId, ShortDigest, Tip, cbor, sync::Replica,
};
use meshnode_store::Store;
use serde_tuple::{Deserialize_tuple, Serialize_tuple};
use tokio::time::Instant;

use super::{
    Path, address,
    driver::{Driver, TaskResult},
};
use crate::{Peer, Result};

/// A device beats this often when nothing changes, and at once when something does.
pub(super) const INTERVAL: Duration = Duration::from_secs(15);
/// A member that has been silent this long is taken for offline.
pub(super) const SILENCE: Duration = Duration::from_secs(50);
/// A household with more tips than this falls back on comparing counts.
const MAX_TIPS: usize = 512;
const MAX_ATTENDED: usize = 256;

/// What a device tells the household about itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub(super) struct Heartbeat {
    /// The version of its program.
    pub version: String,
    /// How many events it holds.
    pub held: u64,
    pub tips: Vec<Tip>,
    /// The hash of the ids of the certificates that it holds.
    certificates: ShortDigest,
    /// Goes up when it regains or destroys a body.
    bodies: u64,
    pub addresses: Vec<String>,
    /// The entities that its processes act for.
    pub attended: Vec<EntityId>,
}

/// A member's last heartbeat.
pub(super) struct Heard {
    pub beat: Heartbeat,
    pub at: Instant,
    /// The member that passed it on.
    pub from: DeviceId,
    /// Whether the store has what it says.
    pub is_stored: bool,
}

impl Heard {
    pub fn has_expired(&self, now: Instant) -> bool {
        now > self.at + SILENCE
    }
}

/// Which of the members' heartbeats to store.
pub(super) enum Heartbeats {
    /// Those that say something new.
    Unstored,
    /// All, so that the time at which each member was heard is current too.
    All,
}

/// The gossip topic on which a household's heartbeats go.
pub(super) fn topic(household: HouseholdId) -> IdentTopic {
    IdentTopic::new(Domain::new("topic").short_hash(&[&household.0]).to_string())
}

impl Heartbeat {
    /// This device's heartbeat, without its addresses.
    pub fn of(store: &mut Store) -> Result<Self> {
        let attended = store.home().attended().into_iter().take(MAX_ATTENDED).collect();
        store.read(|view| {
            let ids: Vec<_> =
                view.membership.certificates().map(|certificate| certificate.id()).collect();
            Ok(Self {
                version: env!("CARGO_PKG_VERSION").to_owned(),
                held: view.event_count(),
                tips: view.chains.tips().into_iter().take(MAX_TIPS).collect(),
                certificates: Domain::new("certificates held").short_hash(&[&cbor::encode(&ids)]),
                bodies: view.body_revision()?,
                addresses: Vec::new(),
                attended,
            })
        })
    }

    /// Whether a round with its sender could bring anything.
    fn has_news_for(&self, store: &mut Store) -> Result<bool> {
        let own = Self::of(store)?;
        for tip in self.tips.iter().filter(|tip| !own.tips.contains(tip)) {
            if store.locate(tip.id)?.is_none() {
                return Ok(true);
            }
        }
        let is_cut_short = self.tips.len() == MAX_TIPS && self.held != own.held;
        Ok(is_cut_short || self.certificates != own.certificates || !store.wanted()?.is_empty())
    }
}

impl Driver {
    /// Tells the household what this device holds.
    pub(super) fn send_heartbeat(&mut self) {
        if !self.is_daemon() {
            return;
        }
        let Some(own) = &self.own else { return };
        let addresses = self.listening.iter().map(ToString::to_string).collect();
        let beat = Heartbeat { addresses, ..own.clone() };
        let topic = topic(self.pool.membership().household());
        // This fails only while nobody is connected.
        let _ = self.members().gossip.publish(topic, cbor::encode(&beat));
    }

    /// Handles a heartbeat that the neighbour `from` has passed on.
    pub(super) fn on_gossip(&mut self, from: PeerId, id: &MessageId, message: Message) {
        let member = |peer: &PeerId| {
            address::device_of(peer).filter(|device| self.links.contains_key(device))
        };
        let sender = message.source.as_ref().and_then(member);
        let neighbour = member(&from);
        // Gossipsub passes on only the messages that are accepted.
        let verdict =
            if sender.is_some() { MessageAcceptance::Accept } else { MessageAcceptance::Ignore };
        self.members().gossip.report_message_validation_result(id, &from, verdict);
        let Some(sender) = sender else { return };
        let Some(neighbour) = neighbour else { return };
        let Ok(beat) = cbor::decode_own::<Heartbeat>(&message.data) else { return };

        self.learn(sender, beat.addresses.iter().filter_map(|address| address.parse().ok()));
        let is_connected = self.connection_to(sender).is_some();
        let Some(link) = self.links.get_mut(&sender) else { return };
        let now = Instant::now();
        if link.heard.as_ref().is_none_or(|heard| heard.has_expired(now)) {
            // The member has just come online.
            link.dial.hurry();
        }
        let is_stored =
            link.heard.as_ref().is_some_and(|heard| heard.is_stored && heard.beat == beat);
        link.heard = Some(Heard { beat: beat.clone(), at: now, from: neighbour, is_stored });
        if is_connected && self.is_daemon() {
            let pool = self.pool.clone();
            self.tasks.spawn(async move {
                let has_news = pool.run(move |store| beat.has_news_for(store)).await;
                TaskResult::Compared { device: sender, has_news }
            });
        }
    }

    /// How `device` is reached, if it is online.
    pub(super) fn path_to(&self, device: DeviceId) -> Option<Path> {
        let link = self.links.get(&device)?;
        if let Some((_, connection)) = self.connection_to(device) {
            return Some(connection.path());
        }
        let heard = link.heard.as_ref()?;
        let is_recent = heard.at.elapsed() < SILENCE;
        let has_neighbour = heard.from != device && self.connection_to(heard.from).is_some();
        (is_recent && has_neighbour).then_some(Path::Through(heard.from))
    }

    /// The entities that each member that is online acts for.
    pub(super) fn attended(&self) -> BTreeMap<DeviceId, Vec<EntityId>> {
        let mut attended = BTreeMap::new();
        for (&device, link) in &self.links {
            if self.path_to(device).is_some()
                && let Some(heard) = &link.heard
            {
                attended.insert(device, heard.beat.attended.clone());
            }
        }
        attended
    }

    /// Returns work that stores members' heartbeats, so that commands can tell what each member
    /// has when no daemon runs.
    pub(super) fn store_heartbeats(
        &mut self,
        which: Heartbeats,
    ) -> impl Future<Output = Result<()>> + use<> {
        let mut due = Vec::new();
        for (&device, link) in &mut self.links {
            let Some(heard) = &mut link.heard else { continue };
            if matches!(which, Heartbeats::All) || !heard.is_stored {
                heard.is_stored = true;
                due.push((device, heard.beat.clone(), heard.at.elapsed()));
            }
        }
        let pool = self.pool.clone();
        async move {
            if due.is_empty() {
                return Ok(());
            }
            pool.run(|store| record_heartbeats(store, due)).await
        }
    }
}

/// Writes each heartbeat, which is given with its sender and its age, to the local records.
fn record_heartbeats(store: &mut Store, beats: Vec<(DeviceId, Heartbeat, Duration)>) -> Result<()> {
    store.write("sync", |writer| {
        for (device, beat, age) in beats {
            let heard = writer.now().plus(-(age.as_millis() as i64));
            let peer = Peer { heard, held: beat.held, tips: beat.tips };
            peer.record(writer, device)?;
            Peer::remember_addresses(writer, device, beat.addresses)?;
        }
        Ok(())
    })
}
