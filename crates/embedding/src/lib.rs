//! The sentence model all-MiniLM-L6-v2: fetching it, and turning texts into vectors with it.
//!
//! This crate knows nothing of memories. It uses the network only in [`fetch`].

mod bert;
mod files;
mod model;

use std::{io, path::PathBuf};

pub use files::{BYTES, Origin, fetch, is_fetched};
use meshnode_error::{Class, Explain};
pub use model::{DIMENSIONS, Model};

/// The model's name at its hub.
pub const NAME: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to fetch or run the model.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be downloaded.
    #[error("{0} could not be downloaded: {1}")]
    Download(String, String),
    /// A file's hash is not the published one.
    #[error("{0} is not the file that {NAME} was published with")]
    WrongFile(String),
    /// The system refused a file operation.
    #[error("{0}: {1}")]
    Io(PathBuf, io::Error),
    /// The model's files do not load or run.
    #[error("the embedding model cannot be run: {0}")]
    Broken(String),
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

impl From<tokenizers::Error> for Error {
    fn from(error: tokenizers::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

impl Explain for Error {
    fn class(&self) -> Class {
        Class::Failed
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Broken(_) => {
                "`meshnode model pull` mends its files, and `search --words` does without it"
            }
            Self::Download(..) => {
                "check the connection and try again, or give a folder with --from"
            }
            Self::WrongFile(_) | Self::Io(..) => {
                "--from needs the unchanged tokenizer.json and model.safetensors of all-MiniLM-L6-v2"
            }
        };
        Some(hint.to_owned())
    }
}
