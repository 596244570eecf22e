//! The events of a note, and how they merge.

use std::collections::BTreeSet;

use meshnode_proto::{EntityId, Header, ShortDigest, Time};
use meshnode_store::{Dice, Rule};
use serde::{Deserialize, Serialize};

use super::state::{MAX_MERGED_TAGS, MAX_RIVALS, Note, Value, check_tags};

/// Makes a note. When two devices import one record, the second does nothing.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Create(pub Note);

impl Rule for Create {
    type State = Note;
    const NAME: &'static str = "note.create";

    fn apply(self, state: Option<Note>, _: &Header) -> Option<Note> {
        (state.is_none() && self.0.check().is_ok()).then_some(self.0)
    }

    fn example(_: Option<&Note>, dice: &mut Dice) -> Self {
        Self(Note::new(EntityId([0; 16]), dice.word(), Time(dice.roll(9).into())))
    }
}

/// Changes fields. It names the writes that its author saw and meant to replace, so any other
/// value that it finds in their place was written concurrently, and is kept as a rival.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Change {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub set: Vec<Value>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub replaces: BTreeSet<ShortDigest>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tag: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub untag: BTreeSet<String>,
    /// Random, to tell this write from any other of the same value.
    pub stamp: u32,
}

impl Rule for Change {
    type State = Note;
    const NAME: &'static str = "note.edit";

    fn apply(self, state: Option<Note>, _: &Header) -> Option<Note> {
        let mut note = state?;
        check_tags(&self.tag, MAX_MERGED_TAGS).ok()?;
        for value in self.set {
            value.check().ok()?;
            note.rivals.push(note.present(&value));
            note.rivals
                .retain(|rival| rival.0 != value && !self.replaces.contains(&rival.fingerprint()));
            match value {
                Value::Text(text) => (note.text, note.stamps[0]) = (text, self.stamp),
                Value::Importance(importance) => {
                    (note.importance, note.stamps[1]) = (importance, self.stamp)
                }
            }
        }
        note.rivals.drain(..note.rivals.len().saturating_sub(MAX_RIVALS));
        note.tags.retain(|tag| !self.untag.contains(tag));
        let room = MAX_MERGED_TAGS - note.tags.len();
        note.tags.extend(self.tag.into_iter().take(room));
        Some(note)
    }

    fn example(state: Option<&Note>, dice: &mut Dice) -> Self {
        let importance = (f64::from(dice.roll(3)) / 2.0).try_into().unwrap_or_default();
        let values = [
            Value::Text(format!("{} {}", dice.word(), dice.word())),
            Value::Importance(importance),
        ];
        let set: Vec<_> = values.into_iter().filter(|_| dice.flip()).collect();
        let seen = state.iter().flat_map(|note| {
            set.iter().map(|value| note.present(value)).chain(note.rivals.clone())
        });
        let replaces = seen.filter(|_| dice.roll(4) > 0).map(|write| write.fingerprint()).collect();
        Self {
            set,
            replaces,
            tag: [dice.word()].into(),
            untag: [dice.word()].into(),
            stamp: dice.roll(u32::MAX),
        }
    }
}

/// Hides a note.
#[derive(Serialize, Deserialize)]
pub(super) struct Forget {}

impl Rule for Forget {
    type State = Note;
    const NAME: &'static str = "note.forget";

    fn apply(self, state: Option<Note>, _: &Header) -> Option<Note> {
        Some(Note { forgotten: true, ..state? })
    }

    fn example(_: Option<&Note>, _: &mut Dice) -> Self {
        Self {}
    }
}

/// Undoes [`Forget`].
#[derive(Serialize, Deserialize)]
pub(super) struct Recover {}

impl Rule for Recover {
    type State = Note;
    const NAME: &'static str = "note.recover";

    fn apply(self, state: Option<Note>, _: &Header) -> Option<Note> {
        Some(Note { forgotten: false, ..state? })
    }

    fn example(_: Option<&Note>, _: &mut Dice) -> Self {
        Self {}
    }
}
