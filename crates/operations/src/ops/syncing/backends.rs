//! Choosing the places to sync through.

use std::path::{self, Path};

use meshnode_error::{Noun, Result, UnknownName};
use meshnode_mesh::{Backend, Use};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, Session};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::entry::InputError;

/// The sorts of backend.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum BackendKind {
    /// A directory that Syncthing, a network share or a USB stick carries
    Folder,
    /// Any git remote that you can push to
    Git,
}

impl BackendKind {
    pub(super) fn of(backend: &Backend) -> Self {
        match backend {
            Backend::Folder { .. } => Self::Folder,
            Backend::Git { .. } => Self::Git,
        }
    }
}

/// Adds a place to sync through.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct AddBackend {
    /// The sort of place
    #[arg(ignore_case = true)]
    pub kind: BackendKind,
    /// Its path or URL
    #[arg(value_name = "WHERE")]
    pub location: String,
}

impl AddBackend {
    /// The same operation, for a caller whose working folder is not this process's.
    pub(super) fn refusing_relative_folder(self) -> AbsoluteFolderOnly<Self> {
        let folder = (self.kind == BackendKind::Folder).then(|| self.location.clone());
        AbsoluteFolderOnly { folder, operation: self }
    }

    /// Adds the place to the backends for `purpose`, and returns its full location.
    pub(super) fn add(self, session: &mut Session, purpose: Use) -> Result<String> {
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

/// Runs an operation that adds a place, unless its `location` is a folder with a relative path.
///
/// The input's schema cannot say this, since a `location` of another kind is no path.
pub(super) struct AbsoluteFolderOnly<O> {
    /// The `location`, if it is a folder.
    pub folder: Option<String>,
    pub operation: O,
}

impl<O: Operation> Operation for AbsoluteFolderOnly<O> {
    const AUTHORITY: Authority = O::AUTHORITY;
    const EFFECT: Effect = O::EFFECT;
    const SCOPING: Scoping = O::SCOPING;
    type Output = O::Output;

    fn run(self, session: &mut Checked<Self>) -> Result<O::Output> {
        if self.folder.is_some_and(|folder| Path::new(&folder).is_relative()) {
            let property = "location".to_owned();
            let expected = "an absolute path".to_owned();
            return Err(InputError::WrongForm { property, expected }.into());
        }
        session.call(self.operation)
    }
}

/// Stops syncing through a place. Its files stay.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct RemoveBackend {
    /// The place, as `status` shows it
    #[arg(value_name = "WHERE")]
    pub location: String,
}

impl RemoveBackend {
    /// Takes the place off the backends for `purpose`, and returns its full location.
    pub(super) fn remove(self, session: &mut Session, purpose: Use) -> Result<String> {
        let home = session.home.clone();
        let typed = Path::new(&self.location);
        // A folder that is gone has no canonical path, and a URL is no path at all.
        let spellings = [typed.canonicalize(), path::absolute(typed), Ok(typed.to_owned())];
        let is_meant = |backend: &&Backend| {
            spellings.iter().flatten().any(|spelling| *spelling == backend.to_string())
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
