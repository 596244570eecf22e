//! Reading, replaying and verifying the log.

mod arrivals;
mod audit;
pub(super) mod entries;
pub(crate) mod envelope;
mod log;
mod proof_file;
pub(crate) mod replay;
mod verify;

pub use arrivals::{Arrival, Arrived, Events};
pub use audit::{Audit, AuditEntry};
pub use envelope::{Content, Envelope, Link};
pub use log::{Log, LogEntry, LogEntryKind};
pub use proof_file::{ProofFileError, write_proof};
pub use replay::{Replay, Replayed};
pub use verify::{
    CheckProof, EventVerdict, HomeVerdict, StateVerdict, VerifyEvent, VerifyHome, VerifyProof,
    WithinBounds,
};
