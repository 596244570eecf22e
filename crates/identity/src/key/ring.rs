//! Which of an agent's keys is the current one, and replacing it.

use std::{cmp::Reverse, collections::BTreeMap};

use meshnode_proto::{EntityId, EventId, Root, Rule, Standing, Time, cbor, fold::Condition};
use meshnode_store::{DeviceKey, Step, View, Writer};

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
    /// The id of the key's entity.
    pub id: EntityId,
    /// Its state.
    pub key: Key,
    /// Who outside the household has its secret.
    pub exposure: Exposure,
    /// The root's latest word for it or for a key before it.
    pub word: Option<RootWord>,
    pub(crate) record: Record,
    /// How many keys came before it.
    generation: u32,
}

impl Held {
    /// The key in OpenPGP's form.
    pub fn pgp(&self) -> Result<PgpKey> {
        PgpKey::read(&self.key.public.pgp)
    }

    /// Whether a device's removal has voided the event that made the key.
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
    /// Seals in voided events. They show who has the secret, though no reader can count on them.
    pub(super) void_seals: Vec<Seal>,
    /// Whether more seals can be written: the key stands, and its entity is whole.
    takes_seals: bool,
    /// Who has the secret in the household that it came from, if it is from another.
    former_exposure: Option<Exposure>,
}

impl Record {
    fn of(view: &View, id: EntityId) -> Result<Self> {
        let mut record = Self::default();
        let Some(entity) = view.entity(id)? else { return Ok(record) };
        view.history(&entity, |step| record.add(step))?;
        record.takes_seals = record.event.is_some() && entity.fold.condition == Condition::Whole;
        Ok(record)
    }

    /// Takes in the next event of the key's history.
    fn add(&mut self, step: Step<Key>) {
        let is_creation = self.event.is_none() && step.state.is_some();
        if is_creation {
            self.event = Some(step.id);
        }
        let Some(body) = step.body else { return };
        if is_creation
            && step.header.rule == Carry::NAME
            && let Ok(carry) = cbor::decode::<Carry>(&body.payload)
        {
            self.former_exposure = Some(carry.exposure());
        }
        if step.header.rule == Seal::RULE
            && let Ok(seal) = cbor::decode(&body.payload)
        {
            let seals = if step.void { &mut self.void_seals } else { &mut self.seals };
            seals.push(seal);
        }
    }

    /// The worst exposure through the key's maker, the readers of its seals and any former household.
    fn exposure(&self, view: &View, key: &Key) -> Exposure {
        let through = |device| match view.membership.standing(device) {
            Some(Standing::Member) | None => Exposure::None,
            _ if view.membership.has_retired(device) => Exposure::Retired,
            _ => Exposure::Removed,
        };
        let through_maker =
            if self.event.is_some() { through(key.maker) } else { Exposure::Removed };
        let readers = self.seals.iter().chain(&self.void_seals).filter_map(|seal| seal.to);
        readers.map(through).chain(self.former_exposure).fold(through_maker, Ord::max)
    }
}

/// All keys, with those that a removal has made void: messages and contacts may still name one.
fn all_keys(view: &View) -> Result<BTreeMap<EntityId, Key>> {
    let mut keys: BTreeMap<_, _> = view.all::<Key>()?.into_iter().collect();
    for logged in view.void_events_of(PublicPart::NAME)? {
        let made = logged.body().and_then(|body| cbor::decode::<PublicPart>(&body.payload).ok());
        let header = logged.header()?;
        if let Some(key) = made.and_then(|made| made.apply(None, &header)) {
            keys.entry(header.entity).or_insert(key);
        }
    }
    Ok(keys)
}

/// The root's word that was made with `key`, if it is genuine and is about that key.
fn own_word(view: &View, key: &Key) -> Option<RootWord> {
    let public = &key.public;
    let word = public.word.as_ref()?;
    let is_genuine =
        word.key == public.key && word.holds(view.membership.household(), public.agent);
    is_genuine.then(|| word.clone())
}

/// What a key takes from the chain of keys before it.
#[derive(Default)]
struct Lineage {
    /// The key that it follows.
    predecessor: Option<EntityId>,
    /// The root's latest word for any key before it.
    word: Option<RootWord>,
    /// How many keys came before it.
    generation: u32,
}

/// Walks from an agent's first keys to their successors, and gives each its word and its generation.
///
/// Both are worked out from the keys before it, since a key's maker could claim any.
fn trace_lineages(view: &View, keys: &BTreeMap<EntityId, Key>) -> Result<Vec<Held>> {
    let mut successors: BTreeMap<Option<EntityId>, Vec<EntityId>> = BTreeMap::new();
    for (&id, key) in keys {
        let predecessor = key.public.follows.filter(|earlier| keys.contains_key(earlier));
        successors.entry(predecessor).or_default().push(id);
    }
    let mut traced = Vec::new();
    let mut pending = vec![Lineage::default()];
    while let Some(Lineage { predecessor, word: inherited, generation }) = pending.pop() {
        for id in successors.remove(&predecessor).unwrap_or_default() {
            let key = keys[&id].clone();
            let words = [own_word(view, &key), inherited.clone()];
            let word = words.into_iter().flatten().max_by_key(|word| word.serial);
            pending.push(Lineage {
                predecessor: Some(id),
                word: word.clone(),
                generation: generation + 1,
            });
            let record = Record::of(view, id)?;
            let exposure = record.exposure(view, &key);
            traced.push(Held { id, key, exposure, word, record, generation });
        }
    }
    Ok(traced)
}

impl Keyring {
    /// The keys of `agent`, best first. Of two keys, the better is the one that, in this order:
    ///
    /// 1. is known only to members;
    /// 2. was made in this household;
    /// 3. is under the root's later word;
    /// 4. has more keys before it;
    /// 5. was made earlier;
    /// 6. has the lower id.
    pub fn of(view: &View, agent: EntityId) -> Result<Self> {
        let mut keys = all_keys(view)?;
        keys.retain(|_, key| key.public.agent == agent);
        let mut ring = trace_lineages(view, &keys)?;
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

    /// The keys before the current one, latest first.
    pub fn former(&self) -> &[Held] {
        self.0.get(1..).unwrap_or_default()
    }

    /// The former keys, oldest first, each armoured with a revocation that is dated `now`.
    pub fn export_former(&self, openers: &[DeviceKey], now: Time) -> Result<String> {
        let mut armoured = String::new();
        for held in self.former().iter().rev() {
            let secret = match held.secret(openers) {
                Some(secret) => secret,
                // No member will ever seal a void key's secret to this device.
                None if held.is_void() => continue,
                None => return Err(Error::NotSealed),
            };
            let is_stolen = held.exposure == Exposure::Removed;
            armoured += &held.pgp()?.revoked(&secret, is_stolen, now)?.armoured()?;
        }
        Ok(armoured)
    }

    /// The keys that some member lacks, and whose secret `openers` open.
    fn to_share(&self, view: &View, openers: &[DeviceKey]) -> Vec<(&Held, Secret)> {
        let lacking = self.0.iter().filter(|Held { record, .. }| {
            record.takes_seals && !Seal::missing_readers(view, &record.seals).is_empty()
        });
        lacking.filter_map(|held| Some((held, held.secret(openers)?))).collect()
    }

    fn needs_rotation(&self) -> bool {
        matches!(self.current(), Err(Error::KeyExposed))
    }
}

/// Gives `agent` a new key, or its first.
///
/// The old key vouches for the new one if `openers` open its secret. So does the `root`, if it is given.
pub fn rotate(
    writer: &mut Writer,
    agent: EntityId,
    openers: &[DeviceKey],
    root: Option<&Root>,
) -> Result<()> {
    let ring = Keyring::of(writer, agent)?;
    let secret = Secret::generate(writer);
    let key = secret.signing().public();
    let old = ring.0.first();
    let name = writer.state::<Agent>(agent)?.map(|agent| agent.name).unwrap_or_default();
    let user = format!("{name} (meshnode household {})", writer.membership.household().short());
    let mut pgp = PgpKey::make(&secret, &user)?;
    if let Some(old) = old
        && let Ok(old_pgp) = old.pgp()
        && let Some(old_secret) = old.secret(openers)
    {
        pgp = pgp.certified_by(&old_pgp, &old_secret)?;
    }
    // The serial is the time, raised if need be so that it passes every earlier one.
    let last_serial = ring.0.iter().map(Held::serial).max().unwrap_or(0);
    let now = writer.now().0.max(0) as u64;
    let serial = now.max(last_serial.saturating_add(1));
    let public = PublicPart {
        agent,
        key,
        fingerprint: pgp.fingerprint(),
        pgp: pgp.to_bytes()?.into(),
        follows: old.map(|old| old.id),
        word: root.map(|root| RootWord::sign(root, agent, key, serial)),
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
        if ring.needs_rotation() || !ring.to_share(view, openers).is_empty() {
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
        if ring.needs_rotation() {
            rotate(writer, agent, openers, None)?;
        }
    }
    Ok(())
}
