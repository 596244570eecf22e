//! Putting a checkout's code into the log.

use std::path::PathBuf;

use meshnode_error::Result;
use meshnode_memory::Stack;
use meshnode_proto::EntityId;
use meshnode_session::{
    AccessError, Authority, Caller, Checked, Effect, Operation, Scoping, Session,
    project::repository,
};
use meshnode_world::{
    Error as WorldError, ProjectError, Recognition,
    git::Checkout,
    outline::Sort,
    scan::{Scan, free_name, is_code},
    survey::{Skipped, Survey},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::ProjectEntry;
use crate::ops::AddStack;

/// Maps a project's code. Only the files that have changed make events.
#[derive(Debug, Default, clap::Args)]
pub struct ScanWorld {
    /// A folder of code, or any folder of its repository [default: this one]
    pub dir: Option<PathBuf>,
}

/// What a scan found.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Scanned {
    /// The project's name.
    pub project: String,
    /// Its branch, if it has any.
    pub branch: Option<String>,
    /// Its files of code.
    pub files: usize,
    /// How many files of code are new, changed or gone.
    pub changed: usize,
    /// Its modules, classes and functions.
    pub symbols: usize,
    /// Its calls.
    pub calls: usize,
    /// How many calls were found to call one of its symbols.
    pub calls_resolved: usize,
    /// How many of the resolved calls are guesses.
    pub calls_guessed: usize,
    /// The stack that was just made for it.
    pub new_stack: Option<String>,
    /// What was passed over.
    pub skipped: Vec<Skipped>,
}

impl Operation for ScanWorld {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::RefusedInContext;
    type Output = Scanned;

    fn run(self, session: &mut Checked<Self>) -> Result<Scanned> {
        let is_owner = session.caller().is_owner();
        let checkout = Checkout::around(&self.folder(session.caller())?)?;
        let (recognition, survey) = session.read(|view| {
            let recognition = Recognition::of(view, &checkout, repository)?;
            Ok((recognition, Survey::of(view, &checkout)?))
        })?;

        let is_new = recognition.project.is_none();
        let files = survey.sources.files.iter().filter(|(path, _)| is_code(path)).count();
        if is_new && files == 0 && survey.skipped.is_empty() {
            let top = checkout.top.display();
            let why = format!("{top} has no Python, Rust, TypeScript or JavaScript");
            return Err(WorldError::Invalid("the project", why).into());
        }
        // An agent may have been started in any folder, so only a repository counts as its project.
        if is_new && !is_owner && checkout.branch.is_empty() {
            return Err(AccessError::OwnerOnly.into());
        }

        let mut scan =
            session.read(|view| Ok(Scan::prepare(view, &checkout, recognition, survey)?))?;
        let recorded = session.write(|writer| Ok(scan.record(writer)?))?;
        let new_stack =
            if is_new && is_owner { add_stack(session, scan.project, &checkout)? } else { None };

        let graph = &scan.graph;
        let sources = &graph.sources;
        Ok(Scanned {
            project: recorded.name,
            branch: Some(checkout.branch.clone()).filter(|branch| !branch.is_empty()),
            files,
            changed: recorded.changed_files,
            symbols: sources.all().filter(|symbol| sources[*symbol].sort != Sort::Impl).count(),
            calls: sources.files.iter().map(|(_, outline)| outline.calls.len()).sum(),
            calls_resolved: graph.resolved(),
            calls_guessed: graph.edges.iter().filter(|edge| edge.is_guess).count(),
            new_stack,
            skipped: scan.survey.skipped,
        })
    }
}

impl ScanWorld {
    /// The folder to scan. Only the owner may name one other than where they work.
    fn folder(&self, caller: &Caller) -> Result<PathBuf> {
        let here = caller.directory.clone();
        let Some(dir) = &self.dir else { return Ok(here.ok_or(ProjectError::NoFolder)?) };
        caller.require_owner()?;
        Ok(here.unwrap_or_default().join(dir))
    }
}

/// Gives the new project `id` a stack, unless it has one. Gives the new stack's name.
fn add_stack(session: &mut Session, id: EntityId, checkout: &Checkout) -> Result<Option<String>> {
    let request = session.scope_request();
    let (entry, stacks) = session.read(|view| {
        let agent = request.scope(view)?.lens.agent;
        let project = view.state(id)?.unwrap_or_default();
        Ok((ProjectEntry::of(view, agent, id, project)?, Stack::of(view, agent)?))
    })?;
    // A stack for the user's whole home would take every memory that is saved there.
    let holds_home = std::env::home_dir().is_some_and(|home| home.starts_with(&checkout.top));
    if entry.stack.is_some() || holds_home {
        return Ok(None);
    }
    let taken: Vec<_> = stacks.into_iter().map(|(_, stack)| stack.name).collect();
    let name = free_name(&entry.name, &taken);
    let project = Some(checkout.top.clone());
    let stack = session.call(AddStack { name, project, no_project: false })?;
    Ok(Some(stack.name))
}
