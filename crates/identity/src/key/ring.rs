//! Which of an agent's keys is the current one, and replacing it.

use std::{cmp::Reverse, collections::BTreeMap};

use meshnode_proto::{EntityId, EventId, Root, Standing, cbor, fold::Condition};
use meshnode_store::{DeviceKey, Rule, Step, View, Writer};

use super::{Key, PublicPart, RootWord, Seal, Secret, former::Carry};
use crate::{Agent, Error, Result, bond::Bond, pgp::PgpKey};

/// Who outside the household has a key's secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    /// Nobody.
    None,
    /// Only devices that left by their own word.
    Retired,
    /// A device that was put out. What it signs proves nothing.
    Removed,
}

/// One key of a ring.
#[derive(Debug, Clone)]
pub struct Held {
    /// Its entity.
    pub id: EntityId,
    /// Its state.
    pub key: Key,
    /// See [`Exposure`].
    pub exposure: Exposure,
    /// The root's latest word for it or for a key before it.
    pub word: Option<RootWord>,
    pub(crate) record: Record,
    /// How many keys came before it.
    generation: u32,
}

impl Held {
    /// It, as OpenPGP has it.
    pub fn pgp(&self) -> Result<PgpKey> {
        PgpKey::read(&self.key.public.pgp)
    }

    /// Whether a removal has made its making void.
    pub fn is_void(&self) -> bool {
        self.record.event.is_none()
    }

    fn serial(&self) -> u64 {
        self.word.as_ref().map_or(0, |word| word.serial)
    }
}

/// An agent's keys. The first is the current one.
pub struct Keyring(pub Vec<Held>);

/// What the log holds of one key.
#[derive(Debug, Clone, Default)]
pub(crate) struct Record {
    /// The event that made it, unless that is void.
    pub event: Option<EventId>,
    pub(super) seals: Vec<Seal>,
    /// These show who has the secret, though no reader can count on them.
    pub(super) void_seals: Vec<Seal>,
    takes_seals: bool,
    /// Who has the secret in the household that it came from, if it is from another.
    former_exposure: Option<Exposure>,
}

impl Record {
    fn of(view: &View, id: EntityId) -> Result<Self> {
        let mut record = Self::default();
        if let Some(entity) = view.entity(id)? {
            view.history(&entity, |step: Step<Key>| {
                if record.event.is_none() && step.state.is_some() {
                    record.event = Some(step.id);
                    let body = step.body.as_ref().filter(|_| step.header.rule == Carry::NAME);
                    let carry = body.and_then(|body| cbor::decode::<Carry>(&body.payload).ok());
                    record.former_exposure = carry.map(|carry| carry.exposure());
                }
                let body = step.body.filter(|_| step.header.rule == Seal::RULE);
                let seals = if step.void { &mut record.void_seals } else { &mut record.seals };
                seals.extend(body.and_then(|body| cbor::decode(&body.payload).ok()));
            })?;
            record.takes_seals =
                record.event.is_some() && entity.fold.condition == Condition::Whole;
        }
        Ok(record)
    }

    fn exposure(&self, view: &View, key: &Key) -> Exposure {
        let of = |device| match view.membership.standing(device) {
            Some(Standing::Member) | None => Exposure::None,
            _ if view.membership.has_retired(device) => Exposure::Retired,
            _ => Exposure::Removed,
        };
        let made = if self.event.is_some() { of(key.maker) } else { Exposure::Removed };
        let readers = self.seals.iter().chain(&self.void_seals).filter_map(|seal| seal.to);
        readers.map(of).chain(self.former_exposure).fold(made, Ord::max)
    }
}

/// All keys, with those that a removal has made void: messages and contacts may still name one.
fn all_keys(view: &View) -> Result<BTreeMap<EntityId, Key>> {
    let mut keys = BTreeMap::from_iter(view.all::<Key>()?);
    for logged in view.void_events_of(PublicPart::NAME)? {
        let made = logged.body().and_then(|body| cbor::decode::<PublicPart>(&body.payload).ok());
        let header = logged.header()?;
        if let Some(key) = made.and_then(|made| made.apply(None, &header)) {
            keys.entry(header.entity).or_insert(key);
        }
    }
    Ok(keys)
}

impl Keyring {
    /// The keys of `agent`: first those that only members have, and among them the one under the
    /// root's latest word, with the most keys before it, that was made first.
    pub fn of(view: &View, agent: EntityId) -> Result<Self> {
        let mut keys = all_keys(view)?;
        keys.retain(|_, key| key.public.agent == agent);
        let mut after: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (&id, key) in &keys {
            after
                .entry(key.public.follows.filter(|it| keys.contains_key(it)))
                .or_default()
                .push(id);
        }
        // A key's place is worked out from the keys before it, since its maker could claim any.
        let (mut ring, mut pending) = (Vec::new(), vec![(None, None::<RootWord>, 0)]);
        while let Some((before, word, generation)) = pending.pop() {
            for id in after.remove(&before).unwrap_or_default() {
                let key = keys[&id].clone();
                let is_sound = |own: &RootWord| {
                    own.key == key.public.key && own.holds(view.membership.household(), agent)
                };
                let own = key.public.word.clone().filter(is_sound);
                let word = own.into_iter().chain(word.clone()).max_by_key(|word| word.serial);
                pending.push((Some(id), word.clone(), generation + 1));
                let record = Record::of(view, id)?;
                let exposure = record.exposure(view, &key);
                ring.push(Held { id, key, exposure, word, record, generation });
            }
        }
        ring.sort_by_key(|held| {
            let is_exposed = held.exposure != Exposure::None;
            // A new key follows the first of the ring, which must be one that contacts know.
            let is_from_elsewhere = held.record.former_exposure.is_some();
            let seniority = Reverse((held.serial(), held.generation));
            (is_exposed, is_from_elsewhere, seniority, held.key.made, held.id)
        });
        Ok(Self(ring))
    }

    /// The key in use.
    pub fn current(&self) -> Result<&Held> {
        let first = self.0.first().ok_or(Error::NoKey)?;
        let was_replaced = self.0.iter().any(|other| other.key.public.follows == Some(first.id));
        if first.exposure == Exposure::None && !was_replaced {
            Ok(first)
        } else {
            Err(Error::KeyExposed)
        }
    }

    /// The key in use, with its secret.
    pub fn unlock(&self, openers: &[DeviceKey]) -> Result<(&Held, Secret)> {
        let current = self.current()?;
        Ok((current, current.secret(openers).ok_or(Error::NotSealed)?))
    }

    /// Every key whose secret `openers` open.
    pub fn unlock_all(&self, openers: &[DeviceKey]) -> impl Iterator<Item = (&Held, Secret)> {
        self.0.iter().filter_map(|held| Some((held, held.secret(openers)?)))
    }

    /// The keys that some member lacks, and whose secret `openers` open.
    fn to_share(&self, view: &View, openers: &[DeviceKey]) -> Vec<(&Held, Secret)> {
        let lacking = self.0.iter().filter(|Held { record, .. }| {
            record.takes_seals && !Seal::lacking(view, &record.seals).is_empty()
        });
        lacking.filter_map(|held| Some((held, held.secret(openers)?))).collect()
    }

    fn is_due(&self) -> bool {
        matches!(self.current(), Err(Error::KeyExposed))
    }
}

/// Gives `agent` a new key, or its first. The old one vouches for it if `openers` open that, and so
/// does the `root`.
pub fn rotate(
    writer: &mut Writer,
    agent: EntityId,
    openers: &[DeviceKey],
    root: Option<&Root>,
) -> Result<()> {
    let (ring, secret) = (Keyring::of(writer, agent)?, Secret::generate(writer));
    let (key, old) = (secret.signing().public(), ring.0.first());
    let name = writer.state::<Agent>(agent)?.map(|agent| agent.name).unwrap_or_default();
    let user = format!("{name} (meshnode household {})", writer.membership.household().short());
    let mut pgp = PgpKey::make(&secret, &user)?;
    if let Some(old) = old
        && let (Ok(voucher), Some(its_secret)) = (old.pgp(), old.secret(openers))
    {
        pgp = pgp.certified_by(&voucher, &its_secret)?;
    }
    let last = ring.0.iter().map(Held::serial).max().unwrap_or(0);
    let serial = (writer.now().0.max(0) as u64).max(last.saturating_add(1));
    let public = PublicPart {
        agent,
        key,
        fingerprint: pgp.fingerprint(),
        pgp: pgp.to_bytes()?.into(),
        follows: old.map(|old| old.id),
        word: root.map(|root| RootWord::give(root, agent, key, serial)),
    };
    let id = writer.new_id();
    writer.commit(id, &public)?;
    Seal::share(writer, id, &[], &secret)?;
    Bond::sign_again(writer, agent, &ring, (&pgp, &secret))
}

/// Whether some key has not been sealed to this device yet.
pub fn are_awaited(view: &View) -> Result<bool> {
    for (id, _) in view.all::<Key>()? {
        if Record::of(view, id)?.seals.iter().all(|seal| seal.to != Some(view.device)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether [`upkeep`] has anything to do.
pub fn is_upkeep_due(view: &View, openers: &[DeviceKey]) -> Result<bool> {
    if !view.membership.is_member(view.device) {
        return Ok(false);
    }
    for (agent, _) in Agent::all(view)? {
        let ring = Keyring::of(view, agent)?;
        if ring.is_due() || !ring.to_share(view, openers).is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Seals every key to the members that lack it, and replaces those that a removed device has.
pub fn upkeep(writer: &mut Writer, openers: &[DeviceKey]) -> Result<()> {
    for (agent, _) in Agent::all(writer)? {
        let ring = Keyring::of(writer, agent)?;
        for (held, secret) in ring.to_share(writer, openers) {
            Seal::share(writer, held.id, &held.record.seals, &secret)?;
        }
        if ring.is_due() {
            rotate(writer, agent, openers, None)?;
        }
    }
    Ok(())
}
