//! What a change may break.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Graph, Ref,
    graph::{Edge, Reached, Sources, Spot},
    outline::Sort,
};

/// The confidence in a callee's contract, in thousandths, before the calls that break it count.
const CONTRACT_CONFIDENCE: f64 = 700.0;
/// What each call that breaks a contract multiplies that confidence by.
const MISFIT_FACTOR: f64 = 0.8;

/// A symbol that a change may reach.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Touched {
    /// The symbol, with the line of its call.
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
    /// The symbols that the diff takes away.
    pub removed: Vec<String>,
    /// All that calls them, nearest first, and then the guesses.
    pub affected: Vec<Touched>,
    /// The calls of them that no longer fit.
    pub misfits: Vec<Misfit>,
}

/// A call that does not fit its callee.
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

impl Touched {
    fn of(graph: &Graph, Reached { hops, by }: Reached) -> Self {
        Self {
            spot: graph.spot_of_call(&by),
            hops,
            through: graph.name(by.to),
            guess: by.is_guess,
            test: graph.sources.is_test(by.from),
        }
    }
}

impl Impacted {
    /// What a change of `symbols` may reach, through up to `depth` calls.
    pub fn by_symbols(graph: &Graph, symbols: &[Ref], depth: u32) -> Self {
        Self::default().with_changed(graph, symbols, depth)
    }

    /// What the difference between `old` and the code of `graph` may reach, through up to `depth` calls.
    pub fn by_diff(graph: &Graph, old: Sources, depth: u32) -> Self {
        let new = &graph.sources;
        let changed = new.differing(&old);
        let changed_keys: BTreeSet<_> = changed.iter().map(|symbol| new.key(*symbol)).collect();
        let mut removed = old.differing(new);
        removed.retain(|symbol| !changed_keys.contains(&old.key(*symbol)));

        // What called a removed symbol now calls nothing, so only the old graph has that call.
        let old = Graph::of(old);
        let mut affected = Vec::new();
        for reached in old.impact(&removed, &[], depth) {
            affected.push(Touched::of(&old, reached));
        }
        // A call can also lose a callee that is still there, as when an export is dropped.
        let mut broken_callers = Vec::new();
        for (caller, call) in graph.lost_since(&old) {
            broken_callers.push(caller);
            affected.push(Touched::of(&old, Reached { hops: 1, by: call }));
        }
        for reached in graph.impact(&broken_callers, &[], depth.saturating_sub(1)) {
            affected.push(Touched::of(graph, Reached { hops: reached.hops + 1, ..reached }));
        }

        let removed = removed.iter().map(|symbol| old.name(*symbol)).collect();
        Self { removed, affected, ..Self::default() }.with_changed(graph, &changed, depth)
    }

    /// Adds the `changed` symbols, their callers and their misfits.
    fn with_changed(mut self, graph: &Graph, changed: &[Ref], depth: u32) -> Self {
        for reached in graph.impact(changed, &graph.also_touched(changed), depth) {
            self.affected.push(Touched::of(graph, reached));
        }
        // A symbol that is reached in several ways is listed once, by the surest and shortest.
        self.affected.sort_by_key(|touched| (touched.guess, touched.hops));
        let mut seen = BTreeSet::new();
        self.affected.retain(|touched| seen.insert(touched.spot.symbol.clone()));

        let named = changed.iter().filter(|symbol| graph.sources[**symbol].sort != Sort::Impl);
        self.changed = named.map(|symbol| graph.name(*symbol)).collect();
        let changed: BTreeSet<_> = changed.iter().collect();
        self.misfits =
            misfits(graph, |call| changed.contains(&call.to) || changed.contains(&call.from));
        self
    }
}

/// The calls that do not fit their callees, of those for which `is_wanted` holds.
pub fn misfits(graph: &Graph, is_wanted: impl Fn(&Edge) -> bool) -> Vec<Misfit> {
    let mut all = Vec::new();
    for (callee, calls) in graph.broken_contracts() {
        let thousandths = CONTRACT_CONFIDENCE * MISFIT_FACTOR.powi(calls.len() as i32);
        let confidence = thousandths.round() / 1000.0;
        for (call, problem) in calls.into_iter().filter(|(call, _)| is_wanted(call)) {
            let spot = graph.spot_of_call(&call);
            all.push(Misfit { spot, callee: graph.name(callee), problem, confidence });
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::tests::graph_of;

    const CALLER: (&str, &str) = ("a.py", "from b import g\ndef f():\n    g()\n");

    #[test]
    fn the_caller_of_a_removed_function_is_affected() {
        let old = graph_of(&[CALLER, ("b.py", "def g():\n    pass\n")]);
        let new = graph_of(&[CALLER, ("b.py", "def h():\n    pass\n")]);
        let impacted = Impacted::by_diff(&new, old.sources, 10);
        assert_eq!(impacted.removed, ["b.g"]);
        let caller = impacted.affected.iter().find(|touched| touched.spot.symbol == "a.f").unwrap();
        assert_eq!((caller.spot.line, caller.hops, caller.through.as_str()), (3, 1, "b.g"));
    }

    #[test]
    fn one_call_that_does_not_fit_takes_a_fifth_of_the_confidence() {
        let graph = graph_of(&[CALLER, ("b.py", "def g(x):\n    pass\n")]);
        let all = misfits(&graph, |_| true);
        assert_eq!((all.len(), all[0].callee.as_str(), all[0].confidence), (1, "b.g", 0.56));
    }
}
