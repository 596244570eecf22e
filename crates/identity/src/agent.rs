//! A named identity, with its own memory stacks.

use meshnode_proto::{AnyRule, Dice, EntityId, Header, Kind, Rule, Time, is_valid_name};
use meshnode_store::{Result, View, Writer};
use serde::{Deserialize, Serialize};

/// An agent's state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agent {
    /// Unique in the household, whatever its letter case.
    pub name: String,
    /// When the agent was first created.
    pub created: Time,
    /// Higher than the rank of every agent that its creator knew, so that a wrong clock cannot make
    /// this agent the default. The first agent has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
}

impl Kind for Agent {
    const NAME: &'static str = "agent";
    const LISTED: bool = true;

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Create>(), AnyRule::of::<Add>()]
    }
}

/// Creates the household's first agent.
#[derive(Serialize, Deserialize)]
struct Create {
    name: String,
}

impl Rule for Create {
    type State = Agent;
    const NAME: &'static str = "agent.create";

    fn apply(self, state: Option<Agent>, header: &Header) -> Option<Agent> {
        state.is_none().then_some(Agent { name: self.name, created: header.time, rank: None })
    }

    fn example(_: Option<&Agent>, dice: &mut Dice) -> Self {
        Self { name: dice.word() }
    }
}

/// Creates a further agent.
#[derive(Serialize, Deserialize)]
struct Add {
    name: String,
    rank: u32,
}

impl Rule for Add {
    type State = Agent;
    const NAME: &'static str = "agent.add";

    fn apply(self, state: Option<Agent>, header: &Header) -> Option<Agent> {
        let Self { name, rank } = self;
        if state.is_some() || !is_valid_name(&name) {
            return None;
        }
        Some(Agent { name, created: header.time, rank: Some(rank) })
    }

    fn example(_: Option<&Agent>, dice: &mut Dice) -> Self {
        Self { name: dice.word().repeat(dice.roll(3) as usize), rank: dice.roll(3) }
    }
}

impl Agent {
    /// The id that the agent called `name` has, or would have.
    pub fn id(view: &View, name: &str) -> EntityId {
        view.keyed_id::<Self>(&name.to_lowercase())
    }

    /// The agent called `name`, which is created if there is none.
    pub fn ensure(writer: &mut Writer, name: &str) -> Result<EntityId> {
        let id = Self::id(writer, name);
        if writer.state::<Self>(id)?.is_some() {
            return Ok(id);
        }
        let name = name.to_owned();
        if let Some((_, newest)) = Self::all(writer)?.pop() {
            let rank = newest.rank.unwrap_or(0).saturating_add(1);
            writer.commit(id, &Add { name, rank })?;
        } else {
            writer.commit(id, &Create { name })?;
        }
        Ok(id)
    }

    /// The household's agents, oldest first. The first is the default.
    pub fn all(view: &View) -> Result<Vec<(EntityId, Self)>> {
        let mut agents = view.all::<Self>()?;
        agents.sort_by_key(|(_, agent)| (agent.rank, agent.created));
        Ok(agents)
    }
}
