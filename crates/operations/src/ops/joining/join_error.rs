//! Why a device cannot join a household, or cannot bring along all that it had.

use std::path::PathBuf;

use meshnode_error::{Class, Explain};
use meshnode_proto::pairing::Refusal;

/// A failure to join a household.
#[derive(Debug, thiserror::Error)]
pub enum JoinError {
    /// The ticket is too old by this device's clock.
    #[error("the ticket has expired")]
    TicketExpired,
    /// The inviter did not answer, and there is no folder to leave the request in.
    #[error("the inviting device could not be reached")]
    InviterUnreachable,
    /// The inviter said no.
    #[error("this device was not admitted: {0}")]
    Refused(Refusal),
    /// The ticket is this device's own.
    #[error("this device is already a member of that household")]
    AlreadyMember,
    /// The home belongs to a household with other devices, and leaving it was not confirmed.
    #[error(
        "this device is in a household with {}; joining another takes it out, and copies all that it holds to the new one",
        others.join(", ")
    )]
    WouldLeave {
        /// The names of the other members.
        others: Vec<String>,
    },
    /// Some records could not be carried to another household.
    #[error("this home holds changes from a newer meshnode, which joining would lose")]
    CannotCarry,
    /// A join could not bring everything along, so the former home is kept.
    #[error("the home from before the join is kept in {}, since {problem}", path.display())]
    FormerHomeKept {
        /// Where the former home is.
        path: PathBuf,
        /// What went wrong.
        problem: String,
    },
}

impl Explain for JoinError {
    fn class(&self) -> Class {
        Class::Refused
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::TicketExpired => {
                "check this device's clock, or run `meshnode invite` on a member for a new ticket"
            }
            Self::InviterUnreachable => {
                "run `meshnode daemon start` there and repeat this; across networks, give its address with --peer, or use --folder"
            }
            Self::Refused(Refusal::Full) => {
                "remove a device that is no longer used, and invite again"
            }
            Self::Refused(_) => {
                "run `meshnode invite` on a member for a new ticket, and join with that"
            }
            Self::AlreadyMember => {
                "run `meshnode join` on the new device, or give it a home of its own with --home"
            }
            Self::WouldLeave { .. } => {
                "confirm with --yes, or give the new household a home of its own with --home"
            }
            Self::CannotCarry => "upgrade meshnode on this device first",
            Self::FormerHomeKept { .. } => {
                "open it with --home to export what is missing here, and then delete that folder"
            }
        };
        Some(hint.to_owned())
    }
}
