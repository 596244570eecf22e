//! Why a client's settings cannot be changed.

use std::path::PathBuf;

use meshnode_error::{Class, Explain};

/// A failure to connect or disconnect a client. Nothing was changed.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// A file cannot be changed safely.
    #[error("{path} cannot be edited: {why}")]
    NotEditable {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// The system knows no home directory for the user.
    #[error("there is no home directory to find the client's settings in")]
    NoHomeDirectory,
    /// A project was named for a client that has only the user's settings.
    #[error("Claude Desktop has no settings for one project")]
    NoProjectSettings,
    /// The project that was named is the user's home folder.
    #[error("your home folder holds your own settings, and is no project; leave out --project")]
    HomeIsNoProject,
}

impl Explain for ClientError {
    fn class(&self) -> Class {
        if self.is_misuse() { Class::Invalid } else { Class::Refused }
    }

    fn hint(&self) -> Option<String> {
        match self {
            Self::NotEditable { .. } => {
                Some("nothing was changed; correct that file, and try again".to_owned())
            }
            _ => None,
        }
    }

    fn is_misuse(&self) -> bool {
        matches!(self, Self::NoProjectSettings)
    }
}
