//! What a change may break.

use std::collections::BTreeSet;

use meshnode_error::Result;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use meshnode_world::{
    Graph,
    graph::{Edge, Reached},
    outline::Sort,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Map, Spot, Whence, calls::meant, spot};

/// Says what may break if a symbol changes, or by what has changed in the checkout.
#[derive(Debug, clap::Args)]
pub struct Impact {
    /// The end of its full name, a file, FILE:NAME or FILE:LINE [default: the diff]
    pub symbol: Option<String>,
    /// The commit that the diff is from
    #[arg(long, value_name = "COMMIT", default_value = "HEAD", conflicts_with = "symbol")]
    pub base: String,
    /// The most calls to follow
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub depth: u32,
    /// See [`Whence`].
    #[command(flatten)]
    pub whence: Whence,
}

/// A symbol that a change may reach.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Touched {
    /// It, with the line of its call.
    #[serde(flatten)]
    pub spot: Spot,
    /// How many calls lie between.
    pub hops: u32,
    /// What it calls on the way.
    pub through: String,
    /// Whether any call on the way is a guess.
    pub guess: bool,
    /// Whether it is a test.
    pub test: bool,
}

/// What a change may reach.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Impacted {
    /// The symbols that change.
    pub changed: Vec<String>,
    /// Those that the diff takes away.
    pub removed: Vec<String>,
    /// All that calls them, nearest first, and then the guesses.
    pub affected: Vec<Touched>,
    /// The calls of them that no longer fit.
    pub misfits: Vec<Misfit>,
}

fn touched(graph: &Graph, Reached { hops, by }: Reached) -> Touched {
    let spot = Spot { line: graph.call(&by).line, ..spot(graph, by.from) };
    Touched {
        spot,
        hops,
        through: graph.name(by.to),
        guess: by.is_guess,
        test: graph.sources.is_test(by.from),
    }
}

impl Operation for Impact {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::Unfiltered;
    type Output = Impacted;

    fn run(self, session: &mut Checked<Self>) -> Result<Impacted> {
        let (map, mut it) = (self.whence.map(session)?, Impacted::default());
        let (graph, sources) = (&map.graph, &map.graph.sources);
        let changed = match &self.symbol {
            Some(wish) => meant(graph, wish)?,
            None => {
                let old = sources.with(map.checkout("the diff")?.changed_since(&self.base)?);
                let (changed, mut removed) = (sources.differing(&old), old.differing(sources));
                let keys = BTreeSet::from_iter(changed.iter().map(|it| sources.key(*it)));
                removed.retain(|it| !keys.contains(&old.key(*it)));
                // What called those now calls nothing, so only the old map has it.
                let (old, depth) = (Graph::of(old), self.depth);
                it.removed = removed.iter().map(|it| old.name(*it)).collect();
                it.affected.extend(
                    old.impact(&removed, &[], depth).into_iter().map(|it| touched(&old, it)),
                );
                let (broken, calls): (Vec<_>, Vec<_>) = graph.lost_since(&old).into_iter().unzip();
                it.affected
                    .extend(calls.into_iter().map(|by| touched(&old, Reached { hops: 1, by })));
                let beyond = graph.impact(&broken, &[], depth.saturating_sub(1)).into_iter();
                it.affected
                    .extend(beyond.map(|it| touched(graph, Reached { hops: it.hops + 1, ..it })));
                changed
            }
        };
        it.affected.extend(
            graph
                .impact(&changed, &graph.also_touched(&changed), self.depth)
                .into_iter()
                .map(|it| touched(graph, it)),
        );
        it.affected.sort_by_key(|it| (it.guess, it.hops));
        let (mut seen, own) = (BTreeSet::new(), BTreeSet::from_iter(changed.iter().copied()));
        it.affected.retain(|it| seen.insert(it.spot.symbol.clone()));
        it.changed = changed
            .iter()
            .filter(|it| sources[**it].sort != Sort::Impl)
            .map(|it| graph.name(*it))
            .collect();
        Ok(Impacted {
            misfits: misfits(&map, |edge| own.contains(&edge.to) || own.contains(&edge.from)),
            ..it
        })
    }
}

/// Gives the calls that do not fit their callees.
#[derive(Debug, clap::Args)]
pub struct Misfits {
    /// See [`Whence`].
    #[command(flatten)]
    pub whence: Whence,
}

/// One of those.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Misfit {
    /// The caller, with the call's line.
    #[serde(flatten)]
    pub spot: Spot,
    /// The callee.
    pub callee: String,
    /// What is wrong.
    pub problem: String,
    /// How far the callee's contract is kept: 0.7, and a fifth less for each such call.
    pub confidence: f64,
}

fn misfits(map: &Map, is_wanted: impl Fn(&Edge) -> bool) -> Vec<Misfit> {
    let mut all = Vec::new();
    for (callee, calls) in map.graph.broken_contracts() {
        let confidence = (700.0 * 0.8_f64.powi(calls.len() as i32)).round() / 1000.0;
        for (edge, problem) in calls.into_iter().filter(|(edge, _)| is_wanted(edge)) {
            let spot = Spot { line: map.graph.call(&edge).line, ..map.spot(edge.from) };
            all.push(Misfit { spot, callee: map.graph.name(callee), problem, confidence });
        }
    }
    all
}

impl Operation for Misfits {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::Unfiltered;
    type Output = Vec<Misfit>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Misfit>> {
        Ok(misfits(&self.whence.map(session)?, |_| true))
    }
}
