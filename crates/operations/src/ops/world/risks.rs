//! Where code is tangled, busy or untested.

use meshnode_error::Result;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use meshnode_world::risks::{self, GapKind, Heat, TestGap};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Spot, Whence};

const DEFAULT_HOT_SPOTS: usize = 20;
const DEFAULT_GAPS: usize = 50;

fn default_hot_spots() -> usize {
    DEFAULT_HOT_SPOTS
}

fn default_gaps() -> usize {
    DEFAULT_GAPS
}

/// Gives the files that import each other, and the functions that call each other.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Cycles {
    /// The project, branch and moment whose map is asked.
    #[command(flatten)]
    #[serde(flatten)]
    pub whence: Whence,
}

/// How the symbols of a cycle lead to each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CycleKind {
    /// They are files that import each other.
    Imports,
    /// They are functions that call each other.
    Calls,
}

impl CycleKind {
    /// The kind's name, as users see it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Imports => "imports",
            Self::Calls => "calls",
        }
    }
}

/// Some symbols that all lead to each other.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Cycle {
    /// How they lead to each other.
    pub kind: CycleKind,
    /// Their full names.
    pub symbols: Vec<String>,
}

impl Operation for Cycles {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RefusedInContext;
    type Output = Vec<Cycle>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Cycle>> {
        let graph = self.whence.load_map(session)?.graph;
        let mut cycles = Vec::new();
        for (kind, groups) in
            [(CycleKind::Imports, graph.import_cycles()), (CycleKind::Calls, graph.call_cycles())]
        {
            for group in groups {
                let symbols = group.into_iter().map(|symbol| graph.name(symbol)).collect();
                cycles.push(Cycle { kind, symbols });
            }
        }
        Ok(cycles)
    }
}

/// Gives the functions that are most complex, called and changed, all at once.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct HotSpots {
    /// The most to give
    #[arg(long, value_name = "N", default_value_t = DEFAULT_HOT_SPOTS)]
    #[serde(default = "default_hot_spots")]
    pub limit: usize,
    /// The project, branch and moment whose map is asked.
    #[command(flatten)]
    #[serde(flatten)]
    pub whence: Whence,
}

/// One function, with what makes it a hot spot.
#[derive(Debug, Serialize, JsonSchema)]
pub struct HotSpot {
    /// The function.
    #[serde(flatten)]
    pub spot: Spot,
    /// Its complexity.
    pub complexity: u32,
    /// How many symbols call it.
    pub callers: usize,
    /// How many of its file's last three commits are within 30 days.
    pub commits: usize,
}

impl Operation for HotSpots {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RefusedInContext;
    type Output = Vec<HotSpot>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<HotSpot>> {
        let map = self.whence.load_map(session)?;
        let ranked = risks::hot_spots(&map.graph, &map.tree, session.ambient.now());
        let entry = |Heat { function, complexity, callers, commits }| HotSpot {
            spot: map.graph.spot(function),
            complexity,
            callers,
            commits,
        };
        Ok(session.keep_first(self.limit, ranked).into_iter().map(entry).collect())
    }
}

/// Gives the unstable tests, and then what is untested, riskiest first.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Gaps {
    /// The most to give
    #[arg(long, value_name = "N", default_value_t = DEFAULT_GAPS)]
    #[serde(default = "default_gaps")]
    pub limit: usize,
    /// The project, branch and moment whose map is asked.
    #[command(flatten)]
    #[serde(flatten)]
    pub whence: Whence,
}

/// One test that fails, or one function that is not wholly tested.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Gap {
    /// The function.
    #[serde(flatten)]
    pub spot: Spot,
    /// What is amiss.
    pub kind: GapKind,
    /// How many of its branches were not taken, if it was measured.
    pub untested: Option<u32>,
}

impl Operation for Gaps {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RefusedInContext;
    type Output = Vec<Gap>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Gap>> {
        let map = self.whence.load_map(session)?;
        let ranked = risks::test_gaps(&map.graph, &map.ledger);
        let entry = |TestGap { symbol, kind, untested }| Gap {
            spot: map.graph.spot(symbol),
            kind,
            untested,
        };
        Ok(session.keep_first(self.limit, ranked).into_iter().map(entry).collect())
    }
}
