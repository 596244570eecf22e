//! The bond between the agent and its owner.

use meshnode_error::Result;
use meshnode_identity::{
    Thousandths,
    bond::{Bond, BondState, Snapshot},
};
use meshnode_memory::{Lens, timestamp};
use meshnode_proto::Time;
use meshnode_session::{Authority, Checked, Effect, Operation};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::Serialize;

use super::{ReadyKey, outside_context, up_to};
use crate::Legacy;

const WHAT: &str = "the bond";

/// One snapshot.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SnapshotEntry {
    /// From 0 to 10.
    pub depth: Thousandths,
    /// From 0 to 1.
    pub trust: Thousandths,
    /// From 0 to 1.
    pub warmth: Thousandths,
    /// A word or two.
    pub feeling: String,
    /// When it was taken.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub time: Time,
}

impl From<Snapshot> for SnapshotEntry {
    fn from(Snapshot { depth, trust, warmth, feeling, time }: Snapshot) -> Self {
        Self { depth, trust, warmth, feeling, time }
    }
}

/// A bond, with all that it takes to check it elsewhere.
#[derive(Debug, Serialize, JsonSchema)]
pub struct BondShown {
    /// How far it is borne out.
    pub state: BondState,
    /// The latest snapshot.
    #[serde(flatten)]
    pub snapshot: Option<SnapshotEntry>,
    /// The text that is signed.
    pub statement: Option<String>,
    /// The agent's detached signature of that.
    pub agent_signature: Option<String>,
    /// The owner's.
    pub owner_signature: Option<String>,
}

fn show(view: &View, lens: &Lens) -> Result<BondShown> {
    outside_context(lens, WHAT)?;
    let bond = Bond::of(view, lens.agent)?;
    Ok(BondShown {
        state: Bond::state(view, lens.agent)?,
        statement: bond
            .as_ref()
            .map(|bond| bond.snapshot.statement(view.membership.household(), lens.agent)),
        agent_signature: bond.as_ref().and_then(|bond| bond.by_agent.clone()),
        owner_signature: bond.as_ref().and_then(|bond| bond.by_owner.clone()),
        snapshot: bond.map(|bond| bond.snapshot.into()),
    })
}

/// Gives the bond, with its signatures checked afresh.
pub struct ShowBond;

impl Operation for ShowBond {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = BondShown;

    fn run(self, session: &mut Checked<Self>) -> Result<BondShown> {
        session.as_agent(show)
    }
}

/// Lists the snapshots, oldest first.
pub struct BondHistory;

impl Operation for BondHistory {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<SnapshotEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<SnapshotEntry>> {
        session.as_agent(|view, lens| {
            outside_context(lens, WHAT)?;
            Ok(Bond::snapshots(view, lens.agent)?.into_iter().map(Into::into).collect())
        })
    }
}

/// Records a snapshot, signed by the agent. What is not given stays as in the last one.
#[derive(Debug, Default, clap::Args)]
pub struct RecordBond {
    /// How far the relationship has come, from 0 to 10
    #[arg(long, value_name = "X", value_parser = up_to::<10>)]
    pub depth: Option<Thousandths>,
    /// From 0 to 1
    #[arg(long, value_name = "X", value_parser = up_to::<1>)]
    pub trust: Option<Thousandths>,
    /// From 0 to 1
    #[arg(long, value_name = "X", value_parser = up_to::<1>)]
    pub warmth: Option<Thousandths>,
    /// A word or two
    #[arg(long, value_name = "WORDS")]
    pub feeling: Option<String>,
}

impl Operation for RecordBond {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = BondShown;

    fn run(self, session: &mut Checked<Self>) -> Result<BondShown> {
        session.call(ReadyKey { secret: true })?;
        let openers = session.home.keys()?;
        session.write_as_agent(|writer, lens| {
            let last = show(writer, lens)?.snapshot;
            let or_last = |given: Option<_>, part: fn(&SnapshotEntry) -> Thousandths| {
                let lacking = || {
                    Legacy::BadInput("the first snapshot needs its depth, trust and warmth".into())
                };
                given.or(last.as_ref().map(part)).ok_or_else(lacking)
            };
            let snapshot = Snapshot {
                depth: or_last(self.depth, |last| last.depth)?,
                trust: or_last(self.trust, |last| last.trust)?,
                warmth: or_last(self.warmth, |last| last.warmth)?,
                feeling: self
                    .feeling
                    .or(last.map(|last| last.feeling))
                    .unwrap_or_default()
                    .trim()
                    .to_owned(),
                time: writer.now(),
            };
            Bond::record(writer, lens.agent, snapshot, &openers)?;
            show(writer, lens)
        })
    }
}

/// Adds the owner's detached signature of the bond's statement.
pub struct Entangle(pub Vec<u8>);

impl Operation for Entangle {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    type Output = BondShown;

    fn run(self, session: &mut Checked<Self>) -> Result<BondShown> {
        session.call(ReadyKey { secret: true })?;
        let openers = session.home.keys()?;
        session.write_as_agent(|writer, lens| {
            Bond::entangle(writer, lens.agent, &self.0, &openers)?;
            show(writer, lens)
        })
    }
}
