//! Which agent, stacks and privacy context a caller works in.

use std::{mem::replace, path::PathBuf};

use meshnode_identity::{Agent, persona::Persona};
use meshnode_memory::{
    Lens, Reader, Stack,
    export::{Owner, Ties, TiesByStack},
};
use meshnode_proto::{EntityId, Time};
use meshnode_store::{View, Writer};

use crate::{Authority, Error, Node, Result, names, project};

/// What a caller has asked for.
#[derive(Clone)]
pub(crate) struct Wish {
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

pub(crate) struct Scope {
    pub lens: Lens,
    /// The name of the stack that is written to.
    pub stack_name: String,
}

impl Node {
    pub(crate) fn wish(&self) -> Wish {
        let crate::Config { agent, stack: stacks, context, .. } = self.config.clone();
        let (directory, caller, all_stacks) =
            (self.directory.clone(), self.caller, self.all_stacks);
        Wish { agent, stacks, context, directory, caller, all_stacks, all_agents: false }
    }

    /// Reads as the caller's agent.
    pub(crate) fn as_agent<T>(
        &mut self,
        read: impl FnOnce(&View, &Lens) -> Result<T>,
    ) -> Result<T> {
        let wish = self.wish();
        self.read(|view| read(view, &wish.scope(view)?.lens))
    }

    /// Writes as the caller's agent.
    pub(crate) fn write_as_agent<T>(
        &mut self,
        write: impl FnOnce(&mut Writer, &Lens) -> Result<T>,
    ) -> Result<T> {
        let wish = self.wish();
        self.write(|writer| {
            let lens = wish.scope(writer)?.lens;
            write(writer, &lens)
        })
    }

    /// What the caller has in view.
    pub(crate) fn lens(&mut self) -> Result<Lens> {
        let wish = self.wish();
        Ok(self.read(|view| wish.scope(view))?.lens)
    }

    /// Does `work` for `agent`, in its own stacks, whatever this handle's settings are.
    pub(crate) fn as_if<T>(
        &mut self,
        agent: EntityId,
        caller: Authority,
        context: Option<String>,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let found =
            self.read(|view| Ok(Agent::all(view)?))?.into_iter().find(|(id, _)| *id == agent);
        let agent = Some(found.ok_or_else(|| Error::Cannot("its agent is retired".into()))?.1.name);
        let config = crate::Config { agent, stack: None, context, ..self.config.clone() };
        let own = (
            replace(&mut self.config, config),
            replace(&mut self.caller, caller),
            self.directory.take(),
        );
        let done = work(self);
        (self.config, self.caller, self.directory) = own;
        done
    }
}

impl Wish {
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
        let (agent, agent_name) = choose("agent", &Vec::from_iter(agents), self.agent.as_deref())?;
        let all = stacks_of(view, agent)?;
        let named = |(id, stack): &(EntityId, Stack)| (*id, stack.name.clone());
        let mut stacks = match &self.stacks {
            Some(names) => {
                let all = Vec::from_iter(all.iter().map(named));
                names
                    .split(',')
                    .map(|name| choose("stack", &all, Some(name)))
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
            stack_name: stacks.first().ok_or(Error::NotCloned)?.1.clone(),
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
pub(crate) fn stacks_of(view: &View, agent: EntityId) -> Result<Vec<(EntityId, Stack)>> {
    let mut all = Stack::of(view, agent)?;
    for id in Persona::of(view, agent)?.borrowed {
        all.extend(
            view.state::<Stack>(id)?.filter(|stack| stack.agent != agent).map(|stack| (id, stack)),
        );
    }
    Ok(all)
}

/// The agent, projects and borrowers of every stack.
pub(crate) fn ties(view: &View) -> Result<TiesByStack> {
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
pub(crate) fn everything(view: &View) -> Result<Lens> {
    let stacks = view.all::<Stack>()?.into_iter().map(|(id, _)| id).collect();
    Ok(Lens { stacks, ..Lens::owner(EntityId([0; 16]), EntityId([0; 16])) })
}

/// How many memories the household has that are not forgotten.
pub(crate) fn count_all(view: &View) -> Result<u64> {
    Ok(Reader::new(view, &everything(view)?, Time::default()).count()?)
}

fn choose(
    what: &'static str,
    all: &[(EntityId, String)],
    wish: Option<&str>,
) -> Result<(EntityId, String)> {
    let is_wished =
        |name: &str| wish.is_none_or(|wish| name.to_lowercase() == wish.trim().to_lowercase());
    match (all.iter().find(|(_, name)| is_wished(name)), wish) {
        (Some(found), _) => Ok(found.clone()),
        (None, Some(name)) if !all.is_empty() => Err(Error::NoSuchName {
            what,
            name: name.to_owned(),
            known: all.iter().map(|(_, name)| name.clone()).collect(),
        }),
        _ => Err(Error::NotCloned),
    }
}
