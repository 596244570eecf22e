//! Running events' rules again, to compare with the state hashes that their authors signed.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::{
    Body, EventId,
    cbor::{self, DecodeError},
    erasure,
    fold::{Condition, Fold, Heads},
};

use crate::{
    Logged, Result, View,
    refold::{self, Loaded},
};

/// What running an event's rule again shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StateCheck {
    /// Both state hashes are what its author signed.
    Matches,
    /// The rule cannot be run as its author ran it, for this reason.
    NotCheckable(&'static str),
    /// Something is wrong. The event is kept all the same.
    Mismatch(&'static str),
}

/// The fold of an event and its ancestors, which is what its author saw.
#[derive(Clone, Default)]
struct Seen {
    fold: Fold,
    has_void: bool,
    /// Some of these events may have been void then, though they are not now.
    disputed: bool,
}

impl Seen {
    /// Adds `event`, and returns its body if that is held.
    fn advance(
        &mut self,
        view: &View,
        event: &Loaded,
    ) -> Result<Option<Result<Body, DecodeError>>> {
        self.has_void |= event.void;
        self.disputed |= view.membership.was_ever_disputed(event.header.author);
        let body = event.body(view)?.map(|bytes| cbor::decode::<Body>(&bytes));
        if !event.void {
            let payload = match &body {
                Some(Ok(body)) => Some(body.payload.as_slice()),
                // As in `Fold::advance`, a malformed body counts as an empty payload.
                Some(Err(_)) => Some([].as_slice()),
                None => None,
            };
            self.fold.apply(&view.registry.rules, &event.header, payload);
        }
        Ok(body)
    }
}

impl View<'_> {
    /// Runs the rule of `logged` on the fold of its ancestors.
    pub fn check_state(&self, logged: &Logged) -> Result<StateCheck> {
        let events = refold::load(self, logged.entity, 0)?;
        let event = events.iter().find(|e| e.position == logged.position);
        let event = event.expect("an event is among its entity's");
        self.check(event, &mut self.ancestors_of(event, &events)?)
    }

    /// Checks each of one entity's `events`, and returns their fold and heads. `report` also gets
    /// the fold of all that is placed up to that event.
    pub(crate) fn check_states(
        &self,
        events: &[Loaded],
        mut report: impl FnMut(&Loaded, StateCheck, &Fold),
    ) -> Result<(Fold, Vec<EventId>)> {
        // An event with one parent starts from the fold that its parent gave. So count each event's
        // children of that sort, and keep its fold only until the last of them has used it.
        let mut children: BTreeMap<EventId, usize> = BTreeMap::new();
        for event in events {
            if let [parent] = event.header.parents[..] {
                *children.entry(parent).or_default() += 1;
            }
        }
        let mut kept: BTreeMap<EventId, (Seen, usize)> = BTreeMap::new();
        let mut all = Seen::default();
        let mut heads = Heads::default();
        for event in refold::in_order(events) {
            let parents = &event.header.parents[..];
            let follows_all = heads.are(parents) && !all.has_void;
            let mut seen = match parents {
                [parent] if let Some((seen, left)) = kept.remove(parent) => {
                    if left > 1 {
                        kept.insert(*parent, (seen.clone(), left - 1));
                    }
                    seen
                }
                _ if follows_all => all.clone(),
                _ => self.ancestors_of(event, events)?,
            };
            let check = self.check(event, &mut seen)?;
            if let Some(&count) = children.get(&event.id) {
                kept.insert(event.id, (seen.clone(), count));
            }
            if follows_all {
                all = seen;
            } else {
                all.advance(self, event)?;
            }
            report(event, check, &all.fold);
            heads.place(event.id, parents, event.void);
        }
        Ok((all.fold, heads.into_vec()))
    }

    /// Folds the ancestors of `event`, which are among `events`.
    fn ancestors_of(&self, event: &Loaded, events: &[Loaded]) -> Result<Seen> {
        let mut ancestors: BTreeSet<_> = event.header.parents.iter().collect();
        for other in events.iter().rev() {
            if ancestors.contains(&other.id) {
                ancestors.extend(&other.header.parents);
            }
        }
        let mut seen = Seen::default();
        for ancestor in refold::in_order(events).filter(|e| ancestors.contains(&e.id)) {
            seen.advance(self, ancestor)?;
        }
        Ok(seen)
    }

    /// Checks `event` against the fold of its ancestors, and adds it to that fold.
    fn check(&self, event: &Loaded, seen: &mut Seen) -> Result<StateCheck> {
        use StateCheck::{Matches, Mismatch, NotCheckable};
        let before = seen.fold.clone();
        let was_disputed = seen.disputed;
        let body = seen.advance(self, event)?;
        let condition = seen.fold.condition;
        if event.void {
            return Ok(NotCheckable("it is void"));
        }
        if seen.has_void {
            return Ok(NotCheckable("an earlier event of its entity is void"));
        }
        if event.header.rule == erasure::RULE {
            return Ok(NotCheckable("an erase has no state"));
        }
        if condition == Condition::Unknown {
            return Ok(NotCheckable("it needs a rule that this version lacks"));
        }
        let Some(body) = body.filter(|_| condition == Condition::Whole) else {
            return Ok(NotCheckable("content that it needs is erased or has not arrived"));
        };
        let Ok(body) = body else { return Ok(Mismatch("its content is malformed")) };

        let before_matches = before.salted_hash(&body.salt) == body.before;
        let after_matches = seen.fold.salted_hash(&body.salt) == body.after;
        Ok(if before_matches && after_matches {
            Matches
        } else if was_disputed {
            NotCheckable("an earlier event of its entity may have been void then")
        } else if !before_matches {
            Mismatch("the state before it is not the one that its author signed")
        } else {
            Mismatch("its rule does not give the state that its author signed")
        })
    }
}
