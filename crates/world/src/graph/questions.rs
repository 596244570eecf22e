//! Questions about a graph: what a change reaches, what tests reach, and where the cycles are.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use petgraph::{algo::kosaraju_scc, graph::DiGraph};

use super::{Edge, Graph, Ref};
use crate::{Result, outline::Sort};

/// A symbol that a change may reach.
#[derive(Debug, Clone, Copy)]
pub struct Reached {
    /// How many calls lie between the symbol and the change.
    pub hops: u32,
    /// The symbol's own call on that path. It is a guess if any call on the path is.
    pub by: Edge,
}

/// The groups of two or more symbols that all lead to each other, largest first.
fn cycles(links: impl Iterator<Item = (Ref, Ref)>) -> Vec<Vec<Ref>> {
    let mut graph = DiGraph::<Ref, ()>::default();
    let mut nodes = BTreeMap::new();
    for (from, to) in links {
        let from = *nodes.entry(from).or_insert_with(|| graph.add_node(from));
        let to = *nodes.entry(to).or_insert_with(|| graph.add_node(to));
        graph.add_edge(from, to, ());
    }
    let mut groups = Vec::new();
    for component in kosaraju_scc(&graph) {
        if component.len() > 1 {
            let mut group: Vec<Ref> = component.into_iter().map(|node| graph[node]).collect();
            group.sort();
            groups.push(group);
        }
    }
    groups.sort_by_key(|group| (Reverse(group.len()), group[0]));
    groups
}

impl Graph {
    /// The symbols that `query` names. A class or a file stands for what is in it too.
    pub fn find_with_members(&self, query: &str) -> Result<Vec<Ref>> {
        let found = self.find(query)?;
        let is_function = self.sources[found[0]].sort.is_function();
        Ok(if is_function { found } else { self.with_members(&found) })
    }

    /// `symbols`, and all that is declared in them. A Rust type includes the `impl` blocks of its name.
    pub fn with_members(&self, symbols: &[Ref]) -> Vec<Ref> {
        let sources = &self.sources;
        let chosen: BTreeSet<Ref> = symbols.iter().copied().collect();
        let classes = symbols.iter().filter(|symbol| sources[**symbol].sort == Sort::Class);
        let class_names: BTreeSet<_> = classes.map(|class| &sources[*class].name).collect();
        let is_chosen = |symbol: Ref| {
            let declared = &sources[symbol];
            chosen.contains(&symbol)
                || (declared.sort == Sort::Impl && class_names.contains(&declared.name))
        };
        let is_inside = |symbol: &Ref| {
            chosen.contains(&Ref::whole_file(symbol.file))
                || sources.lineage(*symbol).any(is_chosen)
        };
        sources.all().filter(is_inside).collect()
    }

    /// What a change of `symbols` may reach other than by calls:
    /// - all that is in a class or a module whose own text has changed;
    /// - the class of a property or a special method, since those run without a visible call;
    /// - the function around a nested function.
    pub fn also_touched(&self, symbols: &[Ref]) -> Vec<Ref> {
        let containers: Vec<Ref> =
            symbols.iter().filter_map(|symbol| self.container_touched_by(*symbol)).collect();
        self.with_members(&containers)
    }

    fn container_touched_by(&self, symbol: Ref) -> Option<Ref> {
        let declared = &self.sources[symbol];
        let parent = self.sources.parent(symbol);
        let touches_parent = match (declared.sort, self.sources[parent].sort) {
            (Sort::Module | Sort::Class, _) => return Some(symbol),
            (Sort::Property, _) => true,
            (_, Sort::Class) => declared.name.ends_with("__") && declared.name != "__init__",
            (_, outer) => outer.is_function(),
        };
        touches_parent.then_some(parent)
    }

    /// The calls in unchanged files that resolved in `old` and no longer do.
    /// Each is given as its caller in this graph, and its edge in `old`.
    pub fn lost_since(&self, old: &Self) -> Vec<(Ref, Edge)> {
        let mut lost = Vec::new();
        for edge in old.edges.iter().filter(|edge| !edge.is_guess) {
            let Some(file) = self.sources.index_of(old.sources.path(edge.from)) else { continue };
            let caller = Ref { file, symbol: edge.from.symbol };
            let is_unchanged =
                std::ptr::eq(self.sources.outline(caller), old.sources.outline(edge.from));
            if is_unchanged && self.calls_from(caller).iter().all(|new| new.call != edge.call) {
                lost.push((caller, *edge));
            }
        }
        lost
    }

    /// All that calls `symbols` through up to `depth` calls, nearest first.
    /// The callers of the `doubtful` are included as guesses.
    pub fn impact(&self, symbols: &[Ref], doubtful: &[Ref], depth: u32) -> Vec<Reached> {
        struct Callee {
            symbol: Ref,
            is_guess: bool,
        }
        let sure = symbols.iter().map(|&symbol| Callee { symbol, is_guess: false });
        let guessed = doubtful.iter().map(|&symbol| Callee { symbol, is_guess: true });
        let mut frontier: Vec<Callee> = sure.chain(guessed).collect();
        let mut seen: BTreeSet<Ref> = symbols.iter().copied().collect();
        let mut reached = Vec::new();
        for hops in 1..=depth {
            let mut calls = Vec::new();
            for callee in frontier.drain(..) {
                for edge in self.calls_to(callee.symbol) {
                    calls.push(Edge { is_guess: edge.is_guess || callee.is_guess, ..edge });
                }
            }
            // Keep one call for each new caller, and prefer one that is not a guess.
            calls.sort_by_key(|edge| (edge.is_guess, edge.from));
            calls.retain(|edge| seen.insert(edge.from));
            if calls.is_empty() {
                break;
            }
            for edge in calls {
                frontier.push(Callee { symbol: edge.from, is_guess: edge.is_guess });
                reached.push(Reached { hops, by: edge });
            }
        }
        reached
    }

    /// `symbols`, and those within `hops` calls in either direction, along the calls that `follow` accepts.
    pub fn around(
        &self,
        symbols: &[Ref],
        hops: u32,
        follow: impl Fn(&Edge) -> bool,
    ) -> BTreeSet<Ref> {
        let mut seen: BTreeSet<Ref> = symbols.iter().copied().collect();
        let mut frontier = symbols.to_vec();
        for _ in 0..hops {
            for symbol in std::mem::take(&mut frontier) {
                let outgoing = self.calls_from(symbol).iter().filter(|edge| follow(edge));
                let incoming = self.calls_to(symbol).filter(&follow);
                let neighbours = outgoing.map(|edge| edge.to).chain(incoming.map(|edge| edge.from));
                frontier.extend(neighbours.filter(|neighbour| seen.insert(*neighbour)));
            }
        }
        seen
    }

    /// All that some test may reach. A call of a method may reach any override of it.
    pub fn reached_by_tests(&self) -> BTreeSet<Ref> {
        let mut overriders = BTreeMap::<Ref, Vec<Ref>>::new();
        for (method, base) in &self.overrides {
            overriders.entry(*base).or_default().push(*method);
        }
        let mut pending: Vec<Ref> =
            self.sources.all().filter(|symbol| self.sources.is_test(*symbol)).collect();
        let mut seen: BTreeSet<Ref> = pending.iter().copied().collect();
        while let Some(symbol) = pending.pop() {
            let callees = self.calls_from(symbol).iter().map(|edge| edge.to);
            let overrides = overriders.get(&symbol).into_iter().flatten().copied();
            pending.extend(callees.chain(overrides).filter(|next| seen.insert(*next)));
        }
        seen
    }

    /// The groups of functions that call each other in a cycle.
    pub fn call_cycles(&self) -> Vec<Vec<Ref>> {
        let sure = self.edges.iter().filter(|edge| !edge.is_guess);
        cycles(sure.map(|edge| (edge.from, edge.to)))
    }

    /// The groups of files that import each other as they are loaded. In Rust that does no harm, and is left out.
    pub fn import_cycles(&self) -> Vec<Vec<Ref>> {
        cycles(self.imports.iter().map(|&(from, to)| (Ref::whole_file(from), Ref::whole_file(to))))
    }
}
