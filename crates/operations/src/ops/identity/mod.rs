//! The operations on agents: their keys, DIDs, souls, bonds, vectors and tasks.

mod agents;
mod bond;
mod challenge;
mod contacts;
mod dids;
pub(super) mod entries;
mod keys;
mod known;
mod messages;
pub(crate) mod moving;
mod pillars;
mod proving;
mod souls;
mod tasks;
mod vector;
pub(crate) mod waking;

pub(crate) use agents::enrol;
pub use agents::{AddAgent, AddTeam, AgentEntry, Agents, RetireAgent, TeamMade};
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
pub use known::Signatory;
use meshnode_error::Result;
use meshnode_identity::Thousandths;
use meshnode_memory::Lens;
use meshnode_session::AccessError;
pub use messages::{
    CheckSignature, Decrypt, Decrypted, Encrypt, Encrypted, Sign, SignatureVerdict, Signed,
};
pub(crate) use pillars::{Facts, pillars};
pub use pillars::{Pillar, SetUp, Strength};
pub use proving::{ProveStep, StepProven, TransitionFields};
pub(crate) use souls::take_off;
pub use souls::{
    BlueprintEntry, Blueprints, InstallBlueprint, RemoveBlueprint, SetAnchor, ShowBlueprint,
    SoulHistory, SwitchEntry, SwitchSoul,
};
pub(crate) use tasks::lost_claims;
pub use tasks::{
    AddTask, ClaimTask, CompleteTask, ReleaseTask, ShowTask, TaskEntry, Tasks, WorkerEntry,
};
pub use vector::{
    AddPattern, ListPatterns, Process, Processed, RemovePattern, SettleVector, StepEntry,
    VectorHistory, VectorState,
};

/// Fails in a privacy context, to which `what` cannot be granted.
fn outside_context(lens: &Lens, what: &'static str) -> Result<()> {
    lens.context
        .clone()
        .map_or(Ok(()), |context| Err(AccessError::NotForContext(what, context).into()))
}

/// Parses a number from 0 to `MOST`.
fn up_to<const MOST: u8>(typed: &str) -> Result<Thousandths, String> {
    Thousandths::within(typed.trim().parse().unwrap_or(f64::NAN), 0.0, MOST.into())
}

/// Parses one of `names`, which help and schemas then list.
fn one_of<T>(names: &'static [&'static str]) -> impl clap::builder::TypedValueParser<Value = T>
where
    T: std::str::FromStr<Err: Into<Box<dyn std::error::Error + Send + Sync>>>
        + Clone
        + Send
        + Sync
        + 'static,
{
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}
