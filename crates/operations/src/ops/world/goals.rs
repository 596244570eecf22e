//! Proposing goals for a project's code, and deciding on them.

use meshnode_error::Result;
use meshnode_proto::{EntityId, IdPrefix};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, Session};
use meshnode_world::project::Decision;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{GoalEntry, Whence};

const DEFAULT_LIMIT: usize = 20;

fn default_limit() -> usize {
    DEFAULT_LIMIT
}

/// The project that `whence` means, and all of its goals, highest priority first.
pub(crate) fn goals_of(
    session: &mut Session,
    whence: &Whence,
) -> Result<(EntityId, Vec<GoalEntry>)> {
    let map = whence.load_map(session)?;
    let now = session.ambient.now();
    let goals =
        session.read_at(whence.at.as_ref(), None, |view| GoalEntry::all(view, &map, now))?;
    Ok((map.id, goals))
}

/// Gives a project's goals, highest priority first.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct CodeGoals {
    /// Also those that were dismissed or done, or whose like mostly were dismissed
    #[arg(long)]
    #[serde(default)]
    pub all: bool,
    /// The most to give
    #[arg(long, value_name = "N", default_value_t = DEFAULT_LIMIT)]
    #[serde(default = "default_limit")]
    pub limit: usize,
    /// The project, branch and moment whose map is asked.
    #[command(flatten)]
    #[serde(flatten)]
    pub whence: Whence,
}

impl Operation for CodeGoals {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RefusedInContext;
    type Output = Vec<GoalEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<GoalEntry>> {
        let (_, mut goals) = goals_of(session, &self.whence)?;
        if !self.all {
            goals.retain(GoalEntry::is_open);
        }
        Ok(session.keep_first(self.limit, goals))
    }
}

/// Accepts or dismisses a goal, which teaches what to propose.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct DecideGoal {
    /// Its id, or its first digits
    pub id: IdPrefix,
    /// The project, branch and moment whose map is asked.
    #[command(flatten)]
    #[serde(flatten)]
    pub whence: Whence,
    /// Whether it is accepted.
    #[arg(skip)]
    #[serde(skip)]
    pub accepts: bool,
}

impl Operation for DecideGoal {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = GoalEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<GoalEntry> {
        let (project, goals) = goals_of(session, &self.whence)?;
        let mut entry = GoalEntry::find(goals, &self.id)?;
        let decision = if self.accepts { Decision::Accepted } else { Decision::Dismissed };
        session.write(|writer| entry.decide(writer, project, decision))?;
        Ok(entry)
    }
}
