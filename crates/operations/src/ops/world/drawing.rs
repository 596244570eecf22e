//! The map as Mermaid or DOT.

use std::collections::BTreeMap;

use meshnode_error::Result;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use meshnode_world::Ref;
use schemars::JsonSchema;
use serde::Serialize;

use super::Whence;

/// Draws the calls around a symbol, or those between files.
#[derive(Debug, clap::Args)]
pub struct Draw {
    /// The end of its full name, a file, FILE:NAME or FILE:LINE [default: all files]
    pub symbol: Option<String>,
    /// How many calls away to go
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub depth: u32,
    /// The language to draw in
    #[arg(long, default_value = "mermaid", value_parser = ["mermaid", "dot"], ignore_case = true)]
    pub format: String,
    /// See [`Whence`].
    #[command(flatten)]
    pub whence: Whence,
}

/// A drawing. A guess is a dotted line.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Drawing {
    /// Its text.
    pub graph: String,
}

impl Operation for Draw {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::Unfiltered;
    type Output = Drawing;

    fn run(self, session: &mut Checked<Self>) -> Result<Drawing> {
        let (graph, is_dot) =
            (self.whence.map(session)?.graph, self.format.eq_ignore_ascii_case("dot"));
        let shown =
            self.symbol.map(|wish| graph.find(&wish)).transpose()?.map(|found| {
                graph.around(&graph.with_members(&found), self.depth.min(100), |_| true)
            });
        let mut lines = BTreeMap::new();
        for edge in &graph.edges {
            let ends = match &shown {
                Some(shown) => Some([edge.from, edge.to])
                    .filter(|ends| ends.iter().all(|it| shown.contains(it))),
                None => Some([edge.from, edge.to].map(|it| Ref { symbol: 0, ..it }))
                    .filter(|[from, to]| from != to),
            };
            ends.into_iter().for_each(|ends| *lines.entry(ends).or_insert(true) &= edge.is_guess);
        }
        let nodes = BTreeMap::from_iter(
            lines
                .keys()
                .flatten()
                .chain(shown.iter().flatten())
                .map(|it| (*it, format!("n{}_{}", it.file, it.symbol))),
        );
        let plain = |c: char| if c.is_alphanumeric() || "._:/-".contains(c) { c } else { '_' };
        let boxes = nodes
            .iter()
            .map(|(it, id)| (id, String::from_iter(graph.name(*it).chars().map(plain))));
        let boxes = boxes.map(|(id, name)| {
            if is_dot {
                format!("  {id} [label=\"{name}\"]\n")
            } else {
                format!("  {id}[\"{name}\"]\n")
            }
        });
        let arrows = lines.iter().map(|([from, to], is_guess)| match (is_dot, is_guess) {
            (true, _) => format!(
                "  {} -> {}{}\n",
                nodes[from],
                nodes[to],
                if *is_guess { " [style=dotted]" } else { "" }
            ),
            (false, _) => format!(
                "  {} {} {}\n",
                nodes[from],
                if *is_guess { "-.->" } else { "-->" },
                nodes[to]
            ),
        });
        let body = String::from_iter(boxes.chain(arrows));
        Ok(Drawing {
            graph: if is_dot {
                format!("digraph {{\n  rankdir=LR\n  node [shape=box]\n{body}}}\n")
            } else {
                format!("flowchart LR\n{body}")
            },
        })
    }
}
