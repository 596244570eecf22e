//! The operations on the map of code.

mod beliefs;
mod calls;
mod drawing;
pub(super) mod entries;
mod goals;
mod impact;
mod projects;
mod reports;
mod risks;
mod scanning;

pub use beliefs::{BelieveOfCode, CodeBeliefEntry, CodeBeliefs, WeighCodeBelief};
pub use calls::{CallEntry, Calls};
pub use drawing::{Draw, Drawing};
pub use goals::{CodeGoals, DecideGoal, GoalEntry, RunGoal};
pub use impact::{Impact, Impacted, Misfit, Misfits, Touched};
use meshnode_error::{Noun, Result, UnknownName};
use meshnode_proto::EntityId;
use meshnode_session::{Session, When};
use meshnode_world::{
    Graph, Ref, git::Checkout, ledger::Ledger, project::Project, survey::Survey, tree::Tree,
};
pub(crate) use projects::Terms as ProjectTerms;
pub use projects::{ProjectEntry, Projects, RemoveProject, SetProject};
pub use reports::{ReadReport, ReportRead};
pub use risks::{Cycle, Cycles, Gap, Gaps, HotSpot, HotSpots};
pub use scanning::{ScanWorld, Scanned};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Legacy;

/// Which map a question is put to.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Whence {
    /// The project, by its name or folder, as it was last scanned [default: this folder's, as its files are now]
    #[arg(long, value_name = "NAME")]
    pub project: Option<String>,
    /// Its branch [default: main or master, or else the last that a scan found changed]
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,
    /// Ask the map as it was then
    #[arg(long, value_name = "TIME|HASH")]
    pub at: Option<When>,
}

/// Where a symbol is.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Spot {
    /// Its full name.
    pub symbol: String,
    /// Its file.
    pub file: String,
    /// A line of that.
    pub line: u32,
}

/// One project's code, with what is known of it.
pub(crate) struct Map {
    pub id: EntityId,
    pub project: Project,
    /// The checkout that it was read from just now, unless it is from the log.
    pub checkout: Option<Checkout>,
    pub tree: Tree,
    pub graph: Graph,
    pub ledger: Ledger,
}

impl Whence {
    pub(crate) fn map(&self, session: &mut Session) -> Result<Map> {
        let directory = session.caller().directory.clone();
        let (id, checkout) = session.read(|view| match &self.project {
            Some(name) => {
                let by_name = Noun::new("project").added_by("world scan").find(
                    name,
                    Project::all(view)?,
                    |(_, it)| &it.name,
                );
                let folder =
                    directory.as_ref().map(|here| here.join(name)).filter(|it| it.is_dir());
                match (by_name, folder) {
                    (Err(_), Some(folder)) => Ok((projects::at_hand(view, Some(&folder))?.0, None)),
                    (by_name, _) => Ok((by_name?.0, None)),
                }
            }
            None => projects::at_hand(view, directory.as_deref())
                .map(|(id, checkout)| (id, Some(checkout))),
        })?;
        let own = checkout.as_ref().map(|it| it.branch.clone());
        let checkout = checkout.filter(|_| self.branch.is_none() && self.at.is_none());
        session.read_at(self.at.as_ref(), None, |view| {
            let project = view
                .state::<Project>(id)?
                .ok_or_else(|| Legacy::Cannot("that project had not been scanned then".into()))?;
            let latest = project
                .branches
                .iter()
                .max_by_key(|(name, time)| (["main", "master"].contains(&name.as_str()), **time))
                .map(|(name, _)| name.clone());
            let branch = self
                .branch
                .clone()
                .or(own.filter(|it| project.branches.contains_key(it)))
                .or(latest)
                .unwrap_or_default();
            let known = || project.branches.keys().cloned().collect();
            let tree = view.state::<Tree>(Tree::id(view, id, &branch)?)?.ok_or_else(|| {
                UnknownName { what: Noun::new("branch"), name: branch, known: known() }
            })?;
            let sources = match &checkout {
                Some(checkout) => Survey::of(view, checkout)?.sources,
                None => tree.sources(view, None)?,
            };
            Ok(Map {
                id,
                project,
                checkout,
                tree,
                graph: Graph::of(sources),
                ledger: Ledger::of(view, id)?,
            })
        })
    }
}

impl Map {
    fn spot(&self, it: Ref) -> Spot {
        spot(&self.graph, it)
    }

    /// Its checkout, which `what` cannot do without.
    pub fn checkout(&self, what: &str) -> Result<&Checkout> {
        Ok(self.checkout.as_ref().ok_or_else(|| Legacy::Cannot(format!("{what} needs the project's files; run it in a checkout, with no --project, --branch or --at")))?)
    }
}

fn spot(graph: &Graph, it: Ref) -> Spot {
    Spot {
        symbol: graph.name(it),
        file: graph.sources.path(it).to_owned(),
        line: graph.sources[it].lines[0],
    }
}
