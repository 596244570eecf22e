//! The events of a memory, and how they merge.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::{EntityId, Header, ShortDigest, Time};
use meshnode_store::{AnyRule, Dice, Result, Rule, Tables};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::{Field, Kind, Memory, ONE, Shape, Value, Values, Written, state::MAX_RIVALS};
use crate::index;

impl meshnode_store::Kind for Memory {
    const NAME: &'static str = "memory";

    fn rules() -> Vec<AnyRule> {
        vec![
            AnyRule::of::<Create>(),
            AnyRule::of::<Declare>(),
            AnyRule::of::<Change>(),
            AnyRule::of::<Forget>(),
            AnyRule::of::<Recover>(),
            AnyRule::of::<Open>(),
            AnyRule::of::<Use>(),
            AnyRule::of::<Assess>(),
            AnyRule::of::<Restate>(),
            AnyRule::of::<Contest>(),
        ]
    }

    fn tables() -> Tables {
        index::tables()
    }

    fn project(
        db: &Connection,
        changes: impl Iterator<Item = Result<meshnode_store::Change<Self>>>,
    ) -> Result<()> {
        index::project(db, changes)
    }
}

/// Some of the fields that a `kind` has, with values that devices often agree on.
fn some_values(kind: Kind, dice: &mut Dice) -> Values {
    let fields =
        Field::ALL.iter().filter(|field| field.is_common() || kind.fields().contains(field));
    let value = |&field: &Field| {
        let value = match field.shape() {
            _ if dice.roll(if field == Field::Text { 2 } else { 6 }) > 0 => return None,
            Shape::Text(_) => Value::Text(format!("{} {}", dice.word(), dice.word())),
            Shape::Choice(words) => words[dice.roll(words.len() as u32) as usize].into(),
            Shape::Flag => Value::SET,
            shape if shape.is_list() => field.list([dice.word(), dice.word()]),
            _ => Value::Number(dice.roll(3).into()),
        };
        Some((field, value))
    };
    fields.filter_map(value).collect()
}

/// Makes a memory. When two devices import one record, the second does nothing.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Create(pub Memory);

impl Rule for Create {
    type State = Memory;
    const NAME: &'static str = "memory.create";

    fn apply(self, state: Option<Memory>, _: &Header) -> Option<Memory> {
        // This rule was released before memories had `restated`, and must go on refusing it.
        let is_sound = self.0.check().is_ok() && self.0.restated.is_empty();
        (state.is_none() && is_sound).then_some(self.0)
    }

    fn example(_: Option<&Memory>, dice: &mut Dice) -> Self {
        let kind = Kind::ALL[dice.roll(Kind::ALL.len() as u32) as usize];
        let mut fields = some_values(kind, dice);
        fields.insert(Field::Text, Value::Text(dice.word()));
        Self(Memory::new(EntityId([0; 16]), kind, Time(dice.roll(9).into()), fields))
    }
}

/// Makes a [named](Kind::is_named) memory. When two devices make one while apart, the second is
/// a concurrent change to the first.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Declare(pub Memory);

impl Declare {
    /// What it changes about a memory of `kind` that is there already.
    pub fn as_edit(&self, kind: Kind) -> Change {
        let mut change = Change::default();
        for (&field, value) in &self.0.fields {
            if field.shape().is_set() {
                change.add.insert(field, value.clone());
            } else if field != Field::Text || kind == Kind::Narrative {
                change.replaces.insert(Written(field, None, 0).fingerprint());
                change.set.insert(field, Some(value.clone()));
            }
        }
        change
    }
}

impl Rule for Declare {
    type State = Memory;
    const NAME: &'static str = "memory.declare";

    fn apply(self, state: Option<Memory>, header: &Header) -> Option<Memory> {
        let Some(memory) = state else { return Create(self.0).apply(None, header) };
        if !self.0.restated.is_empty() {
            return None;
        }
        self.as_edit(memory.kind).apply(Some(memory), header)
    }

    fn example(state: Option<&Memory>, dice: &mut Dice) -> Self {
        Self(Create::example(state, dice).0)
    }
}

/// Changes fields. It names the writes that its author saw and meant to replace, so any other
/// value that it finds in their place was written concurrently, and is kept as a rival.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Change {
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub set: BTreeMap<Field, Option<Value>>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub replaces: BTreeSet<ShortDigest>,
    /// Items to put into sets.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub add: Values,
    /// Items to take out of sets.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub remove: Values,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Whether the new text is another statement, for which the verdicts so far do not hold.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub revises: bool,
    /// Random, to tell this write from any other of the same value.
    pub stamp: u32,
}

impl Change {
    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.add.is_empty() && self.remove.is_empty()
    }
}

/// Puts `items` into a set, as far as there is room.
fn extend(memory: &mut Memory, field: Field, items: &[String]) {
    let mut set = BTreeSet::from_iter(memory.items(field));
    for item in items {
        if set.len() < field.shape().max_items().1 {
            set.insert(item);
        }
    }
    let set = set.into_iter().cloned().collect();
    memory.put(field, Some(Value::List(set)));
}

impl Rule for Change {
    type State = Memory;
    const NAME: &'static str = "memory.edit";

    fn apply(self, state: Option<Memory>, header: &Header) -> Option<Memory> {
        let mut memory = state?;
        if self.revises {
            memory.start_anew();
            count(&mut memory, Field::Revisions);
        }
        for (field, value) in self.set.into_iter().filter(|(field, _)| !field.shape().is_set()) {
            match &value {
                Some(value) => field.check(value).ok()?,
                None => (field != Field::Text).then_some(())?,
            }
            let present = Some(memory.present(field)).filter(|_| !field.is_tally());
            memory.rivals.extend(present);
            memory.rivals.retain(|rival| {
                rival.0 != field
                    || rival.1 != value && !self.replaces.contains(&rival.fingerprint())
            });
            memory.put(field, value);
            memory.stamps.insert(field, self.stamp);
            if field == Field::Confidence {
                memory.put(Field::Assessed, Some(header.time.into()));
            }
        }
        memory.rivals.drain(..memory.rivals.len().saturating_sub(MAX_RIVALS));
        for (field, items) in self.add.iter().chain(&self.remove) {
            field.check(items).ok().filter(|()| field.shape().is_set())?;
        }
        for (field, removed) in self.remove {
            let kept = memory
                .items(field)
                .iter()
                .filter(|item| removed.texts().binary_search(item).is_err());
            memory.put(field, Some(Value::List(kept.cloned().collect())));
        }
        self.add.iter().for_each(|(&field, added)| extend(&mut memory, field, added.texts()));
        Some(memory)
    }

    fn example(state: Option<&Memory>, dice: &mut Dice) -> Self {
        let (stamp, revises) = (dice.roll(u32::MAX), dice.roll(8) == 0);
        let mut change = Self { stamp, revises, ..Self::default() };
        for (field, value) in some_values(state.map(|memory| memory.kind).unwrap_or_default(), dice)
        {
            if field.shape().is_set() {
                if dice.flip() { &mut change.add } else { &mut change.remove }.insert(field, value);
                continue;
            }
            change.set.insert(field, Some(value).filter(|_| dice.roll(8) > 0));
            let seen =
                state.iter().flat_map(|m| m.rivals.iter().cloned().chain([m.present(field)]));
            change
                .replaces
                .extend(seen.filter(|_| dice.roll(4) > 0).map(|write| write.fingerprint()));
        }
        change
    }
}

/// Records that a memory was said again.
#[derive(Serialize, Deserialize)]
pub(crate) struct Restate {
    pub time: Time,
}

impl Restate {
    /// The most times that a state keeps, besides its first.
    const MAX_TIMES: usize = 64;
}

impl Rule for Restate {
    type State = Memory;
    const NAME: &'static str = "memory.restate";

    fn apply(self, state: Option<Memory>, _: &Header) -> Option<Memory> {
        let mut memory = state.filter(|memory| memory.time != self.time)?;
        memory.restated.insert(self.time);
        if memory.restated.len() > Self::MAX_TIMES {
            memory.restated.pop_first();
        }
        Some(memory)
    }

    fn example(_: Option<&Memory>, dice: &mut Dice) -> Self {
        Self { time: Time(dice.roll(99).into()) }
    }
}

/// Puts unsettled rivals that a state had no room for back into it, now that others are settled.
#[derive(Serialize, Deserialize)]
pub(crate) struct Contest {
    pub rivals: Vec<Written>,
}

impl Rule for Contest {
    type State = Memory;
    const NAME: &'static str = "memory.contest";

    fn apply(self, state: Option<Memory>, _: &Header) -> Option<Memory> {
        let mut memory = state?;
        for rival in self.rivals {
            let Written(field, value, _) = &rival;
            let is_news =
                memory.fields.get(field) != value.as_ref() && !memory.rivals.contains(&rival);
            if is_news && !field.shape().is_set() && memory.rivals.len() < MAX_RIVALS {
                memory.rivals.push(rival);
            }
        }
        memory.check().is_ok().then_some(memory)
    }

    fn example(state: Option<&Memory>, dice: &mut Dice) -> Self {
        let values = some_values(state.map(|memory| memory.kind).unwrap_or_default(), dice);
        let rivals = values.into_iter().map(|(field, value)| Written(field, Some(value), 0));
        Self { rivals: rivals.collect() }
    }
}

/// Hides a memory.
#[derive(Serialize, Deserialize)]
pub(crate) struct Forget {}

impl Rule for Forget {
    type State = Memory;
    const NAME: &'static str = "memory.forget";

    fn apply(self, mut state: Option<Memory>, _: &Header) -> Option<Memory> {
        state.as_mut()?.put(Field::Forgotten, Some(Value::SET));
        state
    }

    fn example(_: Option<&Memory>, _: &mut Dice) -> Self {
        Self {}
    }
}

/// Undoes [`Forget`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Recover {}

impl Rule for Recover {
    type State = Memory;
    const NAME: &'static str = "memory.recover";

    fn apply(self, mut state: Option<Memory>, _: &Header) -> Option<Memory> {
        state.as_mut()?.put(Field::Forgotten, None);
        state
    }

    fn example(_: Option<&Memory>, _: &mut Dice) -> Self {
        Self {}
    }
}

/// Adds one to a count, and returns the sum.
fn count(memory: &mut Memory, field: Field) -> i64 {
    let sum = (memory.number(field).unwrap_or(0) + 1).min(u32::MAX.into());
    memory.put(field, Some(Value::Number(sum)));
    sum
}

/// Counts a reading of a memory.
#[derive(Serialize, Deserialize)]
pub(crate) struct Open {}

impl Rule for Open {
    type State = Memory;
    const NAME: &'static str = "memory.open";

    fn apply(self, state: Option<Memory>, header: &Header) -> Option<Memory> {
        let mut memory = state?;
        count(&mut memory, Field::Opens);
        memory.put(Field::Opened, Some(header.time.into()));
        Some(memory)
    }

    fn example(_: Option<&Memory>, _: &mut Dice) -> Self {
        Self {}
    }
}

/// Counts a use of a playbook, or a dealing with someone.
#[derive(Serialize, Deserialize)]
pub(crate) struct Use {
    pub succeeded: bool,
}

impl Rule for Use {
    type State = Memory;
    const NAME: &'static str = "memory.use";

    fn apply(self, state: Option<Memory>, header: &Header) -> Option<Memory> {
        let mut memory = state?;
        count(&mut memory, Field::Uses);
        self.succeeded.then(|| count(&mut memory, Field::Successes));
        memory.put(Field::Used, Some(header.time.into()));
        Some(memory)
    }

    fn example(_: Option<&Memory>, dice: &mut Dice) -> Self {
        Self { succeeded: dice.flip() }
    }
}

/// What was found when a memory met the world.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It was checked, and holds. This adds 0.1 to its confidence.
    Verified,
    /// It was borne out once more. Each time adds less.
    Reinforced,
    /// Something speaks against it. This takes off 0.1.
    Contradicted,
}

/// Moves a memory's confidence by a step, so that every device's verdicts count.
#[derive(Serialize, Deserialize)]
pub(crate) struct Assess {
    pub verdict: Verdict,
    /// How often the memory had been revised. A verdict on a text that is gone does not count.
    pub revisions: i64,
    pub evidence: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Rule for Assess {
    type State = Memory;
    const NAME: &'static str = "memory.assess";

    fn apply(self, state: Option<Memory>, header: &Header) -> Option<Memory> {
        let (mut memory, ()) = (state?, Field::Evidence.check(&self.evidence).ok()?);
        if memory.number(Field::Revisions).unwrap_or(0) != self.revisions {
            return None;
        }
        let confidence = memory.millionths(Field::Confidence);
        let (step, links) = match self.verdict {
            Verdict::Verified => {
                count(&mut memory, Field::Verifications);
                (ONE / 10, Field::Evidence)
            }
            // The n-th adds (0.99 − c) × 0.05 / (1 + 0.1n).
            Verdict::Reinforced => {
                let n = count(&mut memory, Field::Reinforcements);
                ((ONE * 99 / 100 - confidence).max(0) / (20 + 2 * n), Field::Evidence)
            }
            Verdict::Contradicted => {
                count(&mut memory, Field::Contradictions);
                (-ONE / 10, Field::ContradictedBy)
            }
        };
        memory.put(Field::Confidence, Some(Value::Number((confidence + step).clamp(0, ONE))));
        if self.verdict != Verdict::Contradicted {
            memory.put(Field::Assessed, Some(header.time.into()));
        }
        extend(&mut memory, links, self.evidence.texts());
        Some(memory)
    }

    fn example(state: Option<&Memory>, dice: &mut Dice) -> Self {
        let revisions = state.and_then(|memory| memory.number(Field::Revisions)).unwrap_or(0);
        let verdict =
            [Verdict::Verified, Verdict::Reinforced, Verdict::Contradicted][dice.roll(3) as usize];
        Self { verdict, revisions, evidence: Field::Evidence.list([dice.word()]), reason: None }
    }
}
