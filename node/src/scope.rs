//! Which agent and stack a caller works in.

use meshnode_identity::Agent;
use meshnode_memory::Stack;
use meshnode_proto::EntityId;
use meshnode_store::View;

use crate::{Config, Error, Result};

pub(crate) struct Scope {
    pub agent_name: String,
    pub stack: EntityId,
    pub stack_name: String,
}

impl Scope {
    /// The named agent and stack, or else the oldest of each.
    pub fn resolve(view: &View, config: &Config) -> Result<Self> {
        let agents = Agent::all(view)?.into_iter().map(|(id, agent)| (id, agent.name));
        let (agent, agent_name) = choose("agent", agents.collect(), config.agent.as_deref())?;
        let stacks = Stack::of(view, agent)?.into_iter().map(|(id, stack)| (id, stack.name));
        let (stack, stack_name) = choose("stack", stacks.collect(), config.stack.as_deref())?;
        Ok(Self { agent_name, stack, stack_name })
    }
}

fn choose(
    what: &'static str,
    all: Vec<(EntityId, String)>,
    wish: Option<&str>,
) -> Result<(EntityId, String)> {
    let is_wished =
        |name: &str| wish.is_none_or(|wish| name.to_lowercase() == wish.trim().to_lowercase());
    match (all.iter().find(|(_, name)| is_wished(name)), wish) {
        (Some(found), _) => Ok(found.clone()),
        (None, Some(name)) if !all.is_empty() => Err(Error::NoSuchName {
            what,
            name: name.to_owned(),
            known: all.into_iter().map(|(_, name)| name).collect(),
        }),
        _ => Err(Error::NotCloned),
    }
}
