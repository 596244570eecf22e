//! Choosing the places to sync through.

use std::path::Path;

use meshnode_error::{Noun, Result, UnknownName};
use meshnode_mesh::{Backend, Use};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, Session};

/// The sorts of backend.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum BackendKind {
    /// A directory that Syncthing, a network share or a USB stick carries
    Folder,
    /// Any git remote that you can push to
    Git,
}

/// Adds a place to sync through.
#[derive(Debug, clap::Args)]
pub struct AddBackend {
    /// The sort of place
    #[arg(ignore_case = true)]
    pub kind: BackendKind,
    /// Its path or URL
    #[arg(value_name = "WHERE")]
    pub location: String,
}

impl AddBackend {
    pub(crate) fn add(self, session: &mut Session, purpose: Use) -> Result<String> {
        session.store()?;
        let backend = match self.kind {
            BackendKind::Folder => Backend::folder(self.location.as_ref(), &session.home),
            BackendKind::Git => Backend::git(&self.location, &session.home),
        }?;
        session.write(|writer| Ok(backend.add(writer, purpose)?))?;
        Ok(backend.to_string())
    }
}

impl Operation for AddBackend {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = String;

    fn run(self, session: &mut Checked<Self>) -> Result<String> {
        self.add(session, Use::Sync)
    }
}

/// Stops syncing through a place. Its files stay.
#[derive(Debug, clap::Args)]
pub struct RemoveBackend {
    /// The place, as `status` shows it
    #[arg(value_name = "WHERE")]
    pub location: String,
}

impl RemoveBackend {
    pub(crate) fn remove(self, session: &mut Session, purpose: Use) -> Result<String> {
        let (path, home) = (Path::new(&self.location), session.home.clone());
        let spellings = [path.canonicalize(), std::path::absolute(path), Ok(path.to_owned())];
        let is_meant = |backend: &&Backend| {
            spellings.iter().flatten().any(|path| *path == backend.to_string())
        };
        session.write(|writer| {
            let all = Backend::all(writer, purpose)?;
            let backend = all.iter().find(is_meant).ok_or_else(|| UnknownName {
                what: Noun::new("backend").added_by("sync add-backend"),
                name: self.location.clone(),
                known: all.iter().map(Backend::to_string).collect(),
            })?;
            backend.remove(writer, purpose, &home)?;
            Ok(backend.to_string())
        })
    }
}

impl Operation for RemoveBackend {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = String;

    fn run(self, session: &mut Checked<Self>) -> Result<String> {
        self.remove(session, Use::Sync)
    }
}
