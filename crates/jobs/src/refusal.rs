//! Why the household's rules do not allow a change to a job or a script.

use meshnode_error::{Class, Explain};
use meshnode_proto::EntityId;

/// A request that is well formed, and is refused as things stand.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// A job has this name.
    #[error("there is a job named {0:?} already")]
    JobExists(String),
    /// A script has this name.
    #[error("there is a script named {0:?} already")]
    ScriptExists(String),
    /// Two devices each made a job of one name while apart.
    #[error("more than one job is named {name:?}")]
    SameName {
        /// The name.
        name: String,
        /// The jobs that have it.
        ids: Vec<EntityId>,
    },
    /// An agent tried to change another's job or script.
    #[error("an agent may change only the jobs and scripts that it made")]
    NotItsOwn,
    /// This job was removed, and can only be read.
    #[error("the job {0} was removed")]
    Removed(String),
    /// No device that was meant has approved this job as it is.
    #[error("the job {0} is not approved where it would run")]
    NotApproved(String),
    /// A job can be approved only on its own device.
    #[error("the job {job} is for {device}, and can be approved only there")]
    PlacedElsewhere {
        /// The job's name.
        job: String,
        /// The name of its device.
        device: String,
    },
    /// The job is not the one that the owner was shown.
    #[error("the job has changed since it was shown")]
    JobChanged,
    /// A persistent job cannot be run just once.
    #[error(
        "a persistent job runs whenever it is not paused; `meshnode job resume` starts it again"
    )]
    Persistent,
    /// A job still runs this script.
    #[error("a job still runs the script {0}")]
    ScriptInUse(String),
    /// Changing the script would settle a conflict that only the owner is shown.
    #[error(
        "two devices changed that script at once, and the owner must first settle that with `meshnode conflicts`"
    )]
    ScriptInConflict,
}

impl Explain for Refusal {
    fn class(&self) -> Class {
        match self {
            Self::NotItsOwn => Class::Forbidden,
            _ => Class::Refused,
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::JobExists(_) => "choose another name, or change it with `meshnode job edit`",
            Self::ScriptExists(_) => {
                "choose another name, or change it with `meshnode script edit`"
            }
            Self::SameName { ids, .. } => {
                let ids: Vec<_> = ids.iter().map(EntityId::short).collect();
                return Some(format!("use one of their ids: {}", ids.join(", ")));
            }
            Self::NotApproved(_) => "the owner can run `meshnode job approve NAME` on that device",
            Self::JobChanged => "read it again, and approve that",
            Self::ScriptInUse(_) => {
                "`meshnode script list` shows which; edit or remove that job first"
            }
            _ => return None,
        };
        Some(hint.to_owned())
    }
}
