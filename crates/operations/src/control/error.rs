//! What can go wrong between a command and the daemon.

use meshnode_error::{Class, Explain};

/// Why the daemon did not do what was asked, or stands in the way.
#[derive(Debug, thiserror::Error)]
pub enum DaemonError {
    /// The home's one daemon is running, and what was asked needs it not to be.
    #[error("the daemon is running for this home")]
    Running,
    /// The daemon ended before it first answered, for this reason.
    #[error("the daemon did not start: {0}")]
    EndedAtStart(String),
    /// The daemon was started, and never answered.
    #[error("the daemon did not start within a minute")]
    StartTimedOut,
    /// The daemon was asked to stop, and still holds its lock.
    #[error("the daemon did not stop within a minute")]
    StopTimedOut,
    /// The daemon took a request, and did not answer in time.
    #[error("the daemon does not answer")]
    NoAnswer,
    /// The daemon's answer cannot be read by this build.
    #[error("the daemon is of another version; run `meshnode daemon restart`")]
    OtherVersion,
    /// The daemon, or one of its parts, failed with this message.
    #[error("{0}")]
    Failed(String),
}

impl Explain for DaemonError {
    fn class(&self) -> Class {
        match self {
            Self::Running => Class::Refused,
            _ => Class::Failed,
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Running => {
                "`meshnode daemon status` shows it, and `meshnode daemon stop` stops it"
            }
            _ => "`meshnode daemon logs` may say more",
        };
        Some(hint.to_owned())
    }
}
