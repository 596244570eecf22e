//! Who calls what.

use meshnode_error::Result;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use meshnode_world::graph::Edge;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Map, Spot, Whence};

/// Gives the calls of a symbol, or those that it makes.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Calls {
    /// The end of its full name, a file, FILE:NAME or FILE:LINE
    pub symbol: String,
    /// The project, branch and moment whose map is asked.
    #[command(flatten)]
    #[serde(flatten)]
    pub whence: Whence,
    /// Whether to give the calls that the symbol makes.
    #[arg(skip)]
    #[serde(skip)]
    pub is_caller: bool,
}

/// One call.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CallEntry {
    /// The symbol at its other end: a caller with the call's line, or a callee with its first.
    #[serde(flatten)]
    pub spot: Spot,
    /// The call's file.
    pub call_file: String,
    /// Its line.
    pub call_line: u32,
    /// The name that is written there.
    pub called: String,
    /// Whether it goes only by a name, or through a base's method.
    pub guess: bool,
    /// From 0 to 1.
    pub confidence: f64,
}

impl Operation for Calls {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RefusedInContext;
    type Output = Vec<CallEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<CallEntry>> {
        let Map { graph, ledger, .. } = self.whence.load_map(session)?;
        let mut edges = Vec::<Edge>::new();
        for symbol in graph.find_with_members(&self.symbol)? {
            if self.is_caller {
                edges.extend(graph.calls_from(symbol));
            } else {
                edges.extend(graph.calls_to(symbol));
            }
        }
        edges.sort_by_key(|edge| (edge.is_guess, edge.from.file, graph.call(edge).line));

        let entry = |edge: &Edge| CallEntry {
            spot: if self.is_caller { graph.spot(edge.to) } else { graph.spot_of_call(edge) },
            call_file: graph.sources.path(edge.from).to_owned(),
            call_line: graph.call(edge).line,
            called: graph.call(edge).name().to_owned(),
            guess: edge.is_guess,
            confidence: ledger.confidence(&graph, edge),
        };
        Ok(edges.iter().map(entry).collect())
    }
}
