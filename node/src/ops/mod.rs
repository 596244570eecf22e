//! The table of operations. Each input's doc comments are also its help text.

mod conflicts;
mod devices;
mod envelope;
mod history;
mod init;
mod log;
mod notes;
mod pairing;
mod rehome;
mod replay;
mod status;
mod sync;
mod transfer;
mod verify;

pub use conflicts::{ConflictEntry, Conflicts, Settle, VersionEntry};
pub use devices::{DeviceEntry, Devices};
pub use envelope::{Content, Envelope, Link};
pub use history::{History, HistoryEntry};
pub use init::{DiscardPhrase, Founded, Init, KeptPhrase};
pub use log::{Log, LogEntry};
pub use notes::{Edit, Forget, Found, List, Recover, Remember, Search, Show, Shown};
pub use pairing::{Invite, Invited, Join, Joined};
pub use replay::{Replay, Replayed};
pub use status::{Overview, Status};
pub use sync::{
    AddBackend, BackendKind, BackendState, PeerState, RemoveBackend, Sync, SyncState, SyncStatus,
    Synced,
};
pub use transfer::{Export, Import};
pub use verify::{EventVerdict, HomeVerdict, VerifyEvent, VerifyHome, VerifyProof};
