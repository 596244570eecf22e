//! The calls between a project's symbols.

mod contracts;
mod linking;
mod modules;
mod questions;
mod resolve;
mod sources;

use std::collections::BTreeMap;

pub use questions::Reached;
pub use sources::{Ref, Sources};

use crate::outline::{Call, Language};

/// One call whose callee is in the project.
#[derive(Debug, Clone, Copy)]
pub struct Edge {
    /// The caller.
    pub from: Ref,
    /// The callee.
    pub to: Ref,
    /// The call's place among its file's.
    pub call: u32,
    /// Whether it goes only by a name that one method has.
    pub is_guess: bool,
    /// How many of the callee's parameters are given unwritten.
    implied: u8,
}

/// A project's code, with its calls resolved.
pub struct Graph {
    /// The code.
    pub sources: Sources,
    /// In order of caller.
    pub edges: Vec<Edge>,
    /// The places of those, in order of callee.
    incoming: Vec<u32>,
    /// Each method that stands in for another, and that one.
    overrides: BTreeMap<Ref, Ref>,
    /// Which file imports which, as it is loaded.
    imports: Vec<(u32, u32)>,
    names: Vec<String>,
}

impl Graph {
    /// The call of `edge`.
    pub fn call(&self, edge: &Edge) -> &Call {
        &self.sources.outline(edge.from).calls[edge.call as usize]
    }

    /// The calls that `symbol` makes.
    pub fn calls_from(&self, symbol: Ref) -> &[Edge] {
        let rest = &self.edges[self.edges.partition_point(|it| it.from < symbol)..];
        &rest[..rest.partition_point(|it| it.from == symbol)]
    }

    /// The calls of `symbol`. That of a method which it stands in for may reach it, and is given as a guess.
    pub fn calls_to(&self, symbol: Ref) -> impl Iterator<Item = Edge> {
        std::iter::successors(Some(symbol), |it| self.overrides.get(it).copied()).take(20).flat_map(
            move |callee| {
                let rest = &self.incoming
                    [self.incoming.partition_point(|it| self.edges[*it as usize].to < callee)..];
                let own = rest
                    .iter()
                    .map(|it| self.edges[*it as usize])
                    .take_while(move |it| it.to == callee);
                let reaches =
                    move |it: &Edge| callee == symbol || !self.call(it).callee.starts_with('^');
                own.filter(reaches)
                    .map(move |it| Edge { is_guess: it.is_guess || callee != symbol, ..it })
            },
        )
    }

    /// How many calls were resolved.
    pub fn resolved(&self) -> usize {
        self.edges.chunk_by(|a, b| (a.from, a.call) == (b.from, b.call)).count()
    }

    /// The full name of `symbol`.
    pub fn name(&self, symbol: Ref) -> String {
        let joint = if self.sources.language(symbol) == Language::Rust { "::" } else { "." };
        let mut parts = Vec::from_iter(
            self.sources.lineage(symbol).map(|it| self.sources[it].name.trim_start_matches("$#")),
        );
        parts.push(&self.names[symbol.file as usize]);
        parts.reverse();
        parts.join(joint)
    }
}
