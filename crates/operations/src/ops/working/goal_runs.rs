//! Having the agent work on a goal.

use std::path::PathBuf;

use meshnode_error::Result;
use meshnode_inference::Tier;
use meshnode_proto::{IdPrefix, millis::MINUTE};
use meshnode_session::{Authority, Checked, Effect, Operation, Reach, moment::span_millis};
use meshnode_world::project::Decision;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::{Bounds, RunTask, WorkEntry};
use crate::{
    entry::{Entry, InputError, at_most_one, parsed},
    ops::{
        Choice,
        in_directory::InDirectory,
        world::{GoalEntry, ProjectTerms, Whence, goals_of},
    },
};

// The flags of `Bounds` have the same defaults and limit, as a test below checks.
const DEFAULT_TIME: i64 = 10 * MINUTE;
const DEFAULT_STEPS: u16 = 100;
const MAX_STEPS: u16 = 900;
const DEFAULT_TOKENS: u64 = 500_000;

/// Has the agent work on a goal of the project at hand.
#[derive(Debug, clap::Args)]
pub struct RunGoal {
    /// Its id, or its first digits
    #[arg(required_unless_present = "earned")]
    pub id: Option<IdPrefix>,
    /// Run the first new goal that has earned autonomy, if that is switched on here
    #[arg(long, conflicts_with = "id")]
    pub earned: bool,
    /// How the run is tested, and how far it may go.
    #[command(flatten)]
    pub bounds: Bounds,
}

impl Operation for RunGoal {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const REACH: Reach = Reach::Model;
    type Output = Option<WorkEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Option<WorkEntry>> {
        self.check()?;
        let (project, goals) = goals_of(session, &Whence::default())?;
        let terms = session.read(|view| ProjectTerms::of(view, project))?;
        let chosen = match &self.id {
            Some(id) => Some(GoalEntry::find(goals, id)?),
            None if terms.is_autonomous => goals.into_iter().find(GoalEntry::has_earned_a_run),
            None => None,
        };
        let Some(mut entry) = chosen else { return Ok(None) };

        let task = format!("{}.\n\n{}", entry.goal.task, entry.goal.evidence.join("\n"));
        let run = session.call(RunTask { task, plan: None, bounds: self.bounds })?;
        // To ask for a goal is to accept it. One that ran unasked says nothing of what is wanted.
        if self.id.is_some() {
            session.write(|writer| entry.decide(writer, project, Decision::Accepted))?;
        }
        let decision = if run.branch.is_some() { Decision::Done } else { Decision::Failed };
        session.write(|writer| entry.decide(writer, project, decision))?;
        Ok(Some(run))
    }
}

impl RunGoal {
    fn check(&self) -> Result<(), InputError> {
        if self.id.is_none() && !self.earned {
            return Err(InputError::MissingAll(&["id", "earned"]));
        }
        at_most_one(&[("id", self.id.is_some()), ("earned", self.earned)])?;
        let choice = &self.bounds.choice;
        at_most_one(&[("models", !choice.models.is_empty()), ("tier", choice.tier.is_some())])
    }
}

/// The table's entry for [`RunGoal`].
pub(crate) fn entry() -> Entry {
    Entry::making(
        "code_goal_run",
        "Have the agent work on a goal of this folder's project. What it writes is tested in a sandbox.",
        |mut input: SandboxedGoalRun| {
            let directory = input.directory.take();
            InDirectory { directory, operation: RunGoal::from(input) }
        },
    )
}

/// A [`RunGoal`] as JSON gives it. Only the command line can skip the sandbox.
#[derive(Deserialize, JsonSchema)]
struct SandboxedGoalRun {
    /// The goal's id, or its first digits
    id: Option<IdPrefix>,
    /// Run the first new goal that has earned autonomy, if that is switched on here
    #[serde(default)]
    earned: bool,
    /// A folder of the project [default: the caller's own]
    #[schemars(extend("x-path" = true, "x-keeps-empty" = true))]
    directory: Option<PathBuf>,
    /// The shell command that tests the work [default: the one from `code_project_set`, or the usual one]
    test: Option<String>,
    /// The longest that it may take, such as 30m [default: 10m]
    #[serde(default, deserialize_with = "read_span")]
    #[schemars(with = "Option<String>")]
    time: Option<i64>,
    /// The most calls of tools
    #[serde(default = "default_steps", deserialize_with = "read_steps")]
    steps: u16,
    /// The most tokens
    #[serde(default = "default_tokens")]
    tokens: u64,
    /// Ask this model, and no other [default: by the route]
    #[serde(default)]
    #[schemars(extend("x-alias" = "model"))]
    models: Vec<String>,
    /// The tier of model to route it to [default: code]
    tier: Option<Tier>,
    /// Let only the household's own models have it
    #[serde(default)]
    local_only: bool,
    /// Let only models on this very device have it
    #[serde(default)]
    this_device: bool,
}

fn default_steps() -> u16 {
    DEFAULT_STEPS
}

fn default_tokens() -> u64 {
    DEFAULT_TOKENS
}

fn read_span<'de, D: Deserializer<'de>>(from: D) -> Result<Option<i64>, D::Error> {
    parsed(from, span_millis).map(Some)
}

fn read_steps<'de, D: Deserializer<'de>>(from: D) -> Result<u16, D::Error> {
    let steps = u16::deserialize(from)?;
    if steps > MAX_STEPS {
        return Err(de::Error::custom(format!("{steps} is not in 0..={MAX_STEPS}")));
    }
    Ok(steps)
}

impl From<SandboxedGoalRun> for RunGoal {
    fn from(input: SandboxedGoalRun) -> Self {
        let choice = Choice {
            models: input.models,
            tier: input.tier,
            local_only: input.local_only,
            this_device: input.this_device,
        };
        let bounds = Bounds {
            test: input.test,
            no_sandbox: false,
            time: input.time.unwrap_or(DEFAULT_TIME),
            steps: input.steps,
            tokens: input.tokens,
            choice,
            watcher: None,
        };
        Self { id: input.id, earned: input.earned, bounds }
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};
    use serde_json::{Value as Json, json};

    use super::*;

    fn from_flags(flags: &[&str]) -> Option<RunGoal> {
        let command = RunGoal::augment_args(Command::new("run").no_binary_name(true));
        RunGoal::from_arg_matches(&command.try_get_matches_from(flags).ok()?).ok()
    }

    fn from_json(input: Json) -> Option<RunGoal> {
        serde_json::from_value::<SandboxedGoalRun>(input).ok().map(RunGoal::from)
    }

    #[test]
    fn json_has_the_defaults_and_the_limit_of_the_flags() {
        let typed = from_flags(&["--earned"]).unwrap();
        let sent = from_json(json!({ "earned": true })).unwrap();
        assert_eq!(format!("{sent:?}"), format!("{typed:?}"));
        for steps in [MAX_STEPS, MAX_STEPS + 1] {
            let typed = from_flags(&["--earned", "--steps", &steps.to_string()]);
            assert_eq!(from_json(json!({ "steps": steps })).is_some(), typed.is_some());
        }
    }

    #[test]
    fn json_cannot_skip_the_sandbox() {
        let schema = crate::api::find("code_goal_run").unwrap().schema(|_| true);
        assert!(schema["properties"].get("no_sandbox").is_none());
        assert!(!from_json(json!({ "no_sandbox": true })).unwrap().bounds.no_sandbox);
    }
}
