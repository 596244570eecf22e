//! Drawing calls as Mermaid or DOT. A guess is a dotted line.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Graph, Ref};

/// A drawing goes no further than this many calls from its symbols.
const MAX_DEPTH: u32 = 100;

/// A language for drawings.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Notation {
    /// A Mermaid flowchart.
    #[default]
    Mermaid,
    /// Graphviz's DOT.
    Dot,
}

/// The boxes and arrows of a drawing.
#[derive(Default)]
pub struct Diagram {
    boxes: BTreeSet<Ref>,
    /// Each caller and callee, with whether all the calls between them are guesses.
    arrows: BTreeMap<(Ref, Ref), bool>,
}

impl Diagram {
    /// The calls between files.
    pub fn of_files(graph: &Graph) -> Self {
        let mut diagram = Self::default();
        for edge in graph.edges.iter().filter(|edge| edge.from.file != edge.to.file) {
            let from = Ref::whole_file(edge.from.file);
            let to = Ref::whole_file(edge.to.file);
            diagram.add_call(from, to, edge.is_guess);
        }
        diagram
    }

    /// The calls among `symbols`, their members, and all within `depth` calls of those.
    pub fn around(graph: &Graph, symbols: &[Ref], depth: u32) -> Self {
        let boxes = graph.around(&graph.with_members(symbols), depth.min(MAX_DEPTH), |_| true);
        let mut diagram = Self { boxes, arrows: BTreeMap::new() };
        for edge in &graph.edges {
            if diagram.boxes.contains(&edge.from) && diagram.boxes.contains(&edge.to) {
                diagram.add_call(edge.from, edge.to, edge.is_guess);
            }
        }
        diagram
    }

    fn add_call(&mut self, from: Ref, to: Ref, is_guess: bool) {
        self.boxes.extend([from, to]);
        *self.arrows.entry((from, to)).or_insert(true) &= is_guess;
    }

    /// The drawing's text. `graph` is the one that it was made from.
    pub fn text(&self, graph: &Graph, notation: Notation) -> String {
        let mut body = String::new();
        for &symbol in &self.boxes {
            let id = box_id(symbol);
            let label = label(&graph.name(symbol));
            body += &match notation {
                Notation::Mermaid => format!("  {id}[\"{label}\"]\n"),
                Notation::Dot => format!("  {id} [label=\"{label}\"]\n"),
            };
        }
        for (&(from, to), &is_guess) in &self.arrows {
            let from = box_id(from);
            let to = box_id(to);
            body += &match notation {
                Notation::Mermaid if is_guess => format!("  {from} -.-> {to}\n"),
                Notation::Mermaid => format!("  {from} --> {to}\n"),
                Notation::Dot if is_guess => format!("  {from} -> {to} [style=dotted]\n"),
                Notation::Dot => format!("  {from} -> {to}\n"),
            };
        }
        match notation {
            Notation::Mermaid => format!("flowchart LR\n{body}"),
            Notation::Dot => format!("digraph {{\n  rankdir=LR\n  node [shape=box]\n{body}}}\n"),
        }
    }
}

fn box_id(symbol: Ref) -> String {
    format!("n{}_{}", symbol.file, symbol.symbol)
}

/// `name`, without any character that either language could take for syntax.
fn label(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric() && !"._:/-".contains(c), "_")
}

#[test]
fn a_call_between_files_is_one_arrow() {
    let graph = crate::graph::tests::graph_of(&[
        ("a.py", "from b import g\ndef f():\n    g()\n    g()\n    f()\n"),
        ("b.py", "def g():\n    pass\n"),
    ]);
    assert_eq!(
        Diagram::of_files(&graph).text(&graph, Notation::Mermaid),
        "flowchart LR\n  n0_0[\"a\"]\n  n1_0[\"b\"]\n  n0_0 --> n1_0\n"
    );
}
