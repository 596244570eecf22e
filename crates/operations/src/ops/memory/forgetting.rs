//! Hiding memories, and bringing them back.

use meshnode_error::Result;
use meshnode_memory::{Changed, Record};
use meshnode_proto::IdPrefix;
use meshnode_session::{Authority, Checked, Effect, Operation, scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Which, dump::with_agent, schemas::keep_empty_values};

/// Hides a memory from search, lists and briefs.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Forget {
    /// The memory's id, or its first digits
    pub id: IdPrefix,
    /// On whose word, if not your own or the user's; they must be trusted enough
    #[arg(long, value_name = "NAME")]
    pub asked_by: Option<String>,
}

impl Operation for Forget {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = Changed;

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        session.author(|author| author.forget(&self.id, self.asked_by.as_deref()))
    }
}

/// Brings back a forgotten memory.
#[derive(Debug)]
pub struct Recover(pub IdPrefix);

impl Operation for Recover {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Changed;

    fn run(self, session: &mut Checked<Self>) -> Result<Changed> {
        session.author(|author| author.recover(&self.0))
    }
}

/// Forgets or recovers all that a filter chooses, of every agent and stack unless some are named.
#[derive(Debug, Clone, Deserialize, JsonSchema, clap::Args)]
#[schemars(transform = keep_empty_values)]
pub struct Sweep {
    /// The filter, which must not be empty.
    #[command(flatten)]
    #[serde(flatten)]
    pub which: Which,
    /// Whether to forget them. Otherwise they are recovered.
    #[arg(skip)]
    #[serde(skip)]
    pub forgets: bool,
    /// On whose word, if not your own or the user's; they must be trusted enough
    #[arg(long, value_name = "NAME")]
    pub asked_by: Option<String>,
    /// List what the filters choose, and change nothing
    #[arg(long)]
    #[serde(default)]
    pub dry_run: bool,
}

/// What a sweep took, or would take.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Swept {
    /// The memories, as they were.
    pub memories: Vec<Record>,
    /// The memories that were passed over, since they are protected.
    pub protected: Vec<Record>,
}

impl Operation for Sweep {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = Swept;

    fn run(self, session: &mut Checked<Self>) -> Result<Swept> {
        let ties = session.read(scope::ties)?;
        let request = session.scope_request().widened();
        session.author_as(request, |author| {
            let reader = author.reader();
            let filter = self.which.at(reader.now);
            let (chosen, protected) = reader.sweep(&filter, self.forgets)?;
            let with_agents = |records: Vec<Record>| {
                records.into_iter().map(|record| with_agent(record, &ties)).collect()
            };
            let swept = Swept {
                memories: with_agents(reader.records(chosen)?),
                protected: with_agents(reader.records(protected)?),
            };
            if self.dry_run {
                return Ok(swept);
            }
            for record in &swept.memories {
                let id = record.entry.id.into();
                if self.forgets {
                    author.forget(&id, self.asked_by.as_deref())?;
                } else {
                    author.recover(&id)?;
                }
            }
            Ok(swept)
        })
    }
}
