//! Where code is tangled, busy or untested.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_error::Result;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use meshnode_world::{Graph, Ref, outline::Sort};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Spot, Whence};

/// Gives the files that import each other, and the functions that call each other.
#[derive(Debug, clap::Args)]
pub struct Cycles {
    /// See [`Whence`].
    #[command(flatten)]
    pub whence: Whence,
}

/// Some symbols that all lead to each other.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Cycle {
    /// `imports` or `calls`.
    pub kind: &'static str,
    /// Them.
    pub symbols: Vec<String>,
}

impl Operation for Cycles {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::Unfiltered;
    type Output = Vec<Cycle>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Cycle>> {
        let graph = &self.whence.map(session)?.graph;
        let of = |(kind, all): (_, Vec<Vec<Ref>>)| {
            all.into_iter().map(move |group| Cycle {
                kind,
                symbols: group.into_iter().map(|it| graph.name(it)).collect(),
            })
        };
        Ok([("imports", graph.import_cycles()), ("calls", graph.call_cycles())]
            .into_iter()
            .flat_map(of)
            .collect())
    }
}

/// Gives the functions that are most complex, called and changed, all at once.
#[derive(Debug, clap::Args)]
pub struct HotSpots {
    /// The most to give
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub limit: usize,
    /// See [`Whence`].
    #[command(flatten)]
    pub whence: Whence,
}

/// One of those.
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

fn callers(graph: &Graph, it: Ref) -> usize {
    BTreeSet::from_iter(graph.calls_to(it).filter(|it| !it.is_guess).map(|it| it.from)).len()
}

impl Operation for HotSpots {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::Unfiltered;
    type Output = Vec<HotSpot>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<HotSpot>> {
        let (map, since) =
            (self.whence.map(session)?, session.ambient.now().plus(-30 * 24 * 60 * 60 * 1000));
        let recent =
            BTreeMap::from_iter(map.tree.files.iter().map(|(path, it)| {
                (&**path, it.commits.iter().filter(|time| **time > since).count())
            }));
        let (graph, sources) = (&map.graph, &map.graph.sources);
        let mut all = Vec::from_iter(sources.functions().map(|it| {
            (
                it,
                sources[it].complexity,
                callers(graph, it),
                recent.get(sources.path(it)).copied().unwrap_or(0),
            )
        }));
        all.sort_by_key(|&(_, complexity, callers, commits)| {
            std::cmp::Reverse(
                complexity as usize * (1 + (callers + 1).ilog2() as usize) * (1 + commits),
            )
        });
        Ok(session
            .first(self.limit, all)
            .into_iter()
            .map(|(it, complexity, callers, commits)| HotSpot {
                spot: map.spot(it),
                complexity,
                callers,
                commits,
            })
            .collect())
    }
}

/// Gives the unstable tests, and then what is untested, riskiest first.
#[derive(Debug, clap::Args)]
pub struct Gaps {
    /// The most to give
    #[arg(long, value_name = "N", default_value_t = 50)]
    pub limit: usize,
    /// See [`Whence`].
    #[command(flatten)]
    pub whence: Whence,
}

/// One of those.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Gap {
    /// The function.
    #[serde(flatten)]
    pub spot: Spot,
    /// `unstable` or `failing`, of a test; `unreached`, if no test calls it or was seen to run it; `unseen`, if one
    /// may call it; or `partial`.
    pub kind: &'static str,
    /// How many of its branches were not taken, if it was measured.
    pub untested: Option<u32>,
}

impl Operation for Gaps {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::Unfiltered;
    type Output = Vec<Gap>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Gap>> {
        let map = self.whence.map(session)?;
        let (graph, sources, reached) =
            (&map.graph, &map.graph.sources, map.graph.reached_by_tests());
        let rank = |it: Ref| match (map.ledger.standing(graph, it), map.ledger.coverage(graph, it))
        {
            (standing, _) if standing.is_unstable || standing.streak < 0 => {
                Some((usize::from(!standing.is_unstable), it, None))
            }
            _ if sources[it].sort < Sort::Function || sources.is_test(it) => None,
            (_, Some((true, untested))) => (untested > 0).then_some((4, it, Some(untested))),
            (_, measured) => {
                Some((2 + usize::from(reached.contains(&it)), it, measured.map(|it| it.1)))
            }
        };
        let mut all = Vec::from_iter(sources.all().filter_map(rank));
        all.sort_by_cached_key(|&(rank, it, _)| {
            (rank, std::cmp::Reverse(sources[it].complexity as usize * (1 + callers(graph, it))))
        });
        let kinds = ["unstable", "failing", "unreached", "unseen", "partial"];
        Ok(session
            .first(self.limit, all)
            .into_iter()
            .map(|(rank, it, untested)| Gap { spot: map.spot(it), kind: kinds[rank], untested })
            .collect())
    }
}
