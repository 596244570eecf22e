//! Ranking functions by how busy they are, and by how poorly they are tested.

use std::{cmp::Reverse, collections::BTreeSet};

use meshnode_proto::{Time, millis::DAY};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Graph, Ref, ledger::Ledger, tree::Tree};

/// For this long, a commit makes its file count as busy.
const RECENT: i64 = 30 * DAY;

/// What makes one function a hot spot.
#[derive(Debug)]
pub struct Heat {
    /// The function.
    pub function: Ref,
    /// Its complexity.
    pub complexity: u32,
    /// How many symbols call it.
    pub callers: usize,
    /// How many of its file's latest commits are recent.
    pub commits: usize,
}

impl Heat {
    /// Callers count by their logarithm, or small helpers that all code calls would come first.
    fn score(&self) -> usize {
        let reach = 1 + (self.callers + 1).ilog2() as usize;
        self.complexity as usize * reach * (1 + self.commits)
    }
}

/// Every function, with those first that are most complex, called and changed all at once.
pub fn hot_spots(graph: &Graph, tree: &Tree, now: Time) -> Vec<Heat> {
    let since = now.plus(-RECENT);
    let mut all = Vec::new();
    for function in graph.sources.functions() {
        let file = tree.files.get(graph.sources.path(function));
        let times = file.into_iter().flat_map(|file| &file.commits);
        all.push(Heat {
            function,
            complexity: graph.sources[function].complexity,
            callers: count_callers(graph, function),
            commits: times.filter(|time| **time > since).count(),
        });
    }
    all.sort_by_key(|heat| Reverse(heat.score()));
    all
}

/// How many symbols surely call `function`.
fn count_callers(graph: &Graph, function: Ref) -> usize {
    let sure = graph.calls_to(function).filter(|edge| !edge.is_guess);
    sure.map(|edge| edge.from).collect::<BTreeSet<_>>().len()
}

/// What is amiss in how a function is tested, worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum GapKind {
    /// It is a test that keeps failing.
    Unstable,
    /// It is a test that failed the last time.
    Failing,
    /// No test calls it, or was seen to run it.
    Unreached,
    /// A test may call it, but it was not seen to run.
    Unseen,
    /// It ran, but some of its branches did not.
    Partial,
}

impl GapKind {
    /// The kind's name, as users see it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unstable => "unstable",
            Self::Failing => "failing",
            Self::Unreached => "unreached",
            Self::Unseen => "unseen",
            Self::Partial => "partial",
        }
    }
}

/// One test that fails, or one function that is not wholly tested.
#[derive(Debug)]
pub struct TestGap {
    /// The test or the function.
    pub symbol: Ref,
    /// What is amiss.
    pub kind: GapKind,
    /// How many of its branches were not taken, if that was measured.
    pub untested: Option<u32>,
}

/// Every gap, worst kind first. Within a kind, the more complex and called come first.
pub fn test_gaps(graph: &Graph, ledger: &Ledger) -> Vec<TestGap> {
    let reached = graph.reached_by_tests();
    let mut all: Vec<_> =
        graph.sources.all().filter_map(|symbol| gap_of(graph, ledger, &reached, symbol)).collect();
    all.sort_by_cached_key(|gap| {
        let complexity = graph.sources[gap.symbol].complexity as usize;
        (gap.kind, Reverse(complexity * (1 + count_callers(graph, gap.symbol))))
    });
    all
}

fn gap_of(graph: &Graph, ledger: &Ledger, reached: &BTreeSet<Ref>, symbol: Ref) -> Option<TestGap> {
    let standing = ledger.standing(graph, symbol);
    if standing.is_unstable || standing.streak < 0 {
        let kind = if standing.is_unstable { GapKind::Unstable } else { GapKind::Failing };
        return Some(TestGap { symbol, kind, untested: None });
    }
    if !graph.sources[symbol].sort.is_function() || graph.sources.is_test(symbol) {
        return None;
    }
    let coverage = ledger.coverage(graph, symbol);
    let kind = match coverage {
        Some((true, 0)) => return None,
        Some((true, _)) => GapKind::Partial,
        _ if reached.contains(&symbol) => GapKind::Unseen,
        _ => GapKind::Unreached,
    };
    Some(TestGap { symbol, kind, untested: coverage.map(|(_ran, untested)| untested) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::tests::graph_of;

    #[test]
    fn what_no_test_can_reach_comes_before_what_one_may() {
        let graph = graph_of(&[
            ("a.py", "def f():\n    pass\ndef g():\n    pass\n"),
            ("test_a.py", "from a import f\ndef test_f():\n    f()\n"),
        ]);
        let gaps = test_gaps(&graph, &Ledger::default());
        let found: Vec<_> = gaps.iter().map(|gap| (graph.name(gap.symbol), gap.kind)).collect();
        assert_eq!(found, [("a.g".into(), GapKind::Unreached), ("a.f".into(), GapKind::Unseen)]);
    }

    #[test]
    fn callers_count_by_their_logarithm_and_commits_in_full() {
        let heat = Heat { function: Ref::whole_file(0), complexity: 5, callers: 7, commits: 2 };
        assert_eq!(heat.score(), 5 * 4 * 3);
    }
}
