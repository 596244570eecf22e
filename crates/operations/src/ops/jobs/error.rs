//! What can be wrong with the input of an operation on jobs.

use meshnode_error::{Class, Explain};

/// Why a request about a job cannot be understood.
#[derive(Debug, thiserror::Error)]
pub enum JobInputError {
    /// A new job, or a new time zone, has nothing that says when the job runs.
    #[error("say when it runs, with --cron, --at or --persistent")]
    NoTrigger,
    /// This was given as a one-off job's time, and is no time.
    #[error("{0:?} is not a time; write one like \"2027-03-01 09:00\" or \"in 2 hours\"")]
    NotATime(String),
    /// This time of a one-off job is in the past.
    #[error("the time {0:?} has passed")]
    TimePassed(String),
    /// A schedule was given no time zone, and this device's zone has no name to give other devices.
    #[error("this device's time zone has no name; set TZ to one such as Europe/Berlin")]
    NamelessZone,
    /// A job was to be placed on this device, which is no longer a member.
    #[error("the device {0} was removed")]
    RemovedDevice(String),
    /// An edit names no change.
    #[error("say what is to change")]
    NoChange,
    /// More of a job's times were asked for than are ever listed.
    #[error("at most {most} times are listed")]
    TooManyTimes {
        /// The limit.
        most: usize,
    },
    /// The time after which a job's times are to be listed cannot be read.
    #[error("{why}")]
    BadStart {
        /// What is wrong with it.
        why: String,
    },
    /// An import of jobs was limited to a stack.
    #[error("jobs belong to no stack, so nothing was imported; import them with no --stack")]
    ImportIntoStack,
}

impl Explain for JobInputError {
    fn class(&self) -> Class {
        if self.is_misuse() { Class::Invalid } else { Class::Refused }
    }

    fn is_misuse(&self) -> bool {
        !matches!(self, Self::NamelessZone | Self::RemovedDevice(_))
    }
}
