//! Why a job cannot be defined, approved or started.

use meshnode_error::{Class, Explain};

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. None of these leaves anything changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The home failed.
    #[error(transparent)]
    Store(#[from] meshnode_store::Error),
    /// Something that was given is not what it should be.
    #[error("{0} is not valid: {1}")]
    Invalid(&'static str, String),
    /// A schedule has no next time.
    #[error("the schedule {0:?} never comes: no date fits its day and month")]
    Never(String),
    /// This device knows no such zone.
    #[error("there is no time zone called {0:?}")]
    NoZone(String),
    /// A job's program cannot be run here.
    #[error("there is no program {0:?} that this device can run")]
    NoProgram(String),
    /// Its directory is not here.
    #[error("this device has no directory {0:?}")]
    NoDirectory(String),
    /// Its script is not in the log.
    #[error("there is no script {0:?}")]
    NoScript(String),
    /// A secret that it names is not here.
    #[error("this device has no secret {0}")]
    NoSecret(String),
    /// It is running, and may not overlap.
    #[error("the job {0} is running already")]
    Running(String),
}

impl Error {
    pub(crate) fn invalid<T>(what: &'static str, why: impl ToString) -> Result<T> {
        Err(Self::Invalid(what, why.to_string()))
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Store(error.into())
    }
}

impl Explain for Error {
    fn class(&self) -> Class {
        match self {
            Self::Running(_) => Class::Refused,
            Self::Store(_) => Class::Failed,
            _ => Class::Invalid,
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Invalid("the schedule", _) => {
                "\"30 2 * * mon-fri\" is 02:30 on weekdays; keep the quotes"
            }
            Self::NoZone(_) => {
                "write one like Europe/Berlin or UTC; the list is the system's tzdata"
            }
            Self::NoProgram(name) if name.contains(' ') => {
                "no shell reads the command; leave out the quotes, or write -- sh -c 'COMMAND'"
            }
            Self::NoProgram(_) => {
                "check its name, and that it is executable; for another device's job, give --on DEVICE"
            }
            Self::NoDirectory(_) => "make it, or choose another with --dir",
            Self::NoScript(_) => {
                "`meshnode script list` shows them, and `meshnode script add` makes one"
            }
            Self::NoSecret(_) => "`meshnode secret set NAME` stores one here",
            Self::Running(_) => "wait for it, or stop it with `meshnode job cancel`",
            _ => return None,
        };
        Some(hint.to_owned())
    }

    fn is_misuse(&self) -> bool {
        matches!(self, Self::NoZone(_) | Self::Never(_) | Self::Invalid(..))
    }

    fn advice(&self) -> Option<&'static str> {
        // The hint, which the model then gets, shows the right form.
        None
    }

    fn inner(&self) -> Option<&dyn Explain> {
        match self {
            Self::Store(error) => Some(error),
            _ => None,
        }
    }
}
