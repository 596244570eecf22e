//! Which agent, stacks and privacy context a caller works in.

use std::path::PathBuf;

use meshnode_error::{Class, Explain, Noun, Result};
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

/// The agent, stacks and context that a caller has asked for, by name.
#[derive(Clone)]
pub struct ScopeRequest {
    agent: Option<String>,
    /// The stacks' names, with commas between.
    stacks: Option<String>,
    context: Option<String>,
    directory: Option<PathBuf>,
    authority: Authority,
    /// Whether other projects' stacks are in view too, unless stacks are named.
    pub all_stacks: bool,
    /// Whether every other agent's stacks are in view too.
    all_agents: bool,
}

/// What a [`ScopeRequest`] comes to in one home.
pub struct Scope {
    /// What is in view.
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
    pub fn read_as_agent<T>(&mut self, read: impl FnOnce(&View, &Lens) -> Result<T>) -> Result<T> {
        let request = self.scope_request();
        self.read(|view| read(view, &request.scope(view)?.lens))
    }

    /// Writes as the caller's agent.
    pub fn write_as_agent<T>(
        &mut self,
        write: impl FnOnce(&mut Writer, &Lens) -> Result<T>,
    ) -> Result<T> {
        let request = self.scope_request();
        self.write(|writer| {
            let lens = request.scope(writer)?.lens;
            write(writer, &lens)
        })
    }

    /// What the caller has in view.
    pub fn lens(&mut self) -> Result<Lens> {
        let request = self.scope_request();
        Ok(self.read(|view| request.scope(view))?.lens)
    }

    /// Does `work` for `agent`, in its own stacks, whatever this session's caller has chosen.
    pub fn acting_as_agent<T>(
        &mut self,
        agent: EntityId,
        authority: Authority,
        context: Option<String>,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let agents = self.read(|view| Ok(Agent::all(view)?))?;
        let (_, found) = agents.into_iter().find(|(id, _)| *id == agent).ok_or(AgentRetired)?;
        let caller = Caller {
            authority,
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

impl Explain for AgentRetired {
    fn class(&self) -> Class {
        Class::Refused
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
            authority: caller.authority,
            all_stacks: caller.all_stacks,
            all_agents: false,
        }
    }

    /// Widens the owner's request. Any other caller's request is returned unchanged.
    ///
    /// - If it names neither an agent nor stacks, it takes in every stack of the household.
    /// - If it names only an agent, it takes in that agent's stacks for every project.
    /// - If it names stacks, it keeps to those stacks.
    pub fn widened(self) -> Self {
        let is_owner = self.authority == Authority::Owner;
        let all_agents = is_owner && self.agent.is_none() && self.stacks.is_none();
        Self { all_stacks: self.all_stacks || is_owner, all_agents, ..self }
    }

    /// The named agent and stacks. By default that is the oldest agent, and its stack for the
    /// project at hand followed by all that belong to no project.
    pub fn scope(&self, view: &View) -> Result<Scope> {
        let agents = Agent::all(view)?.into_iter();
        let agents: Vec<_> = agents.map(|(id, agent)| Named { id, name: agent.name }).collect();
        let agent = choose(AGENT, &agents, self.agent.as_deref())?;

        let usable = stacks_of(view, agent.id)?;
        let mut stacks = self.choose_stacks(&usable)?;
        if self.all_agents {
            for (id, stack) in view.all::<Stack>()? {
                if usable.iter().all(|(own, _)| *own != id) {
                    stacks.push(Named { id, name: stack.name });
                }
            }
        }
        let stack_name = stacks.first().ok_or(HomeNotReady::NotSyncedYet)?.name.clone();

        let context = self.context.as_deref().map(names::checked).transpose()?;
        let is_owner = self.authority == Authority::Owner;
        let lens = Lens {
            stacks: stacks.into_iter().map(|stack| stack.id).collect(),
            agent: agent.id,
            agent_name: agent.name,
            context: context.map(|name| name.to_lowercase()),
            sees_local: is_owner,
            reaches_all: is_owner,
        };
        Ok(Scope { lens, stack_name })
    }

    /// Which of an agent's `usable` stacks are in view. The first is the one that is written to.
    fn choose_stacks(&self, usable: &[(EntityId, Stack)]) -> Result<Vec<Named>> {
        let named = |(id, stack): &(EntityId, Stack)| Named { id: *id, name: stack.name.clone() };
        if let Some(names) = &self.stacks {
            let usable: Vec<_> = usable.iter().map(named).collect();
            return names.split(',').map(|name| choose(STACK, &usable, Some(name))).collect();
        }
        let directory = self.directory.as_deref();
        let of_project = directory.and_then(|directory| project::stack_for(directory, usable));
        let others =
            usable.iter().filter(|(_, stack)| self.all_stacks || stack.projects.is_empty());
        Ok(of_project.into_iter().chain(others).map(named).collect())
    }
}

/// The stacks of `agent`, and then the stacks that it borrows from other agents.
pub fn stacks_of(view: &View, agent: EntityId) -> Result<Vec<(EntityId, Stack)>> {
    let mut all = Stack::of(view, agent)?;
    for id in Persona::of(view, agent)?.borrowed {
        if let Some(stack) = view.state::<Stack>(id)?
            && stack.agent != agent
        {
            all.push((id, stack));
        }
    }
    Ok(all)
}

/// The agent, projects and borrowers of every stack.
pub fn ties(view: &View) -> Result<TiesByStack> {
    let agents = Agent::all(view)?;
    let mut ties = TiesByStack::new();
    for (id, stack) in view.all::<Stack>()? {
        let place = agents.iter().position(|(agent, _)| *agent == stack.agent);
        // The oldest agent is the default one.
        let owner =
            place.map(|place| Owner { name: agents[place].1.name.clone(), is_default: place == 0 });
        ties.insert(id, Ties { owner, projects: stack.projects, ..Ties::default() });
    }
    for (id, agent) in &agents {
        for stack in Persona::of(view, *id)?.borrowed {
            if let Some(ties) = ties.get_mut(&stack) {
                ties.lent_to.insert(agent.name.clone());
            }
        }
    }
    Ok(ties)
}

/// The owner's lens on every stack of every agent.
pub fn everything(view: &View) -> Result<Lens> {
    let stacks = view.all::<Stack>()?.into_iter().map(|(id, _)| id).collect();
    // This lens belongs to no one agent, and its stacks are replaced.
    Ok(Lens { stacks, ..Lens::owner(EntityId::PLACEHOLDER, EntityId::PLACEHOLDER) })
}

/// How many memories the household has that are not forgotten.
pub fn count_all(view: &View) -> Result<u64> {
    Ok(Reader::new(view, &everything(view)?, Time::default()).count()?)
}

/// An agent or a stack.
#[derive(Clone)]
struct Named {
    id: EntityId,
    name: String,
}

/// The one of `all` that is called `wanted`, or the first if no name is given.
fn choose(what: Noun, all: &[Named], wanted: Option<&str>) -> Result<Named> {
    // A household always has an agent and a stack, so a home with none has yet to receive them.
    let first = all.first().ok_or(HomeNotReady::NotSyncedYet)?;
    let Some(wanted) = wanted else { return Ok(first.clone()) };
    Ok(what.find(wanted, all.iter().collect(), |named| &named.name)?.clone())
}
