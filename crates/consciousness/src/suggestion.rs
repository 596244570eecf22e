//! A memory that a model has proposed. It is no memory until someone accepts it.

use meshnode_memory::{
    Entry, Field, Kind as MemoryKind, Reader,
    local_only::{Origin, Update},
};
use meshnode_proto::{AnyRule, Dice, EntityId, Header, Kind, Rule, cbor};
use meshnode_store::{Change, Projected, Result};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

/// The largest size of an encoded suggestion.
const MAX_BYTES: usize = 16 << 10;

/// A suggestion's state, and the payload that makes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suggestion {
    /// The stack of its sources, which it would go to.
    pub stack: EntityId,
    /// The privacy context that it was made in.
    pub context: Option<String>,
    /// An episode, a belief or a value.
    pub kind: MemoryKind,
    /// The text of the proposed memory.
    pub text: String,
    /// How sure the model is, in hundredths.
    pub confidence: u8,
    /// The memories that it rests on.
    pub sources: Vec<EntityId>,
    /// The model's name.
    pub model: String,
    /// Whether anything in its prompt was local-only.
    pub is_local_only: bool,
    /// What became of it.
    pub outcome: Option<Outcome>,
}

/// What became of a suggestion, and the payload that says so.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It was turned down.
    Dismissed,
    /// It is now this memory.
    Accepted(EntityId),
}

impl Kind for Suggestion {
    const NAME: &'static str = "suggestion";
    const LISTED: bool = true;

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Self>(), AnyRule::of::<Outcome>()]
    }
}

impl Projected for Suggestion {
    fn project(db: &Connection, changes: impl Iterator<Item = Result<Change<Self>>>) -> Result<()> {
        let origin = |state: &Self| Origin::new(state.is_local_only, state.sources.iter().copied());
        let mut lineage = Update::new(db);
        for change in changes {
            lineage.follow(&change?, origin)?;
        }
        lineage.finish()
    }
}

impl Rule for Suggestion {
    type State = Self;
    const NAME: &'static str = "suggestion.make";

    fn apply(self, state: Option<Self>, _: &Header) -> Option<Self> {
        let is_sound = self.outcome.is_none()
            && self.confidence <= 100
            && cbor::encode(&self).len() <= MAX_BYTES;
        (state.is_none() && is_sound).then_some(self)
    }

    fn example(_: Option<&Self>, dice: &mut Dice) -> Self {
        let confidence = dice.roll(120) as u8;
        Self {
            stack: EntityId::PLACEHOLDER,
            context: None,
            kind: MemoryKind::Belief,
            text: dice.word(),
            confidence,
            sources: Vec::new(),
            model: dice.word(),
            is_local_only: false,
            outcome: None,
        }
    }
}

impl Rule for Outcome {
    type State = Suggestion;
    const NAME: &'static str = "suggestion.settle";

    /// The first acceptance stands, since its memory exists.
    fn apply(self, state: Option<Suggestion>, _: &Header) -> Option<Suggestion> {
        let mut suggestion = state?;
        if !matches!(suggestion.outcome, Some(Self::Accepted(_))) {
            suggestion.outcome = Some(self);
        }
        Some(suggestion)
    }

    fn example(_: Option<&Suggestion>, dice: &mut Dice) -> Self {
        if dice.flip() {
            Self::Dismissed
        } else {
            Self::Accepted(EntityId([dice.roll(3) as u8; 16]))
        }
    }
}

impl Suggestion {
    /// The source memories of this suggestion, whose id is `id`, if it is open and `reader` may see it.
    ///
    /// A suggestion is void, and so not open, once one of its sources is forgotten or erased.
    pub fn open_to(
        &self,
        id: EntityId,
        reader: &Reader,
    ) -> meshnode_memory::Result<Option<Vec<Entry>>> {
        let lens = reader.lens;
        let is_in_view = lens.stacks.contains(&self.stack) && self.context == lens.context;
        if self.outcome.is_some() || !is_in_view {
            return Ok(None);
        }
        if !lens.sees_local && reader.is_local_only(id)? {
            return Ok(None);
        }
        let mut sources = Vec::new();
        for &source in &self.sources {
            match reader.get(source)? {
                Some(entry) if !entry.memory.has(Field::Forgotten) => sources.push(entry),
                _ => return Ok(None),
            }
        }
        Ok(Some(sources))
    }
}
