//! The calls between a project's symbols.
//!
//! `linking` builds a [`Graph`] from [`Sources`], using `resolve` for names and `modules` for imports.
//! `lookup`, `questions` and `contracts` query it.

mod contracts;
mod linking;
mod lookup;
mod modules;
mod questions;
mod resolve;
mod sources;
mod spot;

use std::collections::BTreeMap;

pub use questions::Reached;
pub use sources::{Ref, Sources};
pub use spot::Spot;

use crate::outline::{Call, Language};

/// Bases may form a cycle, so a chain of overrides is followed only this far.
const MAX_OVERRIDES: usize = 20;

/// One call whose callee is in the project.
#[derive(Debug, Clone, Copy)]
pub struct Edge {
    /// The caller.
    pub from: Ref,
    /// The callee.
    pub to: Ref,
    /// The index of the call in the caller's outline.
    pub call: u32,
    /// Whether the callee is only likely, such as the one method of its name.
    pub is_guess: bool,
    /// How many of the callee's parameters are given without being written, such as Python's `self`.
    implied: u8,
}

/// A project's code, with its calls resolved.
pub struct Graph {
    /// The code.
    pub sources: Sources,
    /// The calls, in order of caller.
    pub edges: Vec<Edge>,
    /// The indices of the edges, in order of callee.
    incoming: Vec<u32>,
    /// For each method that overrides or implements another, that other method.
    overrides: BTreeMap<Ref, Ref>,
    /// Each file, paired with each file that it imports as it is loaded.
    imports: Vec<(u32, u32)>,
    /// The name of each file as a module.
    module_names: Vec<String>,
}

impl Graph {
    /// The call of `edge`.
    pub fn call(&self, edge: &Edge) -> &Call {
        &self.sources.outline(edge.from).calls[edge.call as usize]
    }

    /// The calls that `symbol` makes.
    pub fn calls_from(&self, symbol: Ref) -> &[Edge] {
        let start = self.edges.partition_point(|edge| edge.from < symbol);
        let rest = &self.edges[start..];
        &rest[..rest.partition_point(|edge| edge.from == symbol)]
    }

    /// The edges that lead to `callee` itself.
    fn direct_calls_to(&self, callee: Ref) -> impl Iterator<Item = Edge> {
        let edge_at = |index: &u32| self.edges[*index as usize];
        let start = self.incoming.partition_point(|index| edge_at(index).to < callee);
        self.incoming[start..].iter().map(edge_at).take_while(move |edge| edge.to == callee)
    }

    /// The calls of `symbol`. A call of a method that it overrides may reach it too, and is given as a guess.
    pub fn calls_to(&self, symbol: Ref) -> impl Iterator<Item = Edge> {
        let with_overridden =
            std::iter::successors(Some(symbol), |method| self.overrides.get(method).copied());
        let calls = with_overridden.take(MAX_OVERRIDES).flat_map(|to| self.direct_calls_to(to));
        calls.filter_map(move |edge| {
            if edge.to == symbol {
                return Some(edge);
            }
            // A call through `super` never reaches an override.
            let is_through_super = self.call(&edge).callee.starts_with('^');
            (!is_through_super).then_some(Edge { is_guess: true, ..edge })
        })
    }

    /// How many calls were resolved. A call of an inherited constructor has two edges, and counts once.
    pub fn resolved(&self) -> usize {
        self.edges.chunk_by(|a, b| a.from == b.from && a.call == b.call).count()
    }

    /// The full name of `symbol`.
    pub fn name(&self, symbol: Ref) -> String {
        let separator = if self.sources.language(symbol) == Language::Rust { "::" } else { "." };
        // An outline marks a script's private names with `$#`.
        let own_name = |part: Ref| self.sources[part].name.trim_start_matches("$#");
        let mut parts: Vec<&str> = self.sources.lineage(symbol).map(own_name).collect();
        parts.push(&self.module_names[symbol.file as usize]);
        parts.reverse();
        parts.join(separator)
    }
}

#[cfg(test)]
pub(crate) mod tests;
