//! What is asked of a graph.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::{algo::kosaraju_scc, graph::DiGraph};

use super::{Edge, Graph, Ref, Sources};
use crate::{Error, Result, outline::Sort};

/// A symbol that a change may reach.
#[derive(Debug, Clone, Copy)]
pub struct Reached {
    /// How many calls lie between.
    pub hops: u32,
    /// Its own call on that way. That is a guess if any on the way is.
    pub by: Edge,
}

fn words(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.split(['.', ':', '/', '#']).filter(|word| !word.is_empty())
}

/// The groups of two or more that all lead to each other, largest first.
fn cycles<T: Ord + Copy>(links: impl Iterator<Item = (T, T)>) -> Vec<Vec<T>> {
    let (mut graph, mut nodes) = (DiGraph::<T, ()>::default(), BTreeMap::new());
    for link in links {
        let [from, to] =
            <[T; 2]>::from(link).map(|it| *nodes.entry(it).or_insert_with(|| graph.add_node(it)));
        graph.add_edge(from, to, ());
    }
    let groups = kosaraju_scc(&graph).into_iter().filter(|group| group.len() > 1);
    let mut all =
        Vec::from_iter(groups.map(|group| {
            Vec::from_iter(BTreeSet::from_iter(group.into_iter().map(|it| graph[it])))
        }));
    all.sort_by_key(|group| (std::cmp::Reverse(group.len()), group[0]));
    all
}

impl Sources {
    /// Its symbols that `other` lacks, or has with another text. Of a file that is the same in both, none is looked at.
    pub fn differing(&self, other: &Self) -> Vec<Ref> {
        let mut all = Vec::new();
        for (file, (path, outline)) in (0..).zip(&self.files) {
            let twin = other.place_of(path);
            if twin
                .is_none_or(|twin| !std::sync::Arc::ptr_eq(outline, &other.files[twin as usize].1))
            {
                let theirs = BTreeSet::from_iter(
                    twin.into_iter()
                        .flat_map(|twin| other.of_file(twin))
                        .map(|it| (other.key(it), other[it].digest)),
                );
                all.extend(
                    self.of_file(file)
                        .filter(|it| !theirs.contains(&(self.key(*it), self[*it].digest))),
                );
            }
        }
        all
    }
}

impl Graph {
    /// The symbols that `wish` names: the end of a full name, a file, `FILE:LINE`, `FILE:NAME`, or `FOLDER/`.
    /// But for that, there are several only if they have one full name.
    pub fn find(&self, wish: &str) -> Result<Vec<Ref>> {
        let (sources, wish) =
            (&self.sources, wish.trim().trim_end_matches("()").trim_start_matches("./"));
        let (path, rest) = wish.split_once(':').unwrap_or((wish, ""));
        let file = sources.place_of(path);
        let wanted = Vec::from_iter(words(if file.is_some() { rest } else { wish }));
        if let Some(file) = file.filter(|_| wanted.is_empty() || rest.parse::<u32>().is_ok()) {
            let (line, last) =
                (rest.parse().unwrap_or(0), sources[Ref { file, symbol: 0 }].lines[1]);
            if line > last {
                return Err(Error::Invalid("the line", format!("{path} ends at line {last}")));
            }
            return Ok(vec![Ref { file, symbol: sources.files[file as usize].1.symbol_at(line) }]);
        }
        let folder =
            if wish == "." { String::new() } else { format!("{}/", wish.trim_end_matches('/')) };
        let inside = Vec::from_iter(
            sources.all().filter(|it| it.symbol == 0 && sources.path(*it).starts_with(&folder)),
        );
        if !inside.is_empty() && (wish == "." || wish.ends_with('/')) {
            return Ok(inside);
        }
        let last = wanted.last().copied().unwrap_or_default().to_lowercase();
        let is_like = |it: &Ref| {
            file.is_none_or(|file| it.file == file)
                && sources[*it].sort != Sort::Impl
                && (it.symbol == 0 || sources[*it].name.to_lowercase().contains(&last))
        };
        let alike = Vec::from_iter(sources.all().filter(is_like).map(|it| (self.name(it), it)));
        let mut found = alike.clone();
        found.retain(|(name, _)| {
            !wanted.is_empty() && Vec::from_iter(words(name)).ends_with(&wanted)
        });
        // A whole name comes before any that only ends so, and a function before the file that is named for it.
        let rank = |(name, it): &(String, Ref)| {
            (words(name).count() > wanted.len() || it.symbol == 0, it.symbol == 0)
        };
        let best = found.iter().map(rank).min();
        found.retain(|it| Some(rank(it)) == best);
        let names = |all: Vec<(String, Ref)>| {
            Vec::from_iter(BTreeSet::from_iter(all.into_iter().map(|(name, _)| name)))
        };
        match &found[..] {
            [] => Err(Error::NoSymbol(
                wish.to_owned(),
                names(alike.into_iter().filter(|(_, it)| it.symbol > 0).collect()),
            )),
            [(first, _), ..] if found.iter().all(|(name, _)| name == first) => {
                Ok(found.into_iter().map(|(_, it)| it).collect())
            }
            _ => Err(Error::Ambiguous(wish.to_owned(), names(found))),
        }
    }

    /// `symbols`, and all that is declared in them.
    pub fn with_members(&self, symbols: &[Ref]) -> Vec<Ref> {
        let (sources, all) = (&self.sources, BTreeSet::from_iter(symbols.iter().copied()));
        let types = BTreeSet::from_iter(
            symbols
                .iter()
                .filter(|it| sources[**it].sort == Sort::Class)
                .map(|it| &sources[*it].name),
        );
        let is_meant = |it: Ref| {
            all.contains(&it) || sources[it].sort == Sort::Impl && types.contains(&sources[it].name)
        };
        let inside = sources.all();
        inside
            .filter(|it| {
                all.contains(&Ref { symbol: 0, ..*it }) || sources.lineage(*it).any(is_meant)
            })
            .collect()
    }

    /// What a change of `symbols` may reach by other ways than calls: what is in a class or a module whose own text
    /// it is, the function that has it inside, and the class whose special method or property it is.
    pub fn also_touched(&self, symbols: &[Ref]) -> Vec<Ref> {
        let sources = &self.sources;
        let whole = |it: &Ref| match (sources[*it].sort, sources[sources.parent(*it)].sort) {
            (Sort::Module | Sort::Class, _) => Some(*it),
            (Sort::Property, _) => Some(sources.parent(*it)),
            (_, Sort::Class) => Some(sources.parent(*it))
                .filter(|_| sources[*it].name.ends_with("__") && sources[*it].name != "__init__"),
            (_, outer) => (outer >= Sort::Function).then(|| sources.parent(*it)),
        };
        self.with_members(&Vec::from_iter(symbols.iter().filter_map(whole)))
    }

    /// The calls that resolved in `old`, are written as they were, and no longer do.
    pub fn lost_since(&self, old: &Self) -> Vec<(Ref, Edge)> {
        let lost = |edge: &Edge| {
            let from =
                Ref { file: self.sources.place_of(old.sources.path(edge.from))?, ..edge.from };
            let is_same = std::ptr::eq(self.sources.outline(from), old.sources.outline(edge.from));
            (is_same
                && !edge.is_guess
                && self.calls_from(from).iter().all(|it| it.call != edge.call))
            .then_some((from, *edge))
        };
        old.edges.iter().filter_map(lost).collect()
    }

    /// All that calls `symbols`, or as a guess the `doubtful`, through up to `depth` calls, nearest first.
    pub fn impact(&self, symbols: &[Ref], doubtful: &[Ref], depth: u32) -> Vec<Reached> {
        let (mut seen, mut all) =
            (BTreeSet::from_iter(symbols.iter().copied()), Vec::<Reached>::new());
        let mut front = Vec::from_iter(
            symbols.iter().map(|it| (*it, false)).chain(doubtful.iter().map(|it| (*it, true))),
        );
        for hops in 1..=depth {
            let calls = front.drain(..).flat_map(|(it, is_guess)| {
                self.calls_to(it).map(move |by| Edge { is_guess: by.is_guess || is_guess, ..by })
            });
            let mut calls = Vec::from_iter(calls);
            calls.sort_by_key(|it| (it.is_guess, it.from));
            calls.retain(|it| seen.insert(it.from));
            if calls.is_empty() {
                break;
            }
            front.extend(calls.iter().map(|it| (it.from, it.is_guess)));
            all.extend(calls.into_iter().map(|by| Reached { hops, by }));
        }
        all
    }

    /// `symbols`, and those within `hops` calls either way, by the calls that `count`.
    pub fn around(
        &self,
        symbols: &[Ref],
        hops: u32,
        count: impl Fn(&Edge) -> bool,
    ) -> BTreeSet<Ref> {
        let (mut seen, mut front) =
            (BTreeSet::from_iter(symbols.iter().copied()), symbols.to_vec());
        for _ in 0..hops {
            let next = |it: Ref| {
                let callees =
                    self.calls_from(it).iter().filter(|edge| count(edge)).map(|edge| edge.to);
                callees.chain(self.calls_to(it).filter(&count).map(|edge| edge.from))
            };
            front = front.into_iter().flat_map(next).filter(|it| seen.insert(*it)).collect();
        }
        seen
    }

    /// All that some test may reach.
    pub fn reached_by_tests(&self) -> BTreeSet<Ref> {
        let mut stand_ins = BTreeMap::<_, Vec<Ref>>::new();
        self.overrides
            .iter()
            .for_each(|(method, base)| stand_ins.entry(*base).or_default().push(*method));
        let mut left = Vec::from_iter(self.sources.all().filter(|it| self.sources.is_test(*it)));
        let mut seen = BTreeSet::from_iter(left.iter().copied());
        while let Some(it) = left.pop() {
            let next = self
                .calls_from(it)
                .iter()
                .map(|edge| edge.to)
                .chain(stand_ins.get(&it).into_iter().flatten().copied());
            left.extend(next.filter(|next| seen.insert(*next)));
        }
        seen
    }

    /// The functions that call each other in a ring.
    pub fn call_cycles(&self) -> Vec<Vec<Ref>> {
        cycles(self.edges.iter().filter(|it| !it.is_guess).map(|it| (it.from, it.to)))
    }

    /// The files that import each other as they are loaded. In Rust that does no harm, and is left out.
    pub fn import_cycles(&self) -> Vec<Vec<Ref>> {
        cycles(
            self.imports
                .iter()
                .map(|&(from, to)| (Ref { file: from, symbol: 0 }, Ref { file: to, symbol: 0 })),
        )
    }
}
