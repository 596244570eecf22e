//! The six detectors that find goals, and the ranking of what they find.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::{Time, millis::DAY};

use super::{Goal, Reasons, Sort};
use crate::{
    Graph, Ref, belief::Belief, git::COMMITS, graph::Edge, ledger::Ledger, tree::Tree, work::Work,
};

/// For this long, commits and archived beliefs count as recent.
const RECENT: i64 = 30 * DAY;
/// A file that is untouched for longer than this may be stale.
const STALE_AFTER: i64 = 90 * DAY;

/// An error that this many runs met is a pattern.
const MIN_RUNS_WITH_ERROR: usize = 3;
/// Above these limits, a function or a file gets a goal.
const MAX_COMPLEXITY: u32 = 15;
const MAX_UNTESTED_BRANCHES: usize = 3;
const MAX_LOST_BELIEFS: usize = 5;
/// A call with less confidence than this makes an old file stale.
const DOUBTED_BELOW: f64 = 0.4;

/// A goal's impact counts the symbols within this many calls, each of at least this confidence.
const IMPACT_HOPS: u32 = 2;
const IMPACT_MIN_CONFIDENCE: f64 = 0.3;
/// The likelihood of a goal whose symbols have no calls.
const DEFAULT_LIKELIHOOD: f64 = 0.5;
/// The most items that each effort from 1 to 9 stands for.
const EFFORTS: [usize; 9] = [2, 4, 6, 9, 12, 16, 21, 28, 36];
/// How many lines of evidence a goal keeps.
const MAX_EVIDENCE: usize = 20;

/// All that the detectors look at.
pub struct Detectors<'a> {
    /// The code.
    pub graph: &'a Graph,
    /// Its history.
    pub tree: &'a Tree,
    /// The evidence.
    pub ledger: &'a Ledger,
    /// The beliefs.
    pub beliefs: &'a [Belief],
    /// The last five runs.
    pub runs: &'a [Work],
    /// The present time.
    pub now: Time,
}

/// What a detector has found, before it is given a priority.
struct Detection {
    kind: Sort,
    target: String,
    /// The symbols that it is about.
    symbols: Vec<Ref>,
    task: String,
    evidence: Vec<String>,
    /// How many things there are to see to, which decides the effort.
    items: usize,
}

impl Detectors<'_> {
    /// The goals, highest priority first. No two have the same sort and the same target.
    pub fn goals(&self) -> Vec<Goal> {
        let sources = &self.graph.sources;
        let mut found = self.contract_violations();
        found.extend(self.repeated_errors());
        found.extend(sources.functions().filter_map(|function| self.complexity(function)));
        for file in 0..sources.files.len() as u32 {
            let in_file = [self.coverage_gap(file), self.decay(file), self.staleness(file)];
            found.extend(in_file.into_iter().flatten());
        }

        let mut goals: Vec<Goal> = found.into_iter().map(|found| self.prioritize(found)).collect();
        goals.sort_by(|a, b| b.priority.total_cmp(&a.priority));
        let mut seen = BTreeSet::new();
        goals.retain(|goal| seen.insert((goal.kind, goal.target.clone())));
        goals
    }

    fn confidence(&self, edge: &Edge) -> f64 {
        self.ledger.confidence(self.graph, edge)
    }

    /// The milliseconds since `time`.
    fn age(&self, time: Time) -> i64 {
        self.now.0 - time.0
    }

    fn prioritize(&self, detection: Detection) -> Goal {
        let Detection { kind, target, symbols, task, mut evidence, items } = detection;
        let graph = self.graph;
        let is_believed = |edge: &Edge| self.confidence(edge) >= IMPACT_MIN_CONFIDENCE;
        let neighbours = graph.around(&symbols, IMPACT_HOPS, is_believed).len() - symbols.len();
        let calls = symbols.iter().flat_map(|&symbol| {
            graph.calls_from(symbol).iter().copied().chain(graph.calls_to(symbol))
        });
        let surest = calls.map(|edge| self.confidence(&edge)).reduce(f64::max);
        let reasons = Reasons {
            impact: neighbours.max(1),
            severity: kind.severity(),
            likelihood: surest.unwrap_or(DEFAULT_LIKELIHOOD),
            effort: EFFORTS.partition_point(|most| *most < items) + 1,
        };
        evidence.truncate(MAX_EVIDENCE);
        let file = symbols.first().map_or("", |symbol| graph.sources.path(*symbol)).to_owned();
        Goal { kind, target, file, task, evidence, priority: reasons.priority(), reasons }
    }

    /// Finds functions whose calls do not fit them. One such call is a fault, whatever its confidence.
    fn contract_violations(&self) -> Vec<Detection> {
        let graph = self.graph;
        let describe = |(edge, why): &(Edge, String)| {
            format!("{}:{}: {why}", graph.sources.path(edge.from), graph.call(edge).line)
        };
        let mut found = Vec::new();
        for (callee, calls) in graph.broken_contracts() {
            let name = graph.name(callee);
            found.push(Detection {
                kind: Sort::ContractViolation,
                task: format!("Make the calls of {name} fit its parameters"),
                target: name,
                symbols: vec![callee],
                evidence: calls.iter().map(describe).collect(),
                items: calls.len(),
            });
        }
        found
    }

    /// Finds errors that several of the latest runs met.
    fn repeated_errors(&self) -> Vec<Detection> {
        let mut runs_by_error = BTreeMap::<_, usize>::new();
        for run in self.runs {
            let errors: BTreeSet<_> = run
                .steps
                .iter()
                .filter_map(|step| Some((&step.tool, step.error.as_ref()?)))
                .collect();
            for error in errors {
                *runs_by_error.entry(error).or_default() += 1;
            }
        }
        runs_by_error.retain(|_, count| *count >= MIN_RUNS_WITH_ERROR);
        let mut found = Vec::new();
        for ((tool, error), count) in runs_by_error {
            found.push(Detection {
                kind: Sort::PatternDetection,
                target: format!("{tool}: {error}"),
                symbols: Vec::new(),
                task: format!("Find out why `{tool}` keeps failing, and mend that: {error}"),
                evidence: vec![format!("{count} of the last {} runs met it", self.runs.len())],
                items: 1,
            });
        }
        found
    }

    /// Detects a complex function that also changes often, or was never seen to run.
    fn complexity(&self, function: Ref) -> Option<Detection> {
        let symbol = &self.graph.sources[function];
        let complexity = symbol.complexity;
        if complexity <= MAX_COMPLEXITY {
            return None;
        }
        let path = self.graph.sources.path(function);
        let third_latest_commit =
            self.tree.files.get(path).and_then(|entry| entry.commits.get(COMMITS - 1));
        let is_busy = third_latest_commit.is_some_and(|time| self.age(*time) < RECENT);
        let has_run = self.ledger.coverage(self.graph, function).is_some_and(|(ran, _)| ran);
        if has_run && !is_busy {
            return None;
        }

        let line = symbol.lines[0];
        let mut evidence = vec![format!("{path}:{line}: its complexity is {complexity}")];
        if is_busy {
            evidence.push("its file had three commits in 30 days".to_owned());
        }
        if !has_run {
            evidence.push("it was never seen to run".to_owned());
        }
        let name = self.graph.name(function);
        Some(Detection {
            kind: Sort::Complexity,
            task: format!("Split {name} into simpler functions, with the same behaviour"),
            target: name,
            symbols: vec![function],
            evidence,
            items: complexity as usize,
        })
    }

    /// Detects a file with several branches that no test takes.
    fn coverage_gap(&self, file: u32) -> Option<Detection> {
        let sources = &self.graph.sources;
        let mut gaps = Vec::new();
        for symbol in sources.of_file(file).filter(|symbol| !sources.is_test(*symbol)) {
            if let Some((_, untested)) = self.ledger.coverage(self.graph, symbol)
                && untested > 0
            {
                gaps.push((symbol, untested as usize));
            }
        }
        let branches: usize = gaps.iter().map(|(_, untested)| untested).sum();
        if branches <= MAX_UNTESTED_BRANCHES {
            return None;
        }
        let path = sources.file_path(file);
        let describe = |&(symbol, untested): &(Ref, usize)| {
            format!("{}: {untested} untested", self.graph.name(symbol))
        };
        Some(Detection {
            kind: Sort::CoverageGap,
            target: path.to_owned(),
            symbols: gaps.iter().map(|(symbol, _)| *symbol).collect(),
            task: format!("Write tests for the {branches} untested branches of {path}"),
            evidence: gaps.iter().map(describe).collect(),
            items: branches,
        })
    }

    /// Detects a file of which many beliefs were recently archived at once.
    fn decay(&self, file: u32) -> Option<Detection> {
        let sources = &self.graph.sources;
        let path = sources.file_path(file);
        let beliefs = || self.beliefs.iter().filter(|belief| belief.file == path);
        let latest = beliefs().filter_map(|belief| belief.archived).max()?;
        if self.age(latest) >= RECENT {
            return None;
        }
        let lost: Vec<String> = beliefs()
            .filter(|belief| belief.archived == Some(latest))
            .map(|belief| format!("{}: {}", belief.symbol, belief.text))
            .collect();
        if lost.len() <= MAX_LOST_BELIEFS {
            return None;
        }
        Some(Detection {
            kind: Sort::DecayAlert,
            target: path.to_owned(),
            symbols: sources.of_file(file).collect(),
            task: format!("Check what was believed of {path}, and pin what still holds with tests"),
            items: lost.len(),
            evidence: lost,
        })
    }

    /// Detects an old file whose calls have come into doubt.
    fn staleness(&self, file: u32) -> Option<Detection> {
        let graph = self.graph;
        let path = graph.sources.file_path(file);
        if self.age(self.tree.files.get(path)?.touched) <= STALE_AFTER {
            return None;
        }
        let symbols: Vec<Ref> = graph.sources.of_file(file).collect();
        let mut doubted = Vec::new();
        for edge in symbols.iter().flat_map(|symbol| graph.calls_from(*symbol)) {
            if self.confidence(edge) < DOUBTED_BELOW {
                let line = graph.call(edge).line;
                doubted.push(format!("{path}:{line}: its call of {}", graph.name(edge.to)));
            }
        }
        if doubted.is_empty() {
            return None;
        }
        let task = format!(
            "Check that {path}, untouched for 90 days, still suits the code that has changed around it"
        );
        Some(Detection {
            kind: Sort::StaleArtifact,
            target: path.to_owned(),
            symbols,
            task,
            items: doubted.len(),
            evidence: doubted,
        })
    }
}
