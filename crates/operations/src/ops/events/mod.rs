//! Reading, replaying and verifying the log.

pub(crate) mod audit;
pub(super) mod entries;
pub(crate) mod envelope;
pub(crate) mod log;
pub(crate) mod replay;
pub(crate) mod verify;

pub use audit::{Audit, AuditEntry};
pub use envelope::{Content, Envelope, Link};
pub use log::{Arrival, Arrived, Events, Log, LogEntry};
pub use replay::{Replay, Replayed};
pub use verify::{
    CheckProof, EventVerdict, HomeVerdict, VerifyEvent, VerifyHome, VerifyProof, WithinBounds,
    write_proof,
};
