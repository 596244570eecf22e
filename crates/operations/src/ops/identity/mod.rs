//! The operations on agents: their keys, DIDs, souls, bonds, vectors and tasks.

mod agents;
mod board;
mod bond;
mod challenge;
mod contacts;
mod dids;
pub(super) mod entries;
mod fitting;
mod keys;
mod messages;
pub(crate) mod moving;
mod parsers;
mod patterns;
mod pillars;
mod proving;
mod souls;
mod tasks;
mod vector;
pub(crate) mod waking;

pub(crate) use agents::enrol;
pub use agents::{AddAgent, AddTeam, AgentEntry, Agents, RetireAgent, TeamMade};
pub(crate) use board::lost_claims;
pub use board::{TaskEntry, WorkerEntry};
pub use bond::{BondHistory, BondShown, Entangle, RecordBond, ShowBond, SnapshotEntry};
pub use challenge::{Challenge, Challenged, CheckResponse, Respond};
pub use contacts::{
    AddContact, ContactEntry, Contacts, PeerVerdict, Pinned, RemoveContact, VerifyPeer,
};
pub use dids::{
    DidPolicy, DidShown, IdentityCard, PolicyShown, PublishDid, Published, ShowDid, mesh_document,
};
pub(crate) use keys::rotate_all;
pub use keys::{
    AttachOwner, ExportPgp, Exported, Identity, KeyEntry, OwnerKey, ReadyKey, RotateKey,
    ShowIdentity,
};
use meshnode_error::Result;
pub use meshnode_identity::{
    directory::{Signatory, SignatoryKind},
    task::Status as TaskStatus,
};
use meshnode_memory::Lens;
use meshnode_session::AccessError;
pub use messages::{
    CheckSignature, Decrypt, Decrypted, Encrypt, Encrypted, Sign, SignatureVerdict, Signed,
};
pub use patterns::{AddPattern, ListPatterns, RemovePattern};
pub(crate) use pillars::{Facts, pillars};
pub use pillars::{Pillar, SetUp, Strength};
pub use proving::{ProveStep, StepProven, TransitionFields};
pub(crate) use souls::take_off;
pub use souls::{
    BlueprintEntry, Blueprints, InstallBlueprint, RemoveBlueprint, SetAnchor, ShowBlueprint,
    SoulHistory, SwitchEntry, SwitchSoul,
};
pub use tasks::{AddTask, ClaimTask, CompleteTask, ReleaseTask, ShowTask, Tasks};
pub use vector::{Process, Processed, SettleVector, StepEntry, VectorHistory, VectorState};

/// Fails in a privacy context, to which `what` cannot be granted.
fn require_no_context(lens: &Lens, what: &'static str) -> Result<()> {
    match &lens.context {
        Some(context) => Err(AccessError::NotForContext(what, context.clone()).into()),
        None => Ok(()),
    }
}
