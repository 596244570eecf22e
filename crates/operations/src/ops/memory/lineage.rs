//! Where memories came from.

use meshnode_error::Result;
use meshnode_memory as memory;
use meshnode_memory::{Kind, Orphan, Record, timestamp};
use meshnode_proto::{EntityId, IdPrefix, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, names::Names};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{HistoryEntry, parsing};

/// How many orphans are listed by default.
const ORPHANS_LIMIT: u32 = 20;

/// Gives a memory's sources, down to raw captures, and what rests on it.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Why {
    /// The memory's id, or its first digits
    pub id: IdPrefix,
}

/// What one memory rests on, and what rests on it.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Lineage {
    /// The memory, and beyond it its sources.
    #[serde(flatten)]
    pub root: LineageStep,
    /// What was made from it or leans on it.
    pub dependants: Vec<LineageStep>,
    /// The changes that gave it a new confidence.
    pub confidence_history: Vec<HistoryEntry>,
}

/// One memory in a lineage.
#[derive(Debug, Serialize, JsonSchema)]
pub struct LineageStep {
    /// Its id.
    pub id: EntityId,
    /// How it bears on the step before.
    pub link: Option<memory::Link>,
    /// The memory, unless it is erased or has not arrived.
    pub memory: Option<Record>,
    /// The device that wrote it.
    pub device: Option<String>,
    /// What wrote it there, such as `cli` or `import`.
    pub written_by: Option<String>,
    /// When it was written.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    #[schemars(with = "Option<String>")]
    pub written: Option<Time>,
    /// Whether it rests on a memory that is forgotten or gone.
    pub rests_on_forgotten: bool,
    /// Whether steps beyond it are left out, since they are given elsewhere or are too many.
    pub cut: bool,
    /// How many of the steps right beyond it are left out.
    #[serde(skip_serializing_if = "is_zero")]
    pub left_out: usize,
    /// The steps beyond it.
    pub beyond: Vec<LineageStep>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl LineageStep {
    fn of(step: memory::Step, names: &Names) -> Self {
        Self {
            id: step.id,
            link: step.link,
            memory: step.record,
            device: step.written.as_ref().map(|written| names.get(written.author)),
            written: step.written.as_ref().map(|written| written.time),
            written_by: step.written.and_then(|written| written.trigger),
            rests_on_forgotten: step.is_shaken,
            cut: step.is_cut,
            left_out: step.left_out,
            beyond: Self::all(step.beyond, names),
        }
    }

    fn all(steps: Vec<memory::Step>, names: &Names) -> Vec<Self> {
        steps.into_iter().map(|step| Self::of(step, names)).collect()
    }
}

impl Operation for Why {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Lineage;

    fn run(self, session: &mut Checked<Self>) -> Result<Lineage> {
        let names = session.read(Names::of)?;
        session.recall(|reader| {
            let id = reader.resolve(&self.id)?;
            let lineage = reader.lineage(id)?;
            let mut changes = reader.history(id)?;
            changes.retain(|change| change.confidence.is_some());
            Ok(Lineage {
                root: LineageStep::of(lineage.sources, &names),
                dependants: LineageStep::all(lineage.dependants, &names),
                confidence_history: changes
                    .into_iter()
                    .map(|change| HistoryEntry::of(change, &names))
                    .collect(),
            })
        })
    }
}

/// Lists the memories that have no source or evidence, each with its likeliest source.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Orphans {
    /// Of this kind; may be repeated [default: beliefs, values, goals, drives and relationships]
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',')]
    #[serde(default, deserialize_with = "parsing::kinds")]
    #[schemars(extend("x-alias" = "kind", "x-commas" = true))]
    pub kinds: Vec<Kind>,
    /// The most to give
    #[arg(long, value_name = "N", default_value_t = ORPHANS_LIMIT)]
    #[serde(default = "orphans_limit", deserialize_with = "parsing::limit")]
    pub limit: u32,
}

fn orphans_limit() -> u32 {
    ORPHANS_LIMIT
}

impl Operation for Orphans {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<Orphan>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Orphan>> {
        let limit = self.limit as usize;
        let orphans = session.recall(|reader| reader.orphans(&self.kinds, limit))?;
        // Only a full list can have left any out.
        if orphans.len() == limit {
            let total = session.recall(|reader| reader.count_orphans(&self.kinds))?;
            session.leave_out(total.saturating_sub(orphans.len()));
        }
        Ok(orphans)
    }
}
