//! Another program's settings file, changed as little as can be.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use meshnode_error::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::ClientError;

/// A file, with the text that it is to have.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Edited {
    /// Where it is.
    pub path: PathBuf,
    /// Whether it was there before.
    pub existed: bool,
    // The texts are never shown: they hold other servers' keys.
    #[serde(skip)]
    old: String,
    #[serde(skip)]
    new: String,
}

const MARK: &str = "\u{feff}";

impl Edited {
    pub(super) fn open(path: PathBuf) -> Result<Self> {
        let old = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                return Err(
                    ClientError::NotEditable(path, "it is not UTF-8 text".to_owned()).into()
                );
            }
            read => Some(read.map_err(meshnode_store::Error::at(&path))?),
        };
        let (existed, old) = (old.is_some(), old.unwrap_or_default());
        Ok(Self { path, existed, new: old.clone(), old })
    }

    /// Has `edit` give its new text, or `None` if it is right as it is.
    pub(super) fn edit(
        &mut self,
        edit: impl FnOnce(&str) -> Result<Option<String>, String>,
    ) -> Result<()> {
        let text = self.new.trim_start_matches(MARK);
        if let Some(new) =
            edit(text).map_err(|why| ClientError::NotEditable(self.path.clone(), why))?
        {
            self.new.replace_range(self.new.len() - text.len().., &new);
        }
        Ok(())
    }

    pub(super) fn is_changed(&self) -> bool {
        self.new != self.old
    }

    /// Renaming over a file would take no notice of its being read-only.
    pub(super) fn check_writable(&self) -> Result<()> {
        match self.path.metadata().is_ok_and(|about| about.permissions().readonly()) {
            true => {
                Err(ClientError::NotEditable(self.path.clone(), "it is read-only".to_owned())
                    .into())
            }
            false => Ok(()),
        }
    }

    /// Replaces it in one step. It keeps its permissions, and a link to it stays a link.
    pub fn save(&self) -> Result<()> {
        // It was read, so its links have an end, though there may be no file there yet.
        let target = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
        let path =
            std::iter::successors(Some(self.path.clone()), target).last().unwrap_or_default();
        let folder = path.parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(folder).map_err(meshnode_store::Error::at(folder))?;
        let permissions = path.metadata().map(|about| about.permissions());
        meshnode_store::write_atomically(&path, self.new.as_bytes())?;
        let kept =
            permissions.map_or(Ok(()), |permissions| fs::set_permissions(&path, permissions));
        Ok(kept.map_err(meshnode_store::Error::at(&path))?)
    }
}
