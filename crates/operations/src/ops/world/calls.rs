//! Who calls what.

use meshnode_error::Result;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use meshnode_world::{Graph, Ref, graph::Edge, outline::Sort};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Spot, Whence};

/// Gives the calls of a symbol, or those that it makes.
#[derive(Debug, clap::Args)]
pub struct Calls {
    /// The end of its full name, a file, FILE:NAME or FILE:LINE
    pub symbol: String,
    /// See [`Whence`].
    #[command(flatten)]
    pub whence: Whence,
    /// Whether to give those that it makes.
    #[arg(skip)]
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

/// The symbols that `wish` names. A class or a file stands for what is in it too.
pub(super) fn meant(graph: &Graph, wish: &str) -> Result<Vec<Ref>> {
    let found = graph.find(wish)?;
    Ok(if graph.sources[found[0]].sort < Sort::Function {
        graph.with_members(&found)
    } else {
        found
    })
}

impl Operation for Calls {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::Unfiltered;
    type Output = Vec<CallEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<CallEntry>> {
        let map = self.whence.map(session)?;
        let (graph, mut all) = (&map.graph, Vec::<Edge>::new());
        for symbol in meant(graph, &self.symbol)? {
            all.extend(if self.is_caller {
                graph.calls_from(symbol).to_vec()
            } else {
                graph.calls_to(symbol).collect()
            });
        }
        all.sort_by_key(|it| (it.is_guess, it.from.file, graph.call(it).line));
        let entry = |it: &Edge| {
            let (call, guess) = (graph.call(it), it.is_guess);
            let spot = if self.is_caller {
                map.spot(it.to)
            } else {
                Spot { line: call.line, ..map.spot(it.from) }
            };
            CallEntry {
                spot,
                call_file: graph.sources.path(it.from).to_owned(),
                call_line: call.line,
                called: call.name().to_owned(),
                guess,
                confidence: map.ledger.confidence(graph, it),
            }
        };
        Ok(all.iter().map(entry).collect())
    }
}
