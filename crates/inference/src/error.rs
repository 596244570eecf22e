//! Why a model cannot be added, or gave no answer.

use std::{path::PathBuf, time::Duration};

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
    /// `models.toml` is not valid.
    #[error("{0}, line {1}: {2}")]
    Settings(PathBuf, usize, String),
    /// A server could not be asked for its models.
    #[error("{0} did not list its models: {1}")]
    Listing(String, Failure),
    /// There is nothing to ask.
    #[error("this device has no model")]
    NoModel,
    /// There is nothing that may be asked.
    #[error("that is local-only, and no model here is one that may have it")]
    NoLocalModel,
    /// Each of these was tried.
    #[error("no model answered: {}", Vec::from_iter(.0.iter().map(|(name, why)| format!("{name}: {why}"))).join("; "))]
    NoAnswer(Vec<(String, Failure)>),
}

/// Why one call failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// No connection was made.
    #[error("it could not be reached ({0})")]
    Unreachable(String),
    /// It answered with this status and these words, and perhaps said when to try again.
    #[error("it answered {0}: {1}")]
    Status(u16, String, Option<Duration>),
    /// It stopped sending.
    #[error("it was silent for {} s", .0.as_secs())]
    Silent(Duration),
    /// Its answer ended early, or is not in its dialect.
    #[error("its answer broke off: {0}")]
    BrokeOff(String),
    /// Its answer has no text.
    #[error("its answer was empty")]
    Empty,
    /// It never came to an answer.
    #[error("it was still calling tools after {0} rounds")]
    Endless(usize),
    /// The prompt is local-only, and the model is not.
    #[error("it is not one of the household's own")]
    NotLocal,
    /// Unattended calls have used the day's tokens.
    #[error("today's budget for unattended calls is spent")]
    OverBudget,
    /// The caller has gone.
    #[error("nobody is listening")]
    Unheard,
}

impl Failure {
    /// Whether the server has refused a prompt for its tools.
    pub fn refuses_tools(&self) -> bool {
        matches!(self, Self::Status(400 | 422 | 500, words, _) if words.to_lowercase().contains("tool"))
    }
}

impl Explain for Error {
    fn class(&self) -> Class {
        match self {
            Self::Invalid(..) => Class::Invalid,
            Self::NoModel | Self::NoLocalModel | Self::Settings(..) => Class::Refused,
            Self::Store(_) | Self::Listing(..) | Self::NoAnswer(_) => Class::Failed,
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Settings(..) => "correct or delete that line",
            Self::NoModel => "start Ollama and pull a model, or see `meshnode model add --help`",
            Self::NoLocalModel => {
                "start Ollama, or add a home server's model with `meshnode model add … --local`"
            }
            Self::Listing(_, Failure::Status(401 | 403, ..)) => "give its key with --key-file",
            Self::Listing(..) => "check that the server is running, and its --url",
            Self::NoAnswer(all) if all.iter().any(|(_, why)| *why == Failure::OverBudget) => {
                "nothing was recorded; `daily_budget` in models.toml raises the budget"
            }
            Self::NoAnswer(_) => "nothing was recorded; `meshnode model test` tries each",
            _ => return None,
        };
        Some(hint.to_owned())
    }

    fn inner(&self) -> Option<&dyn Explain> {
        match self {
            Self::Store(error) => Some(error),
            _ => None,
        }
    }
}
