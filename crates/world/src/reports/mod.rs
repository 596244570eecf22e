//! Test results and coverage reports, and what they say of a project's symbols.

mod formats;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::Read,
    path::Path,
    time::SystemTime,
};

use meshnode_platform::text;
use meshnode_proto::{Domain, cbor};
use meshnode_store::Error as StoreError;

use crate::{
    Error, Graph, Ref, Result, graph::Sources, ledger::Finding, outline::Language,
    survey::FOREIGN_FOLDERS,
};

/// The size of the largest report.
pub const MAX_BYTES: usize = 128 << 20;

/// A report's file, as it was read.
pub struct ReportFile {
    /// Its text.
    pub text: String,
    /// When it was written.
    pub written: SystemTime,
}

impl ReportFile {
    /// Reads the file at `path`, which must be a regular one of at most [`MAX_BYTES`].
    pub fn read(path: &Path) -> Result<Self> {
        let metadata = fs::metadata(path).map_err(StoreError::at(path))?;
        if !metadata.is_file() || metadata.len() > MAX_BYTES as u64 {
            return Err(Error::Invalid("the report", "it is not a file of up to 128 MiB".into()));
        }
        let file = File::open(path).map_err(StoreError::at(path))?;
        // A file that is still growing is read only as far as was checked.
        let text = text::read(file.take(metadata.len())).map_err(StoreError::at(path))?;
        let written = metadata.modified().map_err(StoreError::at(path))?;
        Ok(Self { text, written })
    }

    /// Whether the file at `source` has changed since, so that the report's lines no longer fit it.
    pub fn is_older_than(&self, source: &Path) -> bool {
        let changed = fs::metadata(source).and_then(|metadata| metadata.modified());
        changed.is_ok_and(|changed| changed > self.written)
    }

    /// What a ledger knows the report by. A second run of the tests has another, even if its text is
    /// the same.
    pub fn fingerprint(&self) -> u64 {
        let parts = [self.text.as_bytes(), &cbor::encode(&self.written)];
        Domain::new("report").short_hash(&parts).index_key() as u64
    }
}

/// What a coverage report says of one line.
#[derive(Default)]
pub struct LineCoverage {
    ran: bool,
    /// How many of its branches were not taken, if the report says.
    untaken_branches: Option<u32>,
    /// Whether the function that starts here was called, if the report says.
    function_was_called: Option<bool>,
}

/// The coverage of one file, by line number.
type Lines = BTreeMap<u32, LineCoverage>;

/// One test that ran.
pub struct TestCase {
    /// Its module or class. For JavaScript, this is its file.
    class: String,
    name: String,
    passed: bool,
}

/// One report.
pub enum Report {
    /// Each test that ran.
    Tests(Vec<TestCase>),
    /// The coverage of each file, by the path that the report gives.
    Coverage(BTreeMap<String, Lines>),
}

impl Report {
    /// Reads a report in JUnit XML, LCOV or Cobertura.
    pub fn read(text: &str) -> Result<Self> {
        formats::read(text)
    }

    /// What the report says of the symbols of `graph`, and the names in it that match no symbol.
    /// Coverage is left out for each file whose path `is_stale`.
    pub fn findings(
        &self,
        graph: &Graph,
        is_stale: impl FnMut(&str) -> bool,
    ) -> (Vec<(Ref, Finding)>, BTreeSet<String>) {
        let mut unmatched = BTreeSet::new();
        let findings = match self {
            Self::Tests(cases) => test_findings(graph, cases, &mut unmatched),
            Self::Coverage(files) => {
                coverage_findings(&graph.sources, files, is_stale, &mut unmatched)
            }
        };
        (findings, unmatched)
    }
}

/// The one file that a report's `path` can mean. The report may have been made in another folder.
fn file_of(sources: &Sources, path: &str) -> Option<u32> {
    let path = format!("/{}", path.replace('\\', "/").trim_start_matches("./"));
    if path.split('/').any(|part| FOREIGN_FOLDERS.contains(&part)) {
        return None;
    }
    // The report's path may be longer than ours.
    let mut tails = path.match_indices('/').map(|(slash, _)| &path[slash + 1..]);
    if let Some(file) = tails.find_map(|tail| sources.index_of(tail)) {
        return Some(file);
    }
    // Or it may be shorter.
    let files = 0..sources.files.len() as u32;
    let mut matching = files.filter(|file| sources.file_path(*file).ends_with(&path));
    match (matching.next(), matching.next()) {
        (Some(only), None) => Some(only),
        _ => None,
    }
}

fn coverage_findings(
    sources: &Sources,
    files: &BTreeMap<String, Lines>,
    mut is_stale: impl FnMut(&str) -> bool,
    unmatched: &mut BTreeSet<String>,
) -> Vec<(Ref, Finding)> {
    let mut all_lines = files.values().flat_map(Lines::values);
    let has_branches = all_lines.any(|line| line.untaken_branches.is_some());
    let mut findings = Vec::new();
    for (path, lines) in files {
        let Some(file) = file_of(sources, path) else {
            unmatched.insert(path.clone());
            continue;
        };
        if is_stale(sources.file_path(file)) {
            continue;
        }
        for (function, tally) in tally_functions(sources, file, lines, has_branches) {
            // A function that never ran has at least one untested branch: its body.
            let untested = if tally.ran { tally.untested } else { tally.untested.max(1) };
            let digest = sources[function].digest;
            findings.push((function, Finding::Covered(digest, tally.ran, untested)));
        }
    }
    findings
}

/// The coverage of one function.
#[derive(Default)]
struct Tally {
    ran: bool,
    untested: u32,
}

/// Adds up `lines` by function. If the report has no branches, each run of missed lines counts as one.
fn tally_functions(
    sources: &Sources,
    file: u32,
    lines: &Lines,
    has_branches: bool,
) -> BTreeMap<Ref, Tally> {
    let outline = sources.file_outline(file);
    let mut tallies = BTreeMap::<Ref, Tally>::new();
    let mut follows_miss = false;
    for (&number, line) in lines {
        let symbol = Ref { file, symbol: outline.symbol_at(number) };
        let is_function = sources[symbol].sort.is_function();
        // Outside Rust, a function's first line runs when it is defined, and so proves nothing.
        let is_in_body = outline.language == Language::Rust || number > sources[symbol].lines[0];
        if is_function && is_in_body {
            let tally = tallies.entry(symbol).or_default();
            tally.ran |= line.ran;
            if has_branches {
                tally.untested += line.untaken_branches.unwrap_or(0);
            } else if !line.ran && !follows_miss {
                tally.untested += 1;
            }
        } else if is_function && let Some(was_called) = line.function_was_called {
            tallies.entry(symbol).or_default().ran |= was_called;
        }
        follows_miss = is_in_body && !line.ran;
    }
    tallies
}

fn words(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.split(['.', ':']).filter(|word| !word.is_empty())
}

/// How many words two full names share at their ends.
fn shared_ending(a: &str, b: &str) -> usize {
    words(a).rev().zip(words(b).rev()).take_while(|(a, b)| a == b).count()
}

fn test_findings(
    graph: &Graph,
    cases: &[TestCase],
    unmatched: &mut BTreeSet<String>,
) -> Vec<(Ref, Finding)> {
    let sources = &graph.sources;
    let mut tests_by_name = BTreeMap::<&str, Vec<Ref>>::new();
    for symbol in sources.all() {
        if sources[symbol].sort.is_function() && sources.is_test(symbol) {
            tests_by_name.entry(&sources[symbol].name).or_default().push(symbol);
        }
    }
    let closest_test = |full_name: &str| {
        let namesakes = tests_by_name.get(words(full_name).next_back()?)?;
        namesakes.iter().copied().max_by_key(|test| shared_ending(&graph.name(*test), full_name))
    };

    let mut results = BTreeMap::new();
    for case in cases {
        // The cases `test[1]` and `test[2]` are one function, which passes only if all of them do.
        let function_name = case.name.split('[').next().unwrap_or_default();
        let full_name = format!("{}.{function_name}", case.class);
        // A JavaScript test has no name in the code, so its file stands for it.
        let file = file_of(sources, &case.class).map(Ref::whole_file);
        if let Some(test) = file.or_else(|| closest_test(&full_name)) {
            *results.entry(test).or_insert(true) &= case.passed;
        } else {
            unmatched.insert(full_name);
        }
    }
    results.into_iter().map(|(test, passed)| (test, Finding::Tested(passed))).collect()
}
