//! One two-way round: find the difference, then stream it.

use std::collections::BTreeSet;

use super::{BATCH_BYTES, Have, Hello, Inbound, Message, Replica, SyncError};
use crate::{
    Certificate, CertificateId, Chains, Cover, DeviceId, EventId, Membership, Place, RawEvent, Tip,
};

/// Which way events flow in a round. Certificates always go both ways.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Direction {
    /// Both ways.
    Both,
    /// Only to this device.
    Pull,
    /// Only from this device.
    Push,
}

/// How far the sending half of a round has got. The stages come in this order.
#[derive(Debug)]
enum Stage {
    /// `Hello` is still to be sent.
    Greet,
    /// `Have` is still to be sent.
    Announce,
    /// The peer's `Have` is awaited, to be compared with the chains here.
    Compare,
    /// The peer is known to hold `common`, and was asked whether it holds `asked`.
    Asked { chains: Chains, common: Vec<Place>, asked: Vec<Place> },
    /// The events that are in `upto` and not in `sent` are being sent.
    Stream { sent: Cover, upto: Cover },
    /// The bodies that the peer wants are being sent, from the end of this list.
    Bodies(Vec<EventId>),
    /// `Done` was sent.
    Finished,
}

/// One round of sync with one peer.
#[derive(Debug)]
pub struct Session {
    /// The receiving half, with its tally.
    pub inbound: Inbound,
    /// How many events were sent.
    pub sent: u64,
    direction: Direction,
    speaks_first: bool,
    stage: Stage,
    /// The certificates that the peer has been sent.
    told: BTreeSet<CertificateId>,
    /// Whether the peer has sent its `Ask`. It may send only one.
    asked_of_us: bool,
    /// The answer to that `Ask`, until it is sent.
    answer: Option<Vec<bool>>,
    /// The tips of all that was offered to the peer.
    offered: Vec<Tip>,
}

impl Session {
    /// Starts a round with `peer`, whose key the transport has authenticated.
    pub fn connect(peer: DeviceId, direction: Direction) -> Self {
        Self {
            inbound: Inbound::new(peer),
            sent: 0,
            direction,
            speaks_first: true,
            stage: Stage::Greet,
            told: BTreeSet::new(),
            asked_of_us: false,
            answer: None,
            offered: Vec::new(),
        }
    }

    /// Answers a round that `peer` starts. Nothing is said until it has named this household.
    pub fn accept(peer: DeviceId) -> Self {
        Self { speaks_first: false, ..Self::connect(peer, Direction::Both) }
    }

    /// Whether both sides have said all that they will.
    pub fn is_finished(&self) -> bool {
        matches!(self.stage, Stage::Finished) && self.inbound.done && self.answer.is_none()
    }

    /// Once the round has finished, the peer holds these events and all before them.
    pub fn peer_tips(&self) -> Vec<Tip> {
        let announced = self.inbound.have.iter().flat_map(|have| &have.tips);
        announced.chain(&self.offered).copied().collect()
    }

    /// Takes the peer's next message.
    pub fn handle<R: Replica>(
        &mut self,
        message: Message,
        replica: &mut R,
    ) -> Result<(), SyncError<R::Error>> {
        match (message, &mut self.stage) {
            (Message::Ask(ids), _) if self.inbound.greeted && !self.asked_of_us => {
                // An outsider learns nothing: it is told that none of the events is held.
                let trusted = replica.membership()?.is_member(self.inbound.sender);
                let held = ids.into_iter().map(|id| Ok(trusted && replica.locate(id)?.is_some()));
                self.answer = Some(held.collect::<Result<_, R::Error>>()?);
                self.asked_of_us = true;
            }
            (Message::Held(held), Stage::Asked { chains, common, asked })
                if held.len() == asked.len() =>
            {
                for (&place, is_held) in asked.iter().zip(held) {
                    if is_held {
                        common.push(place);
                    }
                }
                self.stage = stream(chains, common);
            }
            // The answer to a question that no longer matters.
            (Message::Held(_), Stage::Finished) => {}
            (message, _) => self.inbound.handle(message, replica)?,
        }
        Ok(())
    }

    /// The next message for the peer, or `None` until another has been handled. Call it only
    /// when the transport has room: that is what bounds memory.
    pub fn poll<R: Replica>(&mut self, replica: &mut R) -> Result<Option<Message>, R::Error> {
        if let Some(held) = self.answer.take() {
            return Ok(Some(Message::Held(held)));
        }
        loop {
            let may_speak =
                self.inbound.greeted || (self.speaks_first && matches!(self.stage, Stage::Greet));
            if !may_speak || matches!(self.stage, Stage::Finished) {
                return Ok(None);
            }
            // Read after the events to send were chosen, so that no event goes to a device
            // whose removal came before it, or goes ahead of the certificates that it needs.
            let membership = replica.membership()?;
            let certificates = self.untold(&membership, replica.device());
            if matches!(self.stage, Stage::Greet) {
                self.stage = Stage::Announce;
                let household = membership.household();
                return Ok(Some(Message::Hello(Hello { household, certificates })));
            }
            if !certificates.is_empty() {
                return Ok(Some(Message::Certificates(certificates)));
            }
            if !membership.is_member(self.inbound.sender) || !membership.is_member(replica.device())
            {
                return Ok(Some(self.finish()));
            }
            match self.step(replica)? {
                Step::Send(message) => return Ok(Some(message)),
                Step::Wait => return Ok(None),
                Step::Again => {}
            }
        }
    }

    /// The certificates that the peer may see and has not been sent.
    fn untold(&mut self, membership: &Membership, own: DeviceId) -> Vec<Certificate> {
        let peer = self.inbound.sender;
        let mut is_untold = |certificate: &Certificate| self.told.insert(certificate.id());
        if membership.is_member(peer) {
            return membership.certificates().filter(|c| is_untold(c)).cloned().collect();
        }
        let visible = if membership.device(peer).is_some() {
            membership.notice_for(peer)
        } else if self.speaks_first {
            // Two members may never have heard of each other, so the caller shows its admissions.
            membership.papers_of(own)
        } else {
            Vec::new()
        };
        visible.into_iter().filter(is_untold).collect()
    }

    fn finish(&mut self) -> Message {
        self.stage = Stage::Finished;
        Message::Done
    }

    /// Advances the sending half by one stage or one batch. Both devices are members.
    fn step<R: Replica>(&mut self, replica: &mut R) -> Result<Step, R::Error> {
        let events = match (&mut self.stage, &mut self.inbound.have) {
            (Stage::Announce, _) => {
                self.stage = Stage::Compare;
                let tips = replica.chains()?.tips();
                let wanted = replica.wanted()?;
                let fetch = self.direction != Direction::Push;
                return Ok(Step::Send(Message::Have(Have { tips, wanted, fetch })));
            }
            (Stage::Compare, None) if !self.inbound.done => return Ok(Step::Wait),
            (Stage::Compare, Some(have)) if have.fetch && self.direction != Direction::Pull => {
                let chains = replica.chains()?;
                self.offered = chains.tips();
                let (stage, step) = compare(chains, have, replica)?;
                self.stage = stage;
                return Ok(step);
            }
            (Stage::Asked { .. }, _) => return Ok(Step::Wait),
            (Stage::Stream { sent, upto }, Some(have)) => {
                let events = replica.next_batch(sent, upto)?;
                if events.is_empty() {
                    // Reversed, so that popping sends them in the order asked.
                    self.stage = Stage::Bodies(have.wanted.drain(..).rev().collect());
                    return Ok(Step::Again);
                }
                events
            }
            (Stage::Bodies(wanted), _) => next_bodies(wanted, replica)?,
            // No events are to go to the peer in this round.
            _ => Vec::new(),
        };
        self.sent += events.len() as u64;
        Ok(Step::Send(if events.is_empty() { self.finish() } else { Message::Events(events) }))
    }
}

/// What [`Session::poll`] does next.
enum Step {
    Send(Message),
    /// Nothing can be sent until the peer says more.
    Wait,
    /// The stage has changed, so take another step.
    Again,
}

/// Works out what the peer holds from its tips. Where it has a tip that is not held here, it
/// is either ahead or on another branch, and only asking can tell.
fn compare<R: Replica>(
    chains: Chains,
    have: &Have,
    replica: &mut R,
) -> Result<(Stage, Step), R::Error> {
    let mut common = Vec::new();
    let mut unclear_authors = BTreeSet::new();
    for tip in &have.tips {
        match replica.locate(tip.id)? {
            Some(place) => common.push(place),
            None => {
                unclear_authors.insert(tip.author);
            }
        }
    }
    let known = chains.cover(common.iter().copied());
    let ends = unclear_authors.into_iter().flat_map(|author| chains.ends(author));
    let marks = ends.flat_map(|(end, _)| chains.landmarks(end));
    let asked: Vec<_> = marks.filter(|&place| !known.contains(place)).collect();
    if asked.is_empty() {
        return Ok((stream(&chains, &common), Step::Again));
    }
    let ids = asked.iter().map(|&place| replica.id_at(place)).collect::<Result<_, _>>()?;
    Ok((Stage::Asked { chains, common, asked }, Step::Send(Message::Ask(ids))))
}

/// The stage that sends every event but those up to `common`.
fn stream(chains: &Chains, common: &[Place]) -> Stage {
    Stage::Stream { sent: chains.cover(common.iter().copied()), upto: chains.everything() }
}

/// Takes about a batch of ids off `wanted`, and returns the events whose bodies are held here.
fn next_bodies<R: Replica>(
    wanted: &mut Vec<EventId>,
    replica: &mut R,
) -> Result<Vec<RawEvent>, R::Error> {
    let mut events = Vec::new();
    let mut bytes = 0;
    while bytes < BATCH_BYTES
        && let Some(id) = wanted.pop()
    {
        if let Some(event) = replica.event(id)?.filter(|event| event.body.is_some()) {
            bytes += event.size();
            events.push(event);
        }
    }
    Ok(events)
}
