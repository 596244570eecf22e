//! Which agent, stacks and privacy context a caller works in.

use std::path::PathBuf;

use meshnode_error::{Noun, Result, UnknownName};
use meshnode_identity::{Agent, persona::Persona};
use meshnode_memory::{
    Lens, Reader, Stack,
    export::{Owner, Ties, TiesByStack},
};
use meshnode_proto::{EntityId, Time};
use meshnode_store::{View, Writer};

use crate::{Authority, Caller, HomeNotReady, Session, names, project};

/// How a missing agent is reported.
pub const AGENT: Noun = Noun::new("agent").with_note("see --agent, MESHNODE_AGENT and config.toml");
/// How a missing stack is reported.
pub const STACK: Noun = Noun::new("stack").with_note("`meshnode stack add NAME` makes one");

/// What a caller has asked for.
#[derive(Clone)]
pub struct ScopeRequest {
    agent: Option<String>,
    /// Names, with commas between.
    stacks: Option<String>,
    context: Option<String>,
    directory: Option<PathBuf>,
    caller: Authority,
    /// Whether other projects' stacks are in view too, unless stacks are named.
    pub all_stacks: bool,
    /// Whether every other agent's stacks are too.
    all_agents: bool,
}

pub struct Scope {
    pub lens: Lens,
    /// The name of the stack that is written to.
    pub stack_name: String,
}

impl Session {
    /// The agent, stacks and context that the caller has asked for.
    pub fn scope_request(&self) -> ScopeRequest {
        ScopeRequest::of(self.caller())
    }

    /// Reads as the caller's agent.
    pub fn as_agent<T>(&mut self, read: impl FnOnce(&View, &Lens) -> Result<T>) -> Result<T> {
        let wish = self.scope_request();
        self.read(|view| read(view, &wish.scope(view)?.lens))
    }

    /// Writes as the caller's agent.
    pub fn write_as_agent<T>(
        &mut self,
        write: impl FnOnce(&mut Writer, &Lens) -> Result<T>,
    ) -> Result<T> {
        let wish = self.scope_request();
        self.write(|writer| {
            let lens = wish.scope(writer)?.lens;
            write(writer, &lens)
        })
    }

    /// What the caller has in view.
    pub fn lens(&mut self) -> Result<Lens> {
        let wish = self.scope_request();
        Ok(self.read(|view| wish.scope(view))?.lens)
    }

    /// Does `work` for `agent`, in its own stacks, whatever this handle's settings are.
    pub fn as_if<T>(
        &mut self,
        agent: EntityId,
        caller: Authority,
        context: Option<String>,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let agents = self.read(|view| Ok(Agent::all(view)?))?;
        let (_, found) = agents.into_iter().find(|(id, _)| *id == agent).ok_or(AgentRetired)?;
        let caller = Caller {
            authority: caller,
            agent: Some(found.name),
            stack: None,
            context,
            directory: None,
            ..self.caller().clone()
        };
        self.acting_as(caller, work)
    }
}

/// Work was waiting for an agent that has been retired since.
#[derive(Debug, thiserror::Error)]
#[error("its agent is retired")]
pub struct AgentRetired;

impl meshnode_error::Explain for AgentRetired {
    fn class(&self) -> meshnode_error::Class {
        meshnode_error::Class::Refused
    }
}

impl ScopeRequest {
    /// What `caller` asks for.
    pub fn of(caller: &Caller) -> Self {
        Self {
            agent: caller.agent.clone(),
            stacks: caller.stack.clone(),
            context: caller.context.clone(),
            directory: caller.directory.clone(),
            caller: caller.authority,
            all_stacks: caller.all_stacks,
            all_agents: false,
        }
    }

    /// The same, for the whole household, unless an agent or stacks are named. An agent stays in its own.
    pub fn widened(self) -> Self {
        let is_owner = self.caller == Authority::Owner;
        let all_agents = is_owner && self.agent.is_none() && self.stacks.is_none();
        Self { all_stacks: self.all_stacks || is_owner, all_agents, ..self }
    }

    /// The named agent and stacks. By default that is the oldest agent, and its stack for the
    /// project at hand followed by all that belong to no project.
    pub fn scope(&self, view: &View) -> Result<Scope> {
        let agents = Agent::all(view)?.into_iter().map(|(id, agent)| (id, agent.name));
        let (agent, agent_name) = choose(AGENT, &Vec::from_iter(agents), self.agent.as_deref())?;
        let all = stacks_of(view, agent)?;
        let named = |(id, stack): &(EntityId, Stack)| (*id, stack.name.clone());
        let mut stacks = match &self.stacks {
            Some(names) => {
                let all = Vec::from_iter(all.iter().map(named));
                names
                    .split(',')
                    .map(|name| choose(STACK, &all, Some(name)))
                    .collect::<Result<_>>()?
            }
            None => {
                let project = self
                    .directory
                    .as_deref()
                    .and_then(|directory| project::stack_for(directory, &all));
                let others =
                    all.iter().filter(|(_, stack)| self.all_stacks || stack.projects.is_empty());
                Vec::from_iter(project.into_iter().chain(others).map(named))
            }
        };
        if self.all_agents {
            let others = view
                .all::<Stack>()?
                .into_iter()
                .filter(|(id, _)| all.iter().all(|(own, _)| own != id));
            stacks.extend(others.map(|(id, stack)| (id, stack.name)));
        }
        let is_owner = self.caller == Authority::Owner;
        Ok(Scope {
            stack_name: stacks.first().ok_or(HomeNotReady::NotCloned)?.1.clone(),
            lens: Lens {
                stacks: stacks.into_iter().map(|(id, _)| id).collect(),
                agent,
                agent_name,
                context: self
                    .context
                    .as_deref()
                    .map(names::checked)
                    .transpose()?
                    .map(|name| name.to_lowercase()),
                sees_local: is_owner,
                reaches_all: is_owner,
            },
        })
    }
}

/// The stacks of `agent`, and then those of others that it has the use of.
pub fn stacks_of(view: &View, agent: EntityId) -> Result<Vec<(EntityId, Stack)>> {
    let mut all = Stack::of(view, agent)?;
    for id in Persona::of(view, agent)?.borrowed {
        all.extend(
            view.state::<Stack>(id)?.filter(|stack| stack.agent != agent).map(|stack| (id, stack)),
        );
    }
    Ok(all)
}

/// The agent, projects and borrowers of every stack.
pub fn ties(view: &View) -> Result<TiesByStack> {
    let agents = Agent::all(view)?;
    let mut ties = TiesByStack::new();
    for (id, stack) in view.all::<Stack>()? {
        let place = agents.iter().position(|(agent, _)| *agent == stack.agent);
        let owner =
            place.map(|place| Owner { name: agents[place].1.name.clone(), is_default: place == 0 });
        ties.insert(id, Ties { owner, projects: stack.projects, ..Ties::default() });
    }
    for (id, agent) in &agents {
        for stack in Persona::of(view, *id)?.borrowed {
            ties.entry(stack).and_modify(|ties| ties.lent_to.extend([agent.name.clone()]));
        }
    }
    Ok(ties)
}

/// The owner's lens on every stack of every agent.
pub fn everything(view: &View) -> Result<Lens> {
    let stacks = view.all::<Stack>()?.into_iter().map(|(id, _)| id).collect();
    Ok(Lens { stacks, ..Lens::owner(EntityId([0; 16]), EntityId([0; 16])) })
}

/// How many memories the household has that are not forgotten.
pub fn count_all(view: &View) -> Result<u64> {
    Ok(Reader::new(view, &everything(view)?, Time::default()).count()?)
}

fn choose(
    what: Noun,
    all: &[(EntityId, String)],
    wish: Option<&str>,
) -> Result<(EntityId, String)> {
    let is_wished =
        |name: &str| wish.is_none_or(|wish| name.to_lowercase() == wish.trim().to_lowercase());
    match (all.iter().find(|(_, name)| is_wished(name)), wish) {
        (Some(found), _) => Ok(found.clone()),
        (None, Some(name)) if !all.is_empty() => Err(UnknownName {
            what,
            name: name.to_owned(),
            known: all.iter().map(|(_, name)| name.clone()).collect(),
        }
        .into()),
        _ => Err(HomeNotReady::NotCloned.into()),
    }
}
