//! The ways in which a command fails, and the exit code of each.

use std::io;

use meshnode_error::Error;

use super::Ui;

const EXIT_SUCCESS: i32 = 0;
const EXIT_FAILURE: i32 = 1;
const EXIT_MISUSE: i32 = 2;

/// Why a command ended early.
pub(super) enum Failure {
    /// The command failed. This holds the message, and a hint at what to do.
    Failed(String, Option<String>),
    /// The command was not used as intended. This holds the message and a hint.
    Misuse(String, Option<String>),
    /// The command failed, and has already printed why.
    Reported,
    /// The reader of standard output has gone, as `head` does. This counts as success.
    ClosedPipe,
}

impl Failure {
    /// A failure with a hint.
    pub fn new(message: impl Into<String>, hint: &str) -> Self {
        Self::Failed(message.into(), Some(hint.to_owned()))
    }

    /// A misuse with a hint.
    pub fn misuse(message: &str, hint: &str) -> Self {
        Self::Misuse(message.to_owned(), Some(hint.to_owned()))
    }

    /// Prints the message and the hint, if there are any, and returns the exit code.
    pub fn report(self, ui: &mut Ui) -> i32 {
        match self {
            Self::Failed(message, hint) => {
                ui.error(&message, hint.as_deref());
                EXIT_FAILURE
            }
            Self::Misuse(message, hint) => {
                ui.error(&message, hint.as_deref());
                EXIT_MISUSE
            }
            Self::Reported => EXIT_FAILURE,
            Self::ClosedPipe => EXIT_SUCCESS,
        }
    }
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error: Error = error.into();
        let is_broken_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
        if error.find().is_some_and(is_broken_pipe) {
            Self::ClosedPipe
        } else if error.is_misuse() {
            Self::Misuse(error.to_string(), error.hint())
        } else {
            Self::Failed(error.to_string(), error.hint())
        }
    }
}
