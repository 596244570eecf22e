//! The operations. Each input's doc comments are also its help text, and its JSON schema's.

mod answering;
mod audit;
mod backends;
mod beliefs;
mod briefing;
mod conflicts;
mod connections;
mod dashboard;
mod devices;
mod doctor;
mod envelope;
mod erase;
mod fields;
mod filter;
mod forgetting;
mod health;
mod history;
mod identity;
mod init;
mod jobs;
mod keys;
mod lineage;
mod log;
mod masking;
mod messaging;
mod model;
mod pairing;
mod quarantine;
mod reading;
mod rehome;
mod replay;
mod restore;
mod stacks;
mod status;
mod sync;
mod sync_status;
mod tokens;
mod transfer;
mod trust;
mod unmasking;
mod vaults;
mod verify;
mod working;
mod world;
mod writing;

pub use crate::copies::Related;
pub use answering::*;
pub use audit::{Audit, AuditEntry};
pub use backends::{AddBackend, BackendKind, RemoveBackend};
pub use beliefs::{Assess, Grounds, Plant, Revise};
pub use briefing::{Load, Promote};
pub use conflicts::{ConflictEntry, Conflicts, Settle, VersionEntry};
pub use connections::{Connect, Connected, ConnectionEntry, Connections, Disconnect, Place};
pub use dashboard::{DashboardLink, SignIn};
pub use devices::{
    Dependant, DeviceEntry, Devices, Reach, RecentAction, RecentChange, RecentChanges,
    RemoveDevice, Removed, RenameDevice, UndoOffer,
};
pub(crate) use doctor::Rounds;
pub use doctor::{AlarmEntry, Check, Doctor, Examined, Health};
pub use envelope::{Content, Envelope, Link};
pub use erase::{ConfirmErases, Erasable, Erase, Erased, ErasedAlong, HeldEntry, HeldErases};
pub use fields::Fields;
pub use filter::Which;
pub use forgetting::{Forget, Recover, Sweep, Swept};
pub use health::{Anxiety, Diagnose, Diagnosed, Measured, NoteCompaction};
pub use history::{History, HistoryEntry};
pub use identity::*;
pub use init::{DiscardPhrase, Founded, Init, KeptPhrase, read_phrase};
pub use jobs::*;
pub use keys::{KeyState, Keys, Protect};
pub use lineage::{Lineage, LineageStep, Orphans, Why};
pub use log::{Arrival, Arrived, Events, Log, LogEntry};
pub(crate) use masking::mask;
pub use messaging::*;
pub use model::{Embedded, IndexMemories, PullModel};
pub use pairing::{CancelJoin, Invite, Invited, Join, Joined};
pub use quarantine::{Adopt, Quarantine, VoidEntry};
pub use reading::{Dump, List, Search, Show, Shown};
pub use replay::{Replay, Replayed};
pub use restore::{ExportBackup, Restore, Restored};
pub use stacks::{AddStack, StackEntry, Stacks};
pub use status::{Overview, Status};
pub use sync::{Sync, Synced};
pub(crate) use sync::{SyncBackend, tidy};
pub use sync_status::{BackendState, PeerState, SyncState, SyncStatus};
pub use tokens::{AddToken, NewToken, RemoveToken, Token, Tokens};
pub(crate) use tokens::{secret_hash, token_with};
pub use transfer::{Export, Import};
pub use trust::{SetTrust, ShowTrust, TrustChain};
pub use unmasking::{OriginalEntry, Unmask, Unmasked};
pub use vaults::{
    AddVaultBackend, PullVault, PushVault, RemoveVaultBackend, VaultKind, VaultState, VaultStatus,
    VaultsPulled, VaultsPushed,
};
pub use verify::{
    CheckProof, EventVerdict, HomeVerdict, VerifyEvent, VerifyHome, VerifyProof, WithinBounds,
    write_proof,
};
pub use working::{Bounds, DraftPlan, Drafted, RunTask, Runs, ShowRun, WorkEntry};
pub use world::*;
pub use writing::{CloseEpoch, CountUse, Edit, Handling, Remember};
