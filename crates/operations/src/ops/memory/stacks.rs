//! An agent's stacks.

use std::{collections::BTreeSet, path::PathBuf};

use meshnode_error::Result;
use meshnode_memory::{Lens, Reader, Stack, StackError};
use meshnode_proto::{EntityId, Time};
use meshnode_session::{
    Authority, Checked, Effect, HomeNotReady, Operation, Scoping, names, project, scope,
};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::entry::at_most_one;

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

/// The stacks of the agent of `lens` that it may know of.
fn entries(view: &View, lens: &Lens, now: Time) -> Result<Vec<StackEntry>> {
    let mut entries = Vec::new();
    for (id, Stack { name, projects, .. }) in scope::stacks_of(view, lens.agent)? {
        let loaded = lens.stacks.contains(&id);
        if !loaded && !lens.reaches_all {
            continue;
        }
        // Without the agent's name, what others have shared with it is not counted.
        let only_this = Lens { stacks: vec![id], agent_name: String::new(), ..lens.clone() };
        let memories = Reader::new(view, &only_this, now).count()?;
        let written = lens.stacks[0] == id;
        entries.push(StackEntry { id, name, memories, loaded, written, projects });
    }
    Ok(entries)
}

impl Operation for Stacks {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<StackEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<StackEntry>> {
        let now = session.ambient.now();
        session.read_as_agent(|view, lens| entries(view, lens, now))
    }
}

/// Makes a stack, or changes which projects one belongs to.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct AddStack {
    /// Its name
    pub name: String,
    /// Use it in this folder, and in clones of its repository, and nowhere else
    #[arg(long, value_name = "DIR")]
    #[schemars(extend("x-path" = true))]
    pub project: Option<PathBuf>,
    /// Make it no project's again
    #[arg(long, conflicts_with = "project")]
    #[serde(default)]
    pub no_project: bool,
}

impl Operation for AddStack {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = StackEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<StackEntry> {
        at_most_one(&[("no_project", self.no_project), ("project", self.project.is_some())])?;
        let name = names::for_stack(&self.name)?;
        let mut marks = BTreeSet::new();
        if let Some(folder) = &self.project {
            if name.eq_ignore_ascii_case(Stack::FIRST) {
                return Err(StackError::FirstIsForEverywhere.into());
            }
            marks = project::marks(folder).map_err(meshnode_store::Error::at(folder))?;
        }

        let request = session.scope_request();
        session.write(|writer| {
            let agent = request.scope(writer)?.lens.agent;
            let id = Stack::ensure(writer, agent, &name)?;
            if self.no_project {
                Stack::tie(writer, id, &BTreeSet::new())?;
            } else {
                Stack::add_project(writer, agent, id, &marks)?;
            }
            // The change may have put the stack in view, or out of it.
            let lens = request.scope(writer)?.lens;
            let entries = entries(writer, &lens, writer.now())?;
            entries
                .into_iter()
                .find(|entry| entry.id == id)
                .ok_or(HomeNotReady::NotSyncedYet.into())
        })
    }
}
