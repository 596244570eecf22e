//! Why a run cannot start, or keeps nothing.

use meshnode_error::{Class, Explain};
use meshnode_proto::IdPrefix;

use super::Limit;

/// Why a run cannot start, keeps nothing, or cannot be found.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The task is empty, or too long.
    #[error("a task must have some text, and at most 32 KiB; a plan's is its `# Title`")]
    BadTask,
    /// There is no commit to start from.
    #[error("this folder is in no git repository that has a commit")]
    NoRepository,
    /// No run has that id.
    #[error("no run has the id {0}")]
    NoSuchRun(IdPrefix),
    /// No command was given, and the project has no usual one.
    #[error("say how the work is tested, with --test or `meshnode world set --test COMMAND`")]
    NoTestCommand,
    /// What a model wrote cannot be run apart from the user's files, for this reason.
    #[error("there is no sandbox here for what the model writes: {0}")]
    NoSandbox(String),
    /// The run passed this limit.
    #[error("it reached its limit of {0}, which --{0} raises")]
    LimitReached(Limit),
    /// The models changed no file.
    #[error("it changed nothing")]
    NoChange,
    /// The shell could not start the test command, and said this.
    #[error("its test command cannot be run: {0}")]
    TestsCannotRun(String),
    /// The tests fail, and no more corrections are tried.
    #[error("the tests still fail after {rounds} rounds of correction: {gist}")]
    TestsFail {
        /// How often the work was corrected.
        rounds: usize,
        /// The line that best says what failed.
        gist: String,
    },
}

impl Explain for RunError {
    fn class(&self) -> Class {
        match self {
            Self::BadTask => Class::Invalid,
            Self::NoSuchRun(_) => Class::NotFound,
            _ => Class::Refused,
        }
    }

    fn is_misuse(&self) -> bool {
        matches!(self, Self::BadTask)
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NoSandbox(_) => {
                "run it on another device, or give --no-sandbox to let that code reach all of your files and memories"
            }
            Self::NoSuchRun(_) => "`meshnode agent runs` shows them",
            _ => return None,
        };
        Some(hint.to_owned())
    }
}
