//! One project's code, loaded so that questions can be put to it.

use meshnode_error::{Noun, Result, UnknownName};
use meshnode_proto::EntityId;
use meshnode_store::View;

use crate::{
    Graph, ProjectError, git::Checkout, ledger::Ledger, project::Project, survey::Survey,
    tree::Tree,
};

/// One project's code, with what is known of it.
pub struct Map {
    /// The project's id.
    pub id: EntityId,
    /// The project's state.
    pub project: Project,
    /// The checkout that the code was read from just now, unless it is from the log.
    pub checkout: Option<Checkout>,
    /// The branch, as it was last scanned.
    pub tree: Tree,
    /// The code.
    pub graph: Graph,
    /// The evidence about the code.
    pub ledger: Ledger,
}

/// Which version of a project's code is loaded.
pub enum Version {
    /// The files of this checkout, as they are now.
    Files(Checkout),
    /// The last scan of this branch.
    Branch(String),
    /// The last scan of this branch if it has had one, and otherwise of the default branch.
    BranchIfScanned(String),
    /// The last scan of main or master, or else of the branch that was last found changed.
    DefaultBranch,
}

impl Version {
    /// The branch whose last scan goes with this version.
    fn branch<'a>(&'a self, project: &'a Project) -> &'a str {
        match self {
            Self::Branch(branch) => branch,
            Self::Files(Checkout { branch, .. }) | Self::BranchIfScanned(branch)
                if project.branches.contains_key(branch) =>
            {
                branch
            }
            _ => {
                let branches = project.branches.iter();
                let best = branches.max_by_key(|(name, changed)| (is_trunk(name), **changed));
                best.map_or("", |(name, _)| name)
            }
        }
    }
}

/// Whether `branch` has a name that a project's main line usually has.
pub(crate) fn is_trunk(branch: &str) -> bool {
    matches!(branch, "main" | "master")
}

impl Map {
    /// Loads this `version` of the project `id`. `view` may be of the past.
    pub fn load(view: &View, id: EntityId, version: Version) -> Result<Self> {
        let project = view.state::<Project>(id)?.ok_or(ProjectError::NotScannedThen)?;
        let branch = version.branch(&project);
        let Some(tree) = view.state::<Tree>(Tree::id(view, id, branch)?)? else {
            let name = branch.to_owned();
            let known = project.branches.keys().cloned().collect();
            return Err(UnknownName { what: Noun::new("branch"), name, known }.into());
        };
        let (sources, checkout) = match version {
            Version::Files(checkout) => (Survey::of(view, &checkout)?.sources, Some(checkout)),
            _ => (tree.sources(view, None)?, None),
        };
        let graph = Graph::of(sources);
        Ok(Self { id, project, checkout, tree, graph, ledger: Ledger::of(view, id)? })
    }

    /// The project's checkout, which `what` cannot do without.
    pub fn checkout(&self, what: &str) -> Result<&Checkout> {
        let missing = || ProjectError::NeedsCheckout { what: what.to_owned() };
        Ok(self.checkout.as_ref().ok_or_else(missing)?)
    }
}

#[test]
fn the_default_branch_is_the_trunk_or_else_the_latest() {
    use meshnode_proto::Time;

    let mut project = Project::default();
    project.branches.insert("new".to_owned(), Time(3));
    project.branches.insert("old".to_owned(), Time(2));
    assert_eq!(Version::DefaultBranch.branch(&project), "new");
    project.branches.insert("main".to_owned(), Time(1));
    assert_eq!(Version::BranchIfScanned("old".to_owned()).branch(&project), "old");
    assert_eq!(Version::BranchIfScanned("other".to_owned()).branch(&project), "main");
    assert_eq!(Version::Branch("other".to_owned()).branch(&project), "other");
}
