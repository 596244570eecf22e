//! Why code could not be mapped, or asked about.

use meshnode_error::{Class, Explain};

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The home or a file failed.
    #[error(transparent)]
    Store(#[from] meshnode_store::Error),
    /// Git did, in these words.
    #[error("git failed: {0}")]
    Git(String),
    /// Something that was given is not what it should be.
    #[error("{0} is not valid: {1}")]
    Invalid(&'static str, String),
    /// The map has nothing of that name, but has these that are like it.
    #[error("the map has no symbol {0:?}")]
    NoSymbol(String, Vec<String>),
    /// It has all of these.
    #[error("several symbols are called {0:?}")]
    Ambiguous(String, Vec<String>),
}

impl Explain for Error {
    fn class(&self) -> Class {
        match self {
            Self::Store(_) | Self::Git(_) => Class::Failed,
            Self::NoSymbol(..) => Class::NotFound,
            Self::Invalid(..) | Self::Ambiguous(..) => Class::Invalid,
        }
    }

    fn hint(&self) -> Option<String> {
        match self {
            Self::NoSymbol(_, alike) if alike.is_empty() => {
                Some("write the end of its full name, or FILE:LINE".to_owned())
            }
            Self::NoSymbol(_, alike) => Some(format!("these are like it: {}", first_few(alike))),
            Self::Ambiguous(_, all) => Some(format!("write one of: {}", first_few(all))),
            _ => None,
        }
    }

    fn inner(&self) -> Option<&dyn Explain> {
        match self {
            Self::Store(error) => Some(error),
            _ => None,
        }
    }
}

/// The first few of `symbols`, as a list for a hint.
fn first_few(symbols: &[String]) -> String {
    const MOST: usize = 12;
    if symbols.len() > MOST {
        symbols[..MOST].join(", ") + ", and more"
    } else {
        symbols.join(", ")
    }
}

/// Why there is no project, or not enough of one, for what was asked.
#[derive(Debug, thiserror::Error)]
pub enum ProjectError {
    /// The caller is in no project that was scanned.
    #[error("this folder is in no project that was scanned")]
    NotScanned {
        /// The names of the projects that were.
        known: Vec<String>,
    },
    /// The project was first scanned later than the moment asked about.
    #[error("that project had not been scanned then")]
    NotScannedThen,
    /// The map is from the log, and the project's files are needed.
    #[error(
        "{what} needs the project's files; run it in a checkout, with no --project, --branch or --at"
    )]
    NeedsCheckout {
        /// What needs them, such as "the diff".
        what: String,
    },
    /// A scan was given no folder, by a caller that works in none.
    #[error("say which folder")]
    NoFolder,
}

impl Explain for ProjectError {
    fn class(&self) -> Class {
        match self {
            Self::NotScanned { .. } => Class::NotFound,
            Self::NotScannedThen | Self::NeedsCheckout { .. } => Class::Refused,
            Self::NoFolder => Class::Invalid,
        }
    }

    fn hint(&self) -> Option<String> {
        let Self::NotScanned { known } = self else { return None };
        if known.is_empty() {
            return Some("`meshnode world scan DIR` maps one".to_owned());
        }
        let names = known.join(", ");
        Some(format!("map it with `meshnode world scan`, or give --project with one of: {names}"))
    }

    fn is_misuse(&self) -> bool {
        matches!(self, Self::NoFolder)
    }
}
