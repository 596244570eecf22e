//! What a change may break.

use meshnode_error::Result;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use meshnode_world::impact::{Impacted, Misfit, misfits};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Whence;
use crate::entry::at_most_one;

const DEFAULT_BASE: &str = "HEAD";
const DEFAULT_DEPTH: u32 = 10;

fn default_base() -> String {
    DEFAULT_BASE.to_owned()
}

fn default_depth() -> u32 {
    DEFAULT_DEPTH
}

/// Says what may break if a symbol changes, or by what has changed in the checkout.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Impact {
    /// The end of its full name, a file, FILE:NAME or FILE:LINE [default: the diff]
    pub symbol: Option<String>,
    /// The commit that the diff is from
    #[arg(long, value_name = "COMMIT", default_value = DEFAULT_BASE, conflicts_with = "symbol")]
    #[serde(default = "default_base")]
    pub base: String,
    /// The most calls to follow
    #[arg(long, value_name = "N", default_value_t = DEFAULT_DEPTH)]
    #[serde(default = "default_depth")]
    pub depth: u32,
    /// The project, branch and moment whose map is asked.
    #[command(flatten)]
    #[serde(flatten)]
    pub whence: Whence,
}

impl Operation for Impact {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RefusedInContext;
    type Output = Impacted;

    fn run(self, session: &mut Checked<Self>) -> Result<Impacted> {
        let has_base = !self.base.is_empty() && self.base != DEFAULT_BASE;
        at_most_one(&[("symbol", self.symbol.is_some()), ("base", has_base)])?;
        let map = self.whence.load_map(session)?;
        let graph = &map.graph;
        if let Some(query) = &self.symbol {
            return Ok(Impacted::by_symbols(graph, &graph.find_with_members(query)?, self.depth));
        }
        let old_files = map.checkout("the diff")?.changed_since(&self.base)?;
        Ok(Impacted::by_diff(graph, graph.sources.with(old_files), self.depth))
    }
}

/// Gives the calls that do not fit their callees.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Misfits {
    /// The project, branch and moment whose map is asked.
    #[command(flatten)]
    #[serde(flatten)]
    pub whence: Whence,
}

impl Operation for Misfits {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RefusedInContext;
    type Output = Vec<Misfit>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Misfit>> {
        Ok(misfits(&self.whence.load_map(session)?.graph, |_| true))
    }
}
