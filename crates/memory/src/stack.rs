//! A named set of one agent's memories.

use meshnode_proto::{EntityId, Header, Time};
use meshnode_store::{AnyRule, Dice, Kind, Result, Rule, View, Writer};
use serde::{Deserialize, Serialize};

/// A stack's state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stack {
    /// The agent that it belongs to.
    pub agent: EntityId,
    /// Unique among that agent's stacks, whatever its letter case.
    pub name: String,
    /// When it was first created.
    pub created: Time,
}

impl Kind for Stack {
    const NAME: &'static str = "stack";
    const LISTED: bool = true;

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Create>()]
    }
}

#[derive(Serialize, Deserialize)]
struct Create {
    agent: EntityId,
    name: String,
}

impl Rule for Create {
    type State = Stack;
    const NAME: &'static str = "stack.create";

    fn apply(self, state: Option<Stack>, header: &Header) -> Option<Stack> {
        state.is_none().then_some(Stack {
            agent: self.agent,
            name: self.name,
            created: header.time,
        })
    }

    fn example(_: Option<&Stack>, dice: &mut Dice) -> Self {
        Self { agent: EntityId([0; 16]), name: dice.word() }
    }
}

impl Stack {
    /// The name of an agent's first stack.
    pub const FIRST: &str = "main";

    /// The stack of `agent` called `name`, which is created if there is none.
    pub fn ensure(writer: &mut Writer, agent: EntityId, name: &str) -> Result<EntityId> {
        let id = writer.keyed_id::<Self>(&(agent, name.to_lowercase()));
        if writer.state::<Self>(id)?.is_none() {
            writer.commit(id, &Create { agent, name: name.to_owned() })?;
        }
        Ok(id)
    }

    /// The stacks of `agent`, oldest first. The first is its default.
    pub fn of(view: &View, agent: EntityId) -> Result<Vec<(EntityId, Self)>> {
        let mut stacks = view.all::<Self>()?;
        stacks.retain(|(_, stack)| stack.agent == agent);
        stacks.sort_by_key(|(_, stack)| stack.created);
        Ok(stacks)
    }
}
