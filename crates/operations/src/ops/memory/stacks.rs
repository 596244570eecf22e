//! An agent's stacks.

use std::{collections::BTreeSet, path::PathBuf};

use meshnode_error::Result;
use meshnode_memory::{Lens, Reader, Stack};
use meshnode_proto::{EntityId, Time};
use meshnode_session::{
    Authority, Checked, Effect, HomeNotReady, Operation, Scoping, names, project, scope,
};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Legacy;

/// Lists the agent's stacks.
pub struct Stacks;

/// One stack.
#[derive(Debug, Serialize, JsonSchema)]
pub struct StackEntry {
    /// Its id.
    pub id: EntityId,
    /// Its name.
    pub name: String,
    /// How many of its memories the caller may see, but for forgotten ones.
    pub memories: u64,
    /// Whether it is read from here.
    pub loaded: bool,
    /// Whether new memories go to it from here.
    pub written: bool,
    /// The folders and repositories that it belongs to.
    pub projects: BTreeSet<String>,
}

fn entries(view: &View, lens: &Lens, now: Time) -> Result<Vec<StackEntry>> {
    let entry = |(id, Stack { name, projects, .. })| {
        let own = Lens { stacks: vec![id], agent_name: String::new(), ..lens.clone() };
        let memories = Reader::new(view, &own, now).count()?;
        let loaded = lens.stacks.contains(&id);
        Ok(StackEntry { id, name, memories, loaded, written: lens.stacks[0] == id, projects })
    };
    scope::stacks_of(view, lens.agent)?
        .into_iter()
        .filter(|(id, _)| lens.reaches_all || lens.stacks.contains(id))
        .map(entry)
        .collect()
}

impl Operation for Stacks {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<StackEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<StackEntry>> {
        let now = session.ambient.now();
        session.as_agent(|view, lens| entries(view, lens, now))
    }
}

/// Makes a stack, or changes which projects one belongs to.
#[derive(Debug, clap::Args)]
pub struct AddStack {
    /// Its name
    pub name: String,
    /// Use it in this folder, and in clones of its repository, and nowhere else
    #[arg(long, value_name = "DIR")]
    pub project: Option<PathBuf>,
    /// Make it no project's again
    #[arg(long, conflicts_with = "project")]
    pub no_project: bool,
}

impl Operation for AddStack {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = StackEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<StackEntry> {
        let (name, wish) = (names::for_stack(&self.name)?, session.scope_request());
        if self.project.is_some() && name.eq_ignore_ascii_case(Stack::FIRST) {
            return Err(Legacy::BadStack(
                "the stack \"main\" is for everywhere, and cannot be a project's",
            )
            .into());
        }
        let marks = self
            .project
            .map(|folder| project::marks(&folder).map_err(meshnode_store::Error::at(&folder)));
        let marks = marks.transpose()?.unwrap_or_default();
        session.write(|writer| {
            let agent = wish.scope(writer)?.lens.agent;
            let id = Stack::ensure(writer, agent, &name)?;
            for (other, stack) in Stack::of(writer, agent)? {
                if other == id {
                    Stack::tie(
                        writer,
                        id,
                        &if self.no_project { BTreeSet::new() } else { &stack.projects | &marks },
                    )?;
                } else if !stack.projects.is_disjoint(&marks) {
                    return Err(Legacy::ProjectTaken(stack.name).into());
                }
            }
            let entries = entries(writer, &wish.scope(writer)?.lens, writer.now())?;
            entries.into_iter().find(|entry| entry.id == id).ok_or(HomeNotReady::NotCloned.into())
        })
    }
}
