//! The map as Mermaid or DOT.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use meshnode_error::Result;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use meshnode_world::drawing::{Diagram, Notation};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Whence;

const DEFAULT_DEPTH: u32 = 1;

fn default_depth() -> u32 {
    DEFAULT_DEPTH
}

fn notation_parser() -> impl TypedValueParser<Value = Notation> {
    PossibleValuesParser::new(["mermaid", "dot"]).map(|name| {
        if name.eq_ignore_ascii_case("dot") { Notation::Dot } else { Notation::Mermaid }
    })
}

/// Draws the calls around a symbol, or those between files.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Draw {
    /// The end of its full name, a file, FILE:NAME or FILE:LINE [default: all files]
    pub symbol: Option<String>,
    /// How many calls away to go
    #[arg(long, value_name = "N", default_value_t = DEFAULT_DEPTH)]
    #[serde(default = "default_depth")]
    pub depth: u32,
    /// The language to draw in
    #[arg(long, default_value = "mermaid", value_parser = notation_parser(), ignore_case = true)]
    #[serde(default)]
    pub format: Notation,
    /// The project, branch and moment whose map is asked.
    #[command(flatten)]
    #[serde(flatten)]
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
    const SCOPING: Scoping = Scoping::RefusedInContext;
    type Output = Drawing;

    fn run(self, session: &mut Checked<Self>) -> Result<Drawing> {
        let graph = self.whence.load_map(session)?.graph;
        let diagram = match &self.symbol {
            Some(query) => Diagram::around(&graph, &graph.find(query)?, self.depth),
            None => Diagram::of_files(&graph),
        };
        Ok(Drawing { graph: diagram.text(&graph, self.format) })
    }
}
