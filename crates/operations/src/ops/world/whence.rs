//! Choosing the project, branch and moment that a question is about.

use std::path::Path;

use meshnode_error::Result;
use meshnode_proto::EntityId;
use meshnode_session::{Session, When, project::repository};
use meshnode_store::View;
use meshnode_world::{Map, Version, git::Checkout, project::Project};
use schemars::JsonSchema;
use serde::Deserialize;

/// Which map a question is put to.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema, clap::Args)]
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

impl Whence {
    /// Loads the map of the chosen project, branch and moment.
    pub(crate) fn load_map(&self, session: &mut Session) -> Result<Map> {
        let directory = session.caller().directory.clone();
        let (id, checkout) = session.read(|view| self.find_project(view, directory.as_deref()))?;
        let version = match (self.branch.clone(), checkout) {
            (Some(branch), _) => Version::Branch(branch),
            (None, Some(checkout)) if self.at.is_some() => {
                Version::BranchIfScanned(checkout.branch)
            }
            (None, Some(checkout)) => Version::Files(checkout),
            (None, None) => Version::DefaultBranch,
        };
        session.read_at(self.at.as_ref(), None, |view| Map::load(view, id, version))
    }

    /// The project that is meant by a caller who works in `directory`. If none is named, it is the
    /// one there, and comes with its checkout.
    fn find_project(
        &self,
        view: &View,
        directory: Option<&Path>,
    ) -> Result<(EntityId, Option<Checkout>)> {
        let Some(name) = &self.project else {
            let (id, checkout) = Project::around(view, directory, repository)?;
            return Ok((id, Some(checkout)));
        };
        let unknown = match Project::named(view, name) {
            Ok((id, _)) => return Ok((id, None)),
            Err(error) => error,
        };
        let folder = directory.map(|here| here.join(name)).filter(|folder| folder.is_dir());
        let Some(folder) = folder else { return Err(unknown) };
        let (id, _) = Project::around(view, Some(&folder), repository)?;
        Ok((id, None))
    }
}
