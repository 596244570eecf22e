//! Changing a home: signing new events, and appending any event to the log.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
};

use meshnode_proto::{
    Body, Certificate, Cover, Dice, Digest, EntityId, Event, EventError, EventId, Header,
    Membership, Place, RawEvent, Rule, Salt, SigningKey, Time, Tip, VERSION, cbor, erasure,
    fold::{Condition, Fold},
};

use crate::{
    Ambient, Entity, Error, Home, Position, Result, Row, View, log,
    refold::{self, CHECKPOINT_EVERY},
    signatures::{Signer, WORTH_A_THREAD},
};

/// One write transaction. It reads like a [`View`], its own changes included.
pub struct Writer<'a> {
    pub(crate) view: View<'a>,
    pub(crate) home: &'a Home,
    pub(crate) ambient: &'a mut Ambient,
    pub(crate) key: SigningKey,
    pub(crate) now: Time,
    /// The position of the last event in the log.
    pub(crate) last: Position,
    trigger: String,
    /// Entities that must be folded again.
    pub(crate) late: BTreeSet<Row>,
    /// Events that came for erased entities, and whose bodies are yet to be sealed.
    pub(crate) to_seal: BTreeMap<EntityId, Vec<RawEvent>>,
    /// Entities that got a missing body back.
    pub(crate) regained: BTreeSet<EntityId>,
    /// The branches that got new events, and must be saved.
    grown: BTreeSet<usize>,
    /// How many events this transaction has authored.
    signed: usize,
    /// Signs on another thread, once the transaction has authored many events.
    signer: Option<Signer>,
}

impl<'a> Deref for Writer<'a> {
    type Target = View<'a>;

    fn deref(&self) -> &View<'a> {
        &self.view
    }
}

impl<'a> Writer<'a> {
    pub(crate) fn new(
        view: View<'a>,
        home: &'a Home,
        ambient: &'a mut Ambient,
        key: SigningKey,
        trigger: &str,
    ) -> Self {
        let now = ambient.now();
        let last = view.event_count();
        Self {
            view,
            home,
            ambient,
            key,
            now,
            last,
            trigger: trigger.to_owned(),
            late: BTreeSet::new(),
            to_seal: BTreeMap::new(),
            regained: BTreeSet::new(),
            grown: BTreeSet::new(),
            signed: 0,
            signer: None,
        }
    }

    /// The time that this transaction's events claim.
    pub fn now(&self) -> Time {
        self.now
    }

    /// What this transaction's events record as their cause.
    pub fn trigger(&self) -> &str {
        &self.trigger
    }

    /// Changes the [trigger](Writer::trigger), for the events still to come.
    pub fn set_trigger(&mut self, trigger: String) {
        self.trigger = trigger;
    }

    /// An id for a new entity.
    pub fn new_id(&mut self) -> EntityId {
        EntityId::generate(self.now, &mut self.ambient.rng)
    }

    /// A random number, for a rule that must tell one write from another.
    pub fn random_stamp(&mut self) -> u32 {
        rand::Rng::next_u32(&mut self.ambient.rng)
    }

    /// Random bytes, fit for a secret.
    pub fn random_secret(&mut self) -> Digest {
        Digest::random(&mut self.ambient.rng)
    }

    /// Signs and applies a change to entity `id`.
    pub fn commit<R: Rule>(&mut self, id: EntityId, change: &R) -> Result<EventId> {
        self.sign(id, R::NAME, cbor::encode(change), self.trigger.clone(), None)
    }

    /// Like [`Writer::commit`], with a `commitment` in the header.
    pub fn commit_to<R: Rule>(
        &mut self,
        id: EntityId,
        change: &R,
        commitment: Digest,
    ) -> Result<EventId> {
        self.sign(id, R::NAME, cbor::encode(change), self.trigger.clone(), Some(commitment))
    }

    /// Commits an [example](Rule::example) of the rule called `rule`.
    pub fn commit_example(&mut self, id: EntityId, rule: &str, dice: &mut Dice) -> Result<EventId> {
        let definition =
            self.registry.rule(rule).ok_or(EventError::Invalid("its rule is unknown"))?;
        let state = self.entity(id)?.and_then(|entity| entity.fold.state);
        let payload = (definition.example)(state.as_ref().map(|state| &*state.bytes), dice);
        self.sign(id, rule, payload, self.trigger.clone(), None)
    }

    /// Erases entity `id` for good, on every device.
    pub fn erase(&mut self, id: EntityId) -> Result<EventId> {
        self.sign(id, erasure::RULE, cbor::encode(&()), self.trigger.clone(), None)
    }

    /// Writes a new event by this device: runs its rule, signs it, appends it to the log, and
    /// stores the new state. Every local change comes through here.
    pub(crate) fn sign(
        &mut self,
        id: EntityId,
        rule: &str,
        payload: Vec<u8>,
        trigger: String,
        commitment: Option<Digest>,
    ) -> Result<EventId> {
        if !self.membership.is_member(self.device) {
            return Err(Error::Removed);
        }
        let old = self.entity(id)?;
        let mut fold = old.as_ref().map(|old| old.fold.clone()).unwrap_or_default();
        let is_erase = rule == erasure::RULE;
        let is_writable = match fold.condition {
            Condition::Whole => true,
            Condition::Incomplete | Condition::Unknown => is_erase,
            Condition::Erased => false,
        };
        if !is_writable {
            return Err(Error::ReadOnly(id, fold.condition));
        }
        // If the chain has forked, its longest branch goes on.
        let end = self.chains.ends(self.device).max_by_key(|(place, _)| place.seq);
        let mut header = Header {
            version: VERSION,
            household: self.membership.household(),
            author: self.device,
            seq: end.map_or(1, |(place, _)| place.seq + 1),
            previous: end.map(|(_, id)| id),
            entity: id,
            parents: old.as_ref().map(|old| old.heads.clone()).unwrap_or_default(),
            rule: rule.to_owned(),
            time: self.now,
            // Set below. A rule cannot depend on it, since the body holds the rule's result.
            body: Digest([0; 32]),
            commitment: commitment.map(|digest| digest.0.to_vec().into()),
        };
        let salt = Salt::random(&mut self.ambient.rng);
        let before = fold.salted_hash(&salt);
        fold.apply(&self.registry.rules, &header, Some(&payload));
        let kind = rule.split_once('.').map_or(rule, |(kind, _)| kind);
        let has_kind = fold.state.as_ref().is_some_and(|state| state.kind == kind);
        if !is_erase && (fold.condition != Condition::Whole || !has_kind) {
            return Err(EventError::Invalid("its rule does not apply to that entity").into());
        }
        let after = fold.salted_hash(&salt);
        let body = cbor::encode(&Body { salt, payload: payload.into(), trigger, before, after });
        header.body = Body::hash(&body);
        let event = self.sign_now_or_later(Event::unsigned(header, body)?);
        let row = self.append(&event, end.map(|(place, _)| place), old.as_ref())?;
        if is_erase {
            // This comes first, so that nothing of this device's own erase is left to be sealed.
            self.destroy_bodies(row)?;
        }
        self.advance(&event, row, old, fold)?;
        Ok(event.id())
    }

    /// Signs `event`, which is the next to be appended. In a long transaction this is left to
    /// another thread, and the event's row gets its signature before the commit.
    fn sign_now_or_later(&mut self, event: Event) -> Event {
        self.signed += 1;
        if self.signed < WORTH_A_THREAD {
            return event.signed_by(&self.key);
        }
        let signer = self.signer.get_or_insert_with(|| Signer::new(self.key.clone()));
        signer.sign(self.last + 1, event.id());
        event
    }

    /// Adds `event` to the log, after the one at `previous`. Returns its entity's row.
    pub(crate) fn append(
        &mut self,
        event: &Event,
        previous: Option<Place>,
        entity: Option<&Entity>,
    ) -> Result<Row> {
        let Header { author, seq, .. } = *event.header();
        let place = self.view.chains.append(previous, Tip { author, seq, id: event.id() });
        let (prefix, header) = event.raw().header.split_at(log::PREFIX_BYTES);
        let starts_branch = place.branch == self.standing.0.len();
        if starts_branch {
            self.log.execute("INSERT INTO prefixes VALUES (?, ?)", (place.branch, prefix))?;
            let reach = if self.membership.is_member(author) { u64::MAX } else { 0 };
            self.view.standing.0.push(reach);
        }
        self.grown.insert(place.branch);
        self.last += 1;
        // A new entity's row is the position of its first event.
        let row = entity.map_or(self.last as Row, |entity| entity.row);
        let erased = entity.filter(|entity| entity.fold.condition == Condition::Erased);
        if let Some(erased) = erased {
            self.seal_late_body(erased, event)?;
        }
        let body = if erased.is_some() { None } else { event.body() };
        let key = event.id().index_key();
        let signature = event.raw().signature.0;
        let sql = "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let columns = (self.last, key, place.branch, seq, row, self.now.0, header, signature, body);
        self.log.prepare_cached(sql)?.execute(columns)?;
        Ok(row)
    }

    /// Stores `fold`, the result of the last appended `event`, which followed all heads.
    pub(crate) fn advance(
        &mut self,
        event: &Event,
        row: Row,
        old: Option<Entity>,
        fold: Fold,
    ) -> Result<()> {
        let run = old.as_ref().map_or(0, |old| old.run) + 1;
        let mut new = Entity { row, id: event.header().entity, fold, heads: vec![event.id()], run };
        if run >= CHECKPOINT_EVERY {
            refold::save_checkpoint(self.states, &mut new, self.last, event.id())?;
        }
        self.save(old, new)
    }

    /// Stores `new`. With no `old`, it has only the event that was last appended.
    pub(crate) fn save(&mut self, old: Option<Entity>, new: Entity) -> Result<()> {
        let is_erased = |entity: &Entity| entity.fold.condition == Condition::Erased;
        let row = new.row;
        let was_erased = old.as_ref().is_some_and(is_erased);
        let is_erased_now = is_erased(&new);
        match old {
            Some(old) => self.update(old.fold.state, new)?,
            None => self.insert(new, true)?,
        }
        match (was_erased, is_erased_now) {
            (false, true) => self.notice_erase(row),
            (true, false) => self.void_erase(row),
            _ => Ok(()),
        }
    }

    /// Stores certificates that are new and verified, and applies what follows from them.
    pub(crate) fn keep_certificates(&mut self, new: Vec<Certificate>) -> Result<()> {
        for certificate in &new {
            let sql = "INSERT INTO certificates (received, bytes) VALUES (?, ?)";
            self.log.prepare_cached(sql)?.execute((self.now.0, cbor::encode(certificate)))?;
        }
        let all = self.membership.certificates().cloned().chain(new);
        self.view.membership = Membership::new(self.membership.household(), all).into();
        self.settle()
    }

    /// Folds again each entity that got a late event, or whose events changed validity.
    pub(crate) fn settle(&mut self) -> Result<()> {
        let standing =
            self.membership.standing_events(&self.chains, |id| log::locate(self.log, id))?;
        self.refold_under(standing)
    }

    /// Makes `standing` the set of valid events, and folds again each entity that is affected or
    /// late.
    fn refold_under(&mut self, standing: Cover) -> Result<()> {
        let before = std::mem::replace(&mut self.view.standing, standing);
        for row in self.entities_between(&before)? {
            refold::drop_checkpoints(self.states, row, 0)?;
            self.late.insert(row);
        }
        while let Some(row) = self.late.pop_first() {
            let stale = self.entity_at(row)?;
            let fresh = refold::refold(&self.view, &stale)?;
            self.save(Some(stale), fresh)?;
        }
        Ok(())
    }

    /// The entities with an event that stands either in `other` or now, but not in both.
    fn entities_between(&self, other: &Cover) -> Result<BTreeSet<Row>> {
        let mut rows = BTreeSet::new();
        for (index, branch) in self.chains.branches.iter().enumerate() {
            let then = other.reach(index).min(branch.tip.seq);
            let now = self.standing.reach(index).min(branch.tip.seq);
            if then != now {
                let sql = "SELECT entity FROM events WHERE branch = ? AND seq > ? AND seq <= ?";
                let mut select = self.log.prepare_cached(sql)?;
                for row in
                    select.query_map((index, then.min(now), then.max(now)), |row| row.get(0))?
                {
                    rows.insert(row?);
                }
            }
        }
        Ok(rows)
    }

    /// Completes the events that were left to be signed under the present key.
    pub(crate) fn finish_signing(&mut self) -> Result<()> {
        match self.signer.take() {
            Some(signer) => signer.finish(self.log),
            None => Ok(()),
        }
    }

    /// Does all the work that was put off until just before the commit.
    pub(crate) fn finish(mut self) -> Result<()> {
        if !self.late.is_empty() {
            self.settle()?;
        }
        self.update_seals()?;
        // This comes after the write, which may have brought the removal that voids an erase.
        self.end_due_weeks()?;
        self.projections()?;
        self.finish_signing()?;
        for &index in &self.grown {
            // The branch is gone if the home has moved to another household meanwhile.
            if let Some(branch) = self.chains.branches.get(index) {
                log::save_branch(self.log, index, branch)?;
            }
        }
        Ok(())
    }
}
