//! The text that moved a vector. It is an entity of its own, so that it can be erased.

use meshnode_proto::{AnyRule, Dice, EntityId, Header, Kind, Rule, is_valid_name};
use meshnode_store::Writer;
use serde::{Deserialize, Serialize};

use crate::{Result, Subject};

const MAX_BYTES: usize = 1 << 20;

/// One input.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    /// The agent whose vector it moved.
    pub agent: EntityId,
    /// The input's text.
    pub text: String,
    /// The privacy context that it was given in.
    pub context: Option<String>,
}

impl Kind for Input {
    const NAME: &'static str = "input";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Self>()]
    }
}

impl Rule for Input {
    type State = Self;
    const NAME: &'static str = "input.create";

    fn apply(self, state: Option<Self>, _: &Header) -> Option<Self> {
        let fits =
            self.text.len() <= MAX_BYTES && self.context.as_deref().is_none_or(is_valid_name);
        (state.is_none() && fits).then_some(self)
    }

    fn example(_: Option<&Self>, dice: &mut Dice) -> Self {
        let context = dice.flip().then(|| dice.word().repeat(dice.roll(2) as usize));
        Self { agent: EntityId::PLACEHOLDER, text: dice.word(), context }
    }
}

impl Input {
    pub(super) fn save(&self, writer: &mut Writer) -> Result<EntityId> {
        Subject::Input.check_size(&self.text, MAX_BYTES)?;
        let id = writer.new_id();
        writer.commit(id, self)?;
        Ok(id)
    }
}
