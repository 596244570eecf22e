//! A memory that a model has proposed. It is no memory until someone accepts it.

use meshnode_memory::{
    Entry, Field, Kind as MemoryKind, Reader,
    local_only::{Origin, Update},
};
use meshnode_proto::{EntityId, Header, cbor};
use meshnode_store::{AnyRule, Change, Dice, Kind, Result, Rule};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

/// A suggestion's state, and the payload that makes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suggestion {
    /// The stack of its sources, which it would go to.
    pub stack: EntityId,
    /// The privacy context that it was made in.
    pub context: Option<String>,
    /// An episode, a belief or a value.
    pub kind: MemoryKind,
    /// What it says.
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
            && cbor::encode(&self).len() <= 16 << 10;
        (state.is_none() && is_sound).then_some(self)
    }

    fn example(_: Option<&Self>, dice: &mut Dice) -> Self {
        let confidence = dice.roll(120) as u8;
        Self {
            stack: EntityId([0; 16]),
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
        let state = state?;
        Some(if let Some(Self::Accepted(_)) = state.outcome {
            state
        } else {
            Suggestion { outcome: Some(self), ..state }
        })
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
    /// Its sources, if it is still open and `reader` may see it, which is the suggestion `id`. One whose source has been
    /// forgotten or erased is void.
    pub fn open_to(
        &self,
        id: EntityId,
        reader: &Reader,
    ) -> meshnode_memory::Result<Option<Vec<Entry>>> {
        let lens = reader.lens;
        if self.outcome.is_some()
            || !lens.stacks.contains(&self.stack)
            || self.context != lens.context
            || !lens.sees_local && reader.is_local_only(id)?
        {
            return Ok(None);
        }
        let source =
            |id: &EntityId| Ok(reader.get(*id)?.filter(|it| !it.memory.has(Field::Forgotten)));
        self.sources.iter().map(source).collect()
    }
}
