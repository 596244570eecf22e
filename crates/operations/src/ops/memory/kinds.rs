//! The changes that only some kinds of memory have.

use meshnode_error::Result;
use meshnode_memory::{self as memory, Changed, Kind};
use meshnode_session::{Authority, Checked, Effect, Operation};
use schemars::JsonSchema;
use serde::Deserialize;

/// Ends the open epoch.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct CloseEpoch {
    /// What it came to
    #[arg(long, value_name = "TEXT")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub summary: Option<String>,
}

impl Operation for CloseEpoch {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = Changed;

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        session.author(|author| {
            author.close_epoch(self.summary.as_deref())?.ok_or(memory::Error::NoEpoch)
        })
    }
}

/// Counts a use of a playbook, or a dealing with someone.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct CountUse {
    /// Its name or id
    pub name: String,
    /// It went badly
    #[arg(long)]
    #[serde(default)]
    pub failed: bool,
    /// Whether it is a playbook or a relationship.
    #[arg(skip)]
    #[serde(skip)]
    pub kind: Kind,
}

impl Operation for CountUse {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Changed;

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        session.author(|author| author.count_use(self.kind, &self.name, !self.failed))
    }
}
