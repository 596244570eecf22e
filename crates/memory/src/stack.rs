//! A named set of one agent's memories.

use std::collections::BTreeSet;

use meshnode_error::{Class, Explain};
use meshnode_proto::{AnyRule, Dice, EntityId, Header, Kind, Rule, Time};
use meshnode_store::{Result, View, Writer};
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
    /// The projects that it belongs to, each a folder's path or a repository's address. A stack
    /// with none is in view everywhere.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub projects: BTreeSet<String>,
}

/// Why a stack cannot belong to a project.
#[derive(Debug, thiserror::Error)]
pub enum StackError {
    /// An agent's first stack is in view everywhere.
    #[error("the stack \"main\" is for everywhere, and cannot be a project's")]
    FirstIsForEverywhere,
    /// A project has only one stack, and this is its name.
    #[error("that project already has the stack {0:?}")]
    ProjectTaken(String),
}

impl Explain for StackError {
    fn class(&self) -> Class {
        match self {
            Self::FirstIsForEverywhere => Class::Invalid,
            Self::ProjectTaken(_) => Class::Refused,
        }
    }

    fn hint(&self) -> Option<String> {
        let Self::ProjectTaken(_) = self else { return None };
        Some("use that one, or free the project with `meshnode stack add NAME --no-project`".into())
    }
}

/// Projects beyond this many are not kept.
const MAX_PROJECTS: usize = 256;

impl Kind for Stack {
    const NAME: &'static str = "stack";
    const LISTED: bool = true;

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Create>(), AnyRule::of::<Tie>()]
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
            projects: BTreeSet::new(),
        })
    }

    fn example(_: Option<&Stack>, dice: &mut Dice) -> Self {
        Self { agent: EntityId::PLACEHOLDER, name: dice.word() }
    }
}

#[derive(Serialize, Deserialize)]
struct Tie {
    add: BTreeSet<String>,
    remove: BTreeSet<String>,
}

impl Rule for Tie {
    type State = Stack;
    const NAME: &'static str = "stack.tie";

    fn apply(self, state: Option<Stack>, _: &Header) -> Option<Stack> {
        let mut stack = state?;
        stack.projects.retain(|project| !self.remove.contains(project));
        stack.projects.extend(self.add.into_iter().take(MAX_PROJECTS - stack.projects.len()));
        Some(stack)
    }

    fn example(_: Option<&Stack>, dice: &mut Dice) -> Self {
        Self { add: [dice.word()].into(), remove: [dice.word()].into() }
    }
}

impl Stack {
    /// The name of an agent's first stack.
    pub const FIRST: &str = "main";

    /// The id that the stack of `agent` called `name` has, or would have.
    pub fn id(view: &View, agent: EntityId, name: &str) -> EntityId {
        view.keyed_id::<Self>(&(agent, name.to_lowercase()))
    }

    /// Ties the stack `id` to exactly these `projects`.
    pub fn tie(writer: &mut Writer, id: EntityId, projects: &BTreeSet<String>) -> Result<()> {
        let held = writer.state::<Self>(id)?.map(|stack| stack.projects).unwrap_or_default();
        if held != *projects {
            writer.commit(id, &Tie { add: projects - &held, remove: &held - projects })?;
        }
        Ok(())
    }

    /// Has the stack `id` of `agent` also belong to the project that is known by `marks`, unless
    /// another of the agent's stacks does.
    pub fn add_project(
        writer: &mut Writer,
        agent: EntityId,
        id: EntityId,
        marks: &BTreeSet<String>,
    ) -> meshnode_error::Result<()> {
        for (other, stack) in Self::of(writer, agent)? {
            if other == id {
                Self::tie(writer, id, &(&stack.projects | marks))?;
            } else if !stack.projects.is_disjoint(marks) {
                return Err(StackError::ProjectTaken(stack.name).into());
            }
        }
        Ok(())
    }

    /// The stack of `agent` called `name`, which is created if there is none.
    pub fn ensure(writer: &mut Writer, agent: EntityId, name: &str) -> Result<EntityId> {
        let id = Self::id(writer, agent, name);
        if writer.state::<Self>(id)?.is_none() {
            writer.commit(id, &Create { agent, name: name.to_owned() })?;
        }
        Ok(id)
    }

    /// The stacks of `agent`: [`Stack::FIRST`], and then its other stacks from oldest to newest.
    pub fn of(view: &View, agent: EntityId) -> Result<Vec<(EntityId, Self)>> {
        let mut stacks = view.all::<Self>()?;
        stacks.retain(|(_, stack)| stack.agent == agent);
        stacks.sort_by_key(|(_, stack)| (stack.name != Self::FIRST, stack.created));
        Ok(stacks)
    }
}
