//! How a command ends badly.

use std::io;

use meshnode_error::Error;

use super::Ui;

pub(super) enum Failure {
    /// Exit 1, saying what happened and what to do.
    Failed(String, Option<String>),
    /// Exit 2: the command was not used as intended.
    Misuse(String, Option<String>),
    /// Exit 1. The command has said why.
    Reported,
    /// The reader of standard output has gone, as `head` does. That is no failure.
    ClosedPipe,
}

impl Failure {
    pub fn new(message: impl Into<String>, hint: &str) -> Self {
        Self::Failed(message.into(), Some(hint.to_owned()))
    }

    pub fn misuse(message: &str, hint: &str) -> Self {
        Self::Misuse(message.to_owned(), Some(hint.to_owned()))
    }

    /// Says what is still to be said, and gives the exit code.
    pub fn report(self, ui: &mut Ui) -> i32 {
        match self {
            Self::Failed(message, hint) => ui.error(&message, hint.as_deref()),
            Self::Misuse(message, hint) => {
                ui.error(&message, hint.as_deref());
                return 2;
            }
            Self::Reported => {}
            Self::ClosedPipe => return 0,
        }
        1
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
