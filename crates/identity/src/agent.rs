//! A named identity, with its own memory stacks.

use meshnode_proto::{EntityId, Header, Time};
use meshnode_store::{AnyRule, Dice, Kind, Result, Rule, View, Writer};
use serde::{Deserialize, Serialize};

/// An agent's state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agent {
    /// Unique in the household, whatever its letter case.
    pub name: String,
    /// When it was first created.
    pub created: Time,
}

impl Kind for Agent {
    const NAME: &'static str = "agent";
    const LISTED: bool = true;

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Create>()]
    }
}

#[derive(Serialize, Deserialize)]
struct Create {
    name: String,
}

impl Rule for Create {
    type State = Agent;
    const NAME: &'static str = "agent.create";

    fn apply(self, state: Option<Agent>, header: &Header) -> Option<Agent> {
        state.is_none().then_some(Agent { name: self.name, created: header.time })
    }

    fn example(_: Option<&Agent>, dice: &mut Dice) -> Self {
        Self { name: dice.word() }
    }
}

impl Agent {
    /// The agent called `name`, which is created if there is none.
    pub fn ensure(writer: &mut Writer, name: &str) -> Result<EntityId> {
        let id = writer.keyed_id::<Self>(&name.to_lowercase());
        if writer.state::<Self>(id)?.is_none() {
            writer.commit(id, &Create { name: name.to_owned() })?;
        }
        Ok(id)
    }

    /// The household's agents, oldest first. The first is the default.
    pub fn all(view: &View) -> Result<Vec<(EntityId, Self)>> {
        let mut agents = view.all::<Self>()?;
        agents.sort_by_key(|(_, agent)| agent.created);
        Ok(agents)
    }
}
