//! How an entity's events become its state, and all states one root.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, BinaryHeap},
};

use crate::{Body, Digest, Domain, EntityId, EventId, Header, Salt, ShortDigest, cbor, erasure};

/// A pure function from a state (if any), a payload and its header to the new state. `None`
/// leaves the state as it was.
pub type Apply = fn(Option<&[u8]>, &[u8], &Header) -> Option<Vec<u8>>;

/// The rules that a build knows, by name. The part of a name before its first dot is its kind.
pub type Rules = BTreeMap<&'static str, Apply>;

/// An entity's encoded state.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct State {
    /// Set by the first rule that gave the entity a state. Rules of other kinds do nothing.
    pub kind: String,
    /// CBOR, in the kind's own shape.
    pub bytes: Vec<u8>,
}

impl State {
    fn hash(&self) -> Digest {
        Domain::STATE.hash(&[self.kind.as_bytes(), b"\0", &self.bytes])
    }
}

/// Whether all of an entity's valid events could be applied. The greatest that any event
/// causes is the entity's, so it does not depend on their order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    /// Every event was applied.
    #[default]
    Whole = 0,
    /// An event lacks its body. The entity is read-only.
    Incomplete = 1,
    /// An event has a rule that this build lacks. The entity is read-only.
    Unknown = 2,
    /// An event is an erase. The entity has no state.
    Erased = 3,
}

/// The fold of some of an entity's valid events.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Fold {
    /// The state that results from the events that could be applied.
    pub state: Option<State>,
    /// Whether every event could be applied.
    pub condition: Condition,
}

impl Fold {
    /// Applies the next valid event. A body that does not decode changes nothing.
    pub fn advance(&mut self, rules: &Rules, header: &Header, body: Option<&[u8]>) {
        match body.map(cbor::decode::<Body>) {
            Some(body) => {
                let payload = body.map(|body| body.payload).unwrap_or_default();
                self.apply(rules, header, Some(&payload));
            }
            None => self.apply(rules, header, None),
        }
    }

    /// Like [`Fold::advance`], given the payload.
    pub fn apply(&mut self, rules: &Rules, header: &Header, payload: Option<&[u8]>) {
        if header.rule == erasure::RULE || self.condition == Condition::Erased {
            *self = Self { state: None, condition: Condition::Erased };
            return;
        }
        let Some(apply) = rules.get(header.rule.as_str()) else {
            self.condition = self.condition.max(Condition::Unknown);
            return;
        };
        let Some(payload) = payload else {
            self.condition = self.condition.max(Condition::Incomplete);
            return;
        };
        let kind = header.rule.split_once('.').map_or(&*header.rule, |(kind, _)| kind);
        if self.state.as_ref().is_some_and(|state| state.kind != kind) {
            return;
        }
        let old_bytes = self.state.as_ref().map(|state| state.bytes.as_slice());
        if let Some(bytes) = apply(old_bytes, payload, header) {
            self.state = Some(State { kind: kind.to_owned(), bytes });
        }
    }

    /// The salted hash of the state, which a [`Body`] holds as its `before` or `after`.
    pub fn salted_hash(&self, salt: &Salt) -> Option<ShortDigest> {
        let state = self.state.as_ref()?;
        Some(Domain::SALTED_STATE.short_hash(&[&salt.0, &state.hash().0]))
    }

    /// The hash that the entity adds to the state root, if anything.
    pub fn root_entry(&self) -> Option<Digest> {
        match self.condition {
            Condition::Whole => self.state.as_ref().map(State::hash),
            marked => Some(Digest([marked as u8; 32])),
        }
    }
}

/// The state root of `(entity, entry)` pairs, which must come in ascending order.
pub fn state_root(entries: impl IntoIterator<Item = (EntityId, Digest)>) -> Digest {
    let mut hasher = Domain::STATE_ROOT.hasher();
    for (entity, entry) in entries {
        hasher.update(&entity.0).update(&entry.0);
    }
    Digest(hasher.finalize().into())
}

/// The indexes of one entity's `events` in fold order.
///
/// This is a topological sort. Of the events whose parents are all placed, the next is the one
/// with the least (claimed time, id). A parent that is not among `events` counts as placed.
pub fn order(events: &[(EventId, &Header)]) -> Vec<usize> {
    if events.len() == 1 {
        return vec![0];
    }
    let index: BTreeMap<_, _> = events.iter().enumerate().map(|(i, (id, _))| (id, i)).collect();
    let mut children = vec![Vec::new(); events.len()];
    let mut unplaced_parents = vec![0_usize; events.len()];
    for (child, (_, header)) in events.iter().enumerate() {
        for &parent in header.parents.iter().filter_map(|id| index.get(id)) {
            children[parent].push(child);
            unplaced_parents[child] += 1;
        }
    }
    // The heap pops its greatest item, so ranks are reversed.
    let rank = |i: usize| {
        let (id, header) = events[i];
        Reverse((header.time, id, i))
    };
    let mut ready: BinaryHeap<_> =
        (0..events.len()).filter(|&i| unplaced_parents[i] == 0).map(rank).collect();
    let mut placed = Vec::with_capacity(events.len());
    while let Some(Reverse((_, _, next))) = ready.pop() {
        placed.push(next);
        for &child in &children[next] {
            unplaced_parents[child] -= 1;
            if unplaced_parents[child] == 0 {
                ready.push(rank(child));
            }
        }
    }
    placed
}

/// Tracks an entity's heads: its valid events that no valid event descends from.
#[derive(Debug, Default)]
pub struct Heads {
    heads: BTreeSet<EventId>,
    /// The parents of void events, until a valid event has descended through them.
    behind_void: BTreeMap<EventId, Vec<EventId>>,
}

impl Heads {
    /// Takes the next event, in any order that puts parents first.
    pub fn place(&mut self, id: EventId, parents: &[EventId], void: bool) {
        if void {
            self.behind_void.insert(id, parents.to_vec());
            return;
        }
        // The parents are heads no longer, and nor is anything behind a void parent.
        let mut passed = parents.to_vec();
        while let Some(ancestor) = passed.pop() {
            self.heads.remove(&ancestor);
            passed.extend(self.behind_void.remove(&ancestor).unwrap_or_default());
        }
        self.heads.insert(id);
    }

    /// Whether the heads are exactly `ids`, which are in ascending order.
    pub fn are(&self, ids: &[EventId]) -> bool {
        self.heads.iter().eq(ids)
    }

    /// The heads, in ascending order.
    pub fn into_vec(self) -> Vec<EventId> {
        self.heads.into_iter().collect()
    }
}
