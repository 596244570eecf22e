//! The bond between the agent and its owner.

use meshnode_error::Result;
use meshnode_identity::{
    Thousandths,
    bond::{Bond, BondState, Snapshot, SnapshotChange},
};
use meshnode_memory::{Lens, timestamp};
use meshnode_proto::Time;
use meshnode_session::{Authority, Checked, Effect, Operation};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    keys::ready_openers,
    parsers::{optional_score, parse_score},
    require_no_context,
};

/// What a privacy context is told that it cannot reach.
const BOND: &str = "the bond";

/// One snapshot of a bond.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SnapshotEntry {
    /// How far the relationship has come, from 0 to 10.
    pub depth: Thousandths,
    /// The trust, from 0 to 1.
    pub trust: Thousandths,
    /// The warmth, from 0 to 1.
    pub warmth: Thousandths,
    /// How it feels, in a word or two.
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
    /// Who has signed the bond.
    pub state: BondState,
    /// The latest snapshot.
    #[serde(flatten)]
    pub snapshot: Option<SnapshotEntry>,
    /// The text that is signed.
    pub statement: Option<String>,
    /// The agent's detached signature of the statement.
    pub agent_signature: Option<String>,
    /// The owner's detached signature of the statement.
    pub owner_signature: Option<String>,
}

/// The bond of the agent of `lens`.
fn show(view: &View, lens: &Lens) -> Result<BondShown> {
    require_no_context(lens, BOND)?;
    let bond = Bond::of(view, lens.agent)?;
    let household = view.membership.household();
    Ok(BondShown {
        state: Bond::state(view, lens.agent)?,
        statement: bond.as_ref().map(|bond| bond.snapshot.statement(household, lens.agent)),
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
        session.read_as_agent(show)
    }
}

/// Lists the snapshots, oldest first.
pub struct BondHistory;

impl Operation for BondHistory {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<SnapshotEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<SnapshotEntry>> {
        session.read_as_agent(|view, lens| {
            require_no_context(lens, BOND)?;
            Ok(Bond::snapshots(view, lens.agent)?.into_iter().map(Into::into).collect())
        })
    }
}

/// Records a snapshot, signed by the agent. What is not given stays as in the last one.
#[derive(Debug, Default, clap::Args, Deserialize, JsonSchema)]
pub struct RecordBond {
    /// How far the relationship has come, from 0 to 10
    #[arg(long, value_name = "X", value_parser = parse_score::<10>)]
    #[serde(default, deserialize_with = "optional_score::<10, _>")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub depth: Option<Thousandths>,
    /// From 0 to 1
    #[arg(long, value_name = "X", value_parser = parse_score::<1>)]
    #[serde(default, deserialize_with = "optional_score::<1, _>")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub trust: Option<Thousandths>,
    /// From 0 to 1
    #[arg(long, value_name = "X", value_parser = parse_score::<1>)]
    #[serde(default, deserialize_with = "optional_score::<1, _>")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub warmth: Option<Thousandths>,
    /// A word or two
    #[arg(long, value_name = "WORDS")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub feeling: Option<String>,
}

impl Operation for RecordBond {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = BondShown;

    fn run(self, session: &mut Checked<Self>) -> Result<BondShown> {
        let Self { depth, trust, warmth, feeling } = self;
        let change = SnapshotChange { depth, trust, warmth, feeling };
        let openers = ready_openers(session)?;
        session.write_as_agent(|writer, lens| {
            require_no_context(lens, BOND)?;
            let last = Bond::of(writer, lens.agent)?.map(|bond| bond.snapshot);
            let snapshot = change.apply(last.as_ref(), writer.now())?;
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
        let openers = ready_openers(session)?;
        session.write_as_agent(|writer, lens| {
            Bond::entangle(writer, lens.agent, &self.0, &openers)?;
            show(writer, lens)
        })
    }
}
