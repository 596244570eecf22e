//! The events of a memory, and how they merge.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::{AnyRule, Dice, EntityId, Header, Rule, ShortDigest, Time};
use serde::{Deserialize, Serialize};

use super::{Field, Kind, Memory, ONE, Shape, Value, Values, Written, state::MAX_RIVALS};

impl meshnode_proto::Kind for Memory {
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
}

/// Random fields of a `kind` for a rule's example, with values that devices often agree on.
fn example_values(kind: Kind, dice: &mut Dice) -> Values {
    let mut values = Values::new();
    for &field in Field::ALL {
        if !field.is_common() && !kind.fields().contains(&field) {
            continue;
        }
        let one_in = if field == Field::Text { 2 } else { 6 };
        if dice.roll(one_in) > 0 {
            continue;
        }
        let value = match field.shape() {
            Shape::Text(_) => Value::Text(format!("{} {}", dice.word(), dice.word())),
            Shape::Choice(words) => words[dice.roll(words.len() as u32) as usize].into(),
            Shape::Flag => Value::SET,
            shape if shape.is_list() => field.list([dice.word(), dice.word()]),
            _ => Value::Number(dice.roll(3).into()),
        };
        values.insert(field, value);
    }
    values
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
        let mut fields = example_values(kind, dice);
        fields.insert(Field::Text, Value::Text(dice.word()));
        Self(Memory::new(EntityId::PLACEHOLDER, kind, Time(dice.roll(9).into()), fields))
    }
}

/// Makes a [named](Kind::is_named) memory. When two devices make one while apart, the second is
/// a concurrent change to the first.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Declare(pub Memory);

impl Declare {
    /// The change that this makes to a memory of `kind` that exists already.
    pub fn as_edit(&self, kind: Kind) -> Change {
        let mut change = Change::default();
        // Only a narrative takes the new text. For other kinds, the text is the name that both share.
        for (&field, value) in &self.0.fields {
            if field.shape().is_set() {
                change.add.insert(field, value.clone());
            } else if field != Field::Text || kind == Kind::Narrative {
                // Its author saw no value, so any that is there becomes a rival.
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
    /// New values for fields that are no sets. `None` clears a field.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub set: BTreeMap<Field, Option<Value>>,
    /// The [fingerprints](Written::fingerprint) of the writes that its author saw.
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
fn add_to_set(memory: &mut Memory, field: Field, items: &[String]) {
    let mut set: BTreeSet<_> = memory.items(field).iter().collect();
    for item in items {
        if set.len() < field.shape().max_merged_items() {
            set.insert(item);
        }
    }
    let set = set.into_iter().cloned().collect();
    memory.put(field, Some(Value::List(set)));
}

/// Takes `items`, which are sorted, out of a set.
fn remove_from_set(memory: &mut Memory, field: Field, items: &[String]) {
    let kept = memory.items(field).iter().filter(|item| items.binary_search(item).is_err());
    memory.put(field, Some(Value::List(kept.cloned().collect())));
}

/// Writes a field that is no set. The value that it had becomes a rival. Then the field's rivals
/// go if they have the new value, or are among the writes that the author saw and `replaces`.
fn overwrite(memory: &mut Memory, write: Written, replaces: &BTreeSet<ShortDigest>) {
    let Written(field, value, stamp) = write;
    if !field.is_tally() {
        let present = memory.present(field);
        memory.rivals.push(present);
    }
    memory.rivals.retain(|rival| {
        let is_settled = rival.field() == field
            && (rival.value() == value.as_ref() || replaces.contains(&rival.fingerprint()));
        !is_settled
    });
    memory.put(field, value);
    memory.stamps.insert(field, stamp);
}

impl Rule for Change {
    type State = Memory;
    const NAME: &'static str = "memory.edit";

    fn apply(self, state: Option<Memory>, header: &Header) -> Option<Memory> {
        let mut memory = state?;
        if self.revises {
            memory.clear_assessments();
            increment(&mut memory, Field::Revisions);
        }

        for (field, value) in self.set {
            // A set changes only by `add` and `remove`.
            if field.shape().is_set() {
                continue;
            }
            let is_valid = match &value {
                Some(value) => field.check(value).is_ok(),
                None => field != Field::Text,
            };
            if !is_valid {
                return None;
            }
            overwrite(&mut memory, Written(field, value, self.stamp), &self.replaces);
            if field == Field::Confidence {
                memory.put(Field::Assessed, Some(header.time.into()));
            }
        }
        // The oldest rivals make room. The history still has them.
        let excess = memory.rivals.len().saturating_sub(MAX_RIVALS);
        memory.rivals.drain(..excess);

        for (field, items) in self.add.iter().chain(&self.remove) {
            if !field.shape().is_set() || field.check(items).is_err() {
                return None;
            }
        }
        for (field, removed) in self.remove {
            remove_from_set(&mut memory, field, removed.texts());
        }
        for (field, added) in self.add {
            add_to_set(&mut memory, field, added.texts());
        }
        Some(memory)
    }

    fn example(state: Option<&Memory>, dice: &mut Dice) -> Self {
        let stamp = dice.roll(u32::MAX);
        let revises = dice.roll(8) == 0;
        let mut change = Self { stamp, revises, ..Self::default() };
        let kind = state.map(|memory| memory.kind).unwrap_or_default();
        for (field, value) in example_values(kind, dice) {
            if field.shape().is_set() {
                let items = if dice.flip() { &mut change.add } else { &mut change.remove };
                items.insert(field, value);
                continue;
            }
            let is_cleared = dice.roll(8) == 0;
            change.set.insert(field, if is_cleared { None } else { Some(value) });
            let Some(memory) = state else { continue };
            // The author has seen most of the writes that are there, but not all.
            for write in memory.rivals.iter().chain([&memory.present(field)]) {
                if dice.roll(4) > 0 {
                    change.replaces.insert(write.fingerprint());
                }
            }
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
        let kind = state.map(|memory| memory.kind).unwrap_or_default();
        let values = example_values(kind, dice);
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

    fn apply(self, state: Option<Memory>, _: &Header) -> Option<Memory> {
        let mut memory = state?;
        memory.put(Field::Forgotten, Some(Value::SET));
        Some(memory)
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

    fn apply(self, state: Option<Memory>, _: &Header) -> Option<Memory> {
        let mut memory = state?;
        memory.put(Field::Forgotten, None);
        Some(memory)
    }

    fn example(_: Option<&Memory>, _: &mut Dice) -> Self {
        Self {}
    }
}

/// Adds one to a count, and returns the sum.
fn increment(memory: &mut Memory, field: Field) -> i64 {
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
        increment(&mut memory, Field::Opens);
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
        increment(&mut memory, Field::Uses);
        if self.succeeded {
            increment(&mut memory, Field::Successes);
        }
        memory.put(Field::Used, Some(header.time.into()));
        Some(memory)
    }

    fn example(_: Option<&Memory>, dice: &mut Dice) -> Self {
        Self { succeeded: dice.flip() }
    }
}

/// What was found when a memory was checked against the facts.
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
        let mut memory = state?;
        Field::Evidence.check(&self.evidence).ok()?;
        if memory.number(Field::Revisions).unwrap_or(0) != self.revisions {
            return None;
        }
        let confidence = memory.millionths(Field::Confidence);
        let (step, links) = match self.verdict {
            Verdict::Verified => {
                increment(&mut memory, Field::Verifications);
                (ONE / 10, Field::Evidence)
            }
            // The n-th reinforcement adds (0.99 − confidence) × 0.05 / (1 + 0.1n).
            Verdict::Reinforced => {
                let n = increment(&mut memory, Field::Reinforcements);
                let headroom = (ONE * 99 / 100 - confidence).max(0);
                (headroom / (20 + 2 * n), Field::Evidence)
            }
            Verdict::Contradicted => {
                increment(&mut memory, Field::Contradictions);
                (-ONE / 10, Field::ContradictedBy)
            }
        };
        memory.put(Field::Confidence, Some(Value::Number((confidence + step).clamp(0, ONE))));
        if self.verdict != Verdict::Contradicted {
            memory.put(Field::Assessed, Some(header.time.into()));
        }
        add_to_set(&mut memory, links, self.evidence.texts());
        Some(memory)
    }

    fn example(state: Option<&Memory>, dice: &mut Dice) -> Self {
        let revisions = state.and_then(|memory| memory.number(Field::Revisions)).unwrap_or(0);
        let verdicts = [Verdict::Verified, Verdict::Reinforced, Verdict::Contradicted];
        let verdict = verdicts[dice.roll(3) as usize];
        Self { verdict, revisions, evidence: Field::Evidence.list([dice.word()]), reason: None }
    }
}
