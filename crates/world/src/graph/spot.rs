//! Saying where a symbol or a call is.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Edge, Graph, Ref};

/// Where a symbol is.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Spot {
    /// Its full name.
    pub symbol: String,
    /// Its file.
    pub file: String,
    /// A line of that file.
    pub line: u32,
}

impl Graph {
    /// `symbol`, with its first line.
    pub fn spot(&self, symbol: Ref) -> Spot {
        Spot {
            symbol: self.name(symbol),
            file: self.sources.path(symbol).to_owned(),
            line: self.sources[symbol].lines[0],
        }
    }

    /// The caller of `edge`, with the line of the call.
    pub fn spot_of_call(&self, edge: &Edge) -> Spot {
        Spot { line: self.call(edge).line, ..self.spot(edge.from) }
    }
}
