//! Why a run cannot start, or keeps nothing.

use meshnode_error::{Class, Explain};

/// Why a run cannot start, or keeps nothing.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// No command was given, and the project has no usual one.
    #[error("say how the work is tested, with --test or `meshnode world set --test COMMAND`")]
    NoTestCommand,
    /// What a model wrote cannot be run apart from the user's files, for this reason.
    #[error("there is no sandbox here for what the model writes: {0}")]
    NoSandbox(String),
    /// The run passed the limit of this name.
    #[error("it reached its limit of {0}, which --{0} raises")]
    LimitReached(&'static str),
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
        Class::Refused
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NoSandbox(_) => {
                "run it on another device, or give --no-sandbox to let that code reach all of your files and memories"
            }
            _ => return None,
        };
        Some(hint.to_owned())
    }
}
