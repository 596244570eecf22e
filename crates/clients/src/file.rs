//! Another program's settings file, changed as little as can be.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use meshnode_error::Result;
use meshnode_store::{Error as StoreError, write_atomically};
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

/// Windows editors may start a file with this. It is kept, but hidden from the parsers.
const BYTE_ORDER_MARK: &str = "\u{feff}";

impl Edited {
    /// Reads the file at `path`. One that is not there counts as empty.
    pub(super) fn open(path: PathBuf) -> Result<Self> {
        let text = match fs::read_to_string(&path) {
            Ok(text) => Some(text),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                return Err(not_editable(&path, "it is not UTF-8 text").into());
            }
            Err(error) => return Err(StoreError::at(&path)(error).into()),
        };
        let existed = text.is_some();
        let old = text.unwrap_or_default();
        Ok(Self { path, existed, new: old.clone(), old })
    }

    /// Has `edit` give its new text, or `None` if it is right as it is, or why it cannot be edited.
    pub(super) fn edit(
        &mut self,
        edit: impl FnOnce(&str) -> Result<Option<String>, String>,
    ) -> Result<()> {
        let text = self.new.trim_start_matches(BYTE_ORDER_MARK);
        let start = self.new.len() - text.len();
        if let Some(edited) = edit(text).map_err(|why| not_editable(&self.path, &why))? {
            self.new.replace_range(start.., &edited);
        }
        Ok(())
    }

    pub(super) fn is_changed(&self) -> bool {
        self.new != self.old
    }

    /// Fails if the file is read-only. Renaming over it would take no notice of that.
    pub(super) fn check_writable(&self) -> Result<()> {
        if self.path.metadata().is_ok_and(|metadata| metadata.permissions().readonly()) {
            return Err(not_editable(&self.path, "it is read-only").into());
        }
        Ok(())
    }

    /// Replaces the file in one step. It keeps its permissions, and a link to it stays a link.
    pub fn save(&self) -> Result<()> {
        // It was read, so its links have an end, though there may be no file there yet.
        let mut path = self.path.clone();
        while let Some(target) = link_target(&path) {
            path = target;
        }
        let folder = path.parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(folder).map_err(StoreError::at(folder))?;
        let old_metadata = path.metadata();
        write_atomically(&path, self.new.as_bytes())?;
        if let Ok(metadata) = old_metadata {
            fs::set_permissions(&path, metadata.permissions()).map_err(StoreError::at(&path))?;
        }
        Ok(())
    }
}

/// Where `path` leads, if it is a symbolic link.
fn link_target(path: &Path) -> Option<PathBuf> {
    let target = path.read_link().ok()?;
    Some(path.parent()?.join(target))
}

fn not_editable(path: &Path, why: &str) -> ClientError {
    ClientError::NotEditable { path: path.to_owned(), why: why.to_owned() }
}
