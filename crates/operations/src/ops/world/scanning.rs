//! Putting a checkout's code into the log.

use std::{collections::BTreeSet, path::PathBuf};

use meshnode_error::Result;
use meshnode_memory::Stack;
use meshnode_proto::{EntityId, MAX_NAME_BYTES};
use meshnode_session::{AccessError, Authority, Checked, Effect, Operation, Scoping, Session};
use meshnode_store::Writer;
use meshnode_world::{
    Error as WorldError, Graph,
    belief::{Belief, Shift},
    git::Checkout,
    graph::Sources,
    ledger::{Finding, HOPS, Ledger, Note},
    outline::Sort,
    project::{Change, Project},
    survey::{Skipped, Survey},
    tree::Tree,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{ProjectEntry, projects::identify};
use crate::{Legacy, ops::AddStack};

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
    /// How many of those are new, changed or gone.
    pub changed: usize,
    /// Its modules, classes and functions.
    pub symbols: usize,
    /// Its calls.
    pub calls: usize,
    /// How many of those were found to call one of its symbols.
    pub calls_resolved: usize,
    /// How many of those are guesses.
    pub calls_guessed: usize,
    /// The stack that was just made for it.
    pub new_stack: Option<String>,
    /// What was passed over.
    pub skipped: Vec<Skipped>,
}

/// `wish`, or else that with a number, so that it is a name and none of those that are `taken`.
fn free_name(wish: &str, taken: &[String]) -> String {
    let wish = wish.replace(|c: char| c.is_control() || c == ',', "-");
    let wish = Some(wish[..wish.floor_char_boundary(MAX_NAME_BYTES - 8)].trim())
        .filter(|it| !it.is_empty())
        .unwrap_or("project");
    let mut all =
        [wish.to_owned()].into_iter().chain((2..).map(|number| format!("{wish}-{number}")));
    all.find(|name| taken.iter().all(|other| other.to_lowercase() != name.to_lowercase()))
        .unwrap_or_default()
}

/// Lowers what is believed of the symbols that differ from `old`, and of their callers.
fn invalidate(
    writer: &mut Writer,
    project: EntityId,
    graph: &Graph,
    old: &Sources,
    is_trunk: bool,
) -> Result<()> {
    let (sources, former) = (&graph.sources, old.differing(&graph.sources));
    let (mut gone, mut edited) =
        (BTreeSet::from_iter(former.into_iter().map(|it| old.key(it))), sources.differing(old));
    edited.retain(|it| gone.remove(&sources.key(*it)));
    let near = graph
        .impact(&edited, &[], HOPS)
        .into_iter()
        .map(|it| (sources.key(it.by.from), Finding::Near));
    let mut findings =
        Vec::from_iter(edited.iter().map(|it| (sources.key(*it), Finding::Edited)).chain(near));
    // Evidence is the whole project's, so what only a side branch has dropped is not gone.
    findings.extend(gone.into_iter().filter(|_| is_trunk).map(|key| (key, Finding::Gone)));
    for (id, belief) in
        Belief::of(writer, project)?.into_iter().filter(|(_, it)| it.archived.is_none())
    {
        if let Some((_, finding)) = findings.iter().find(|(key, _)| *key == belief.key) {
            writer.commit(
                id,
                if matches!(finding, Finding::Gone) { &Shift::Archive } else { &Shift::Decay },
            )?;
        }
    }
    if !findings.is_empty() {
        writer.commit(Ledger::id(writer, project)?, &Note { report: None, findings })?;
    }
    Ok(())
}

/// Gives a new project a stack, unless it has one.
fn add_stack(session: &mut Session, id: EntityId, checkout: &Checkout) -> Result<Option<String>> {
    let wish = session.scope_request();
    let (entry, taken) = session.read(|view| {
        let agent = wish.scope(view)?.lens.agent;
        let taken = Vec::from_iter(Stack::of(view, agent)?.into_iter().map(|(_, it)| it.name));
        Ok((ProjectEntry::of(view, agent, (id, view.state(id)?.unwrap_or_default()))?, taken))
    })?;
    // One for the user's whole home would take every memory that is saved there.
    if entry.stack.is_some()
        || std::env::home_dir().is_some_and(|home| home.starts_with(&checkout.top))
    {
        return Ok(None);
    }
    Ok(Some(
        session
            .call(AddStack {
                name: free_name(&entry.name, &taken),
                project: Some(checkout.top.clone()),
                no_project: false,
            })?
            .name,
    ))
}

impl Operation for ScanWorld {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::Unfiltered;
    type Output = Scanned;

    fn run(self, session: &mut Checked<Self>) -> Result<Scanned> {
        let (is_owner, here) = (session.caller().is_owner(), session.caller().directory.clone());
        if self.dir.is_some() && !is_owner {
            return Err(AccessError::OwnerOnly.into());
        }
        let folder = self.dir.map(|dir| here.clone().unwrap_or_default().join(dir)).or(here);
        let checkout =
            Checkout::around(&folder.ok_or_else(|| Legacy::BadInput("say which folder".into()))?)?;
        let ((known, marks), mut survey) =
            session.read(|view| Ok((identify(view, &checkout)?, Survey::of(view, &checkout)?)))?;
        let is_code = |path: &str| !path.ends_with(".toml") && !path.ends_with(".json");
        let files = survey.sources.files.iter().filter(|(path, _)| is_code(path)).count();
        if known.is_none() && files == 0 && survey.skipped.is_empty() {
            return Err(WorldError::Invalid(
                "the project",
                format!("{} has no Python, Rust, TypeScript or JavaScript", checkout.top.display()),
            )
            .into());
        } else if known.is_none() && !is_owner && checkout.branch.is_empty() {
            return Err(AccessError::OwnerOnly.into());
        }
        let (id, before) = session.read(|view| {
            let id = known.unwrap_or(view.named_id::<Project>(&marks[0])?.0);
            Ok((
                id,
                view.state::<Tree>(Tree::id(view, id, &checkout.branch)?)?.map(|tree| tree.head),
            ))
        })?;
        let commits =
            (before.as_ref() != Some(&checkout.head)).then(|| checkout.commits()).transpose()?;
        let graph = Graph::of(survey.sources.clone());
        let (project, changed) = session.write(|writer| {
            let (tree_id, project) = (
                Tree::id(writer, id, &checkout.branch)?,
                writer.state::<Project>(id)?.unwrap_or_default(),
            );
            let tree = writer.state::<Tree>(tree_id)?.unwrap_or_default();
            let update = tree.update(&survey, checkout.head.clone(), commits, writer.now());
            let differs = |(path, new): &(&String, &Option<_>)| {
                tree.files.get(*path).map(|it| it.outline)
                    != new.as_ref().map(|it: &meshnode_world::tree::Entry| it.outline)
            };
            let changed =
                update.files.iter().filter(differs).filter(|(path, _)| is_code(path)).count();
            for (outline, packed) in std::mem::take(&mut survey.fresh) {
                writer.commit(outline, &packed)?;
            }
            if changed > 0 && !tree.files.is_empty() {
                let is_trunk =
                    project.branches.len() <= 1 || ["main", "master"].contains(&&*checkout.branch);
                let old = tree.sources(writer, Some(&survey))?;
                invalidate(writer, id, &graph, &old, is_trunk)?;
            }
            let is_news = !update.files.is_empty() || before.is_none();
            is_news.then(|| writer.commit(tree_id, &update)).transpose()?;
            let taken = Vec::from_iter(writer.all::<Project>()?.into_iter().map(|(_, it)| it.name));
            let name = Some(project.name)
                .filter(|it| !it.is_empty())
                .unwrap_or_else(|| free_name(&checkout.name(), &taken));
            if is_news || project.is_removed || marks.iter().any(|it| !project.marks.contains(it)) {
                writer.commit(
                    id,
                    &Change::Scanned(
                        checkout.branch.clone(),
                        name.clone(),
                        marks.into_iter().collect(),
                    ),
                )?;
            }
            Ok((name, changed))
        })?;
        Ok(Scanned {
            project,
            new_stack: if is_owner && known.is_none() {
                add_stack(session, id, &checkout)?
            } else {
                None
            },
            branch: Some(checkout.branch).filter(|it| !it.is_empty()),
            files,
            changed,
            symbols: graph.sources.all().filter(|it| graph.sources[*it].sort != Sort::Impl).count(),
            calls: graph.sources.files.iter().map(|(_, it)| it.calls.len()).sum(),
            calls_resolved: graph.resolved(),
            calls_guessed: graph.edges.iter().filter(|it| it.is_guess).count(),
            skipped: survey.skipped,
        })
    }
}
