//! One run of an agent on a task, step by step.

use meshnode_proto::{
    AnyRule, DeviceId, Dice, EntityId, Header, Kind, PublicKey, Rule, Time, cbor,
};
use meshnode_store::{Change, Projected, Result, Tables, View};
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most steps that a run has.
pub const MAX_STEPS: usize = 1000;
/// The most of a diff that is kept.
pub const MAX_DIFF_BYTES: usize = 256 << 10;
/// The sizes of the largest encoded payloads.
const MAX_START_BYTES: usize = 128 << 10;
const MAX_STEP_BYTES: usize = 16 << 10;
const MAX_END_BYTES: usize = 2 * MAX_DIFF_BYTES;

/// One step of a run.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// `plan`, `subtask`, `tests`, or a tool's name.
    pub tool: String,
    /// What it was done to.
    pub subject: String,
    /// Why the step failed, if it did.
    pub error: Option<String>,
}

/// How a run ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct End {
    /// The branch that has its work, if the tests passed.
    pub branch: Option<String>,
    /// Why the run made no branch.
    pub failure: Option<String>,
    /// What the run changed.
    pub diff: String,
    /// How many tokens its models used.
    pub tokens: u64,
}

/// A run's state, and the payload that makes it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Work {
    /// Its project.
    pub project: EntityId,
    /// What was asked for.
    pub task: String,
    /// The commit that it started from.
    pub base: String,
    /// Whether only the household's own models may see its code.
    pub is_local_only: bool,
    /// What it has done.
    pub steps: Vec<Step>,
    /// How it ended.
    pub end: Option<End>,
    /// Where it ran. This comes from its event.
    pub device: DeviceId,
    /// When it began. This too comes from its event.
    pub time: Time,
}

impl Kind for Work {
    const NAME: &'static str = "work";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Self>(), AnyRule::of::<Step>(), AnyRule::of::<End>()]
    }
}

impl Projected for Work {
    fn tables() -> Tables {
        Tables {
            reset: "DROP TABLE IF EXISTS works; CREATE TABLE works (entity INTEGER PRIMARY KEY, project BLOB, time INTEGER);",
            audits: &[("works", "SELECT * FROM works ORDER BY 1")],
            revision: String::new(),
        }
    }

    fn project(db: &Connection, changes: impl Iterator<Item = Result<Change<Self>>>) -> Result<()> {
        for change in changes {
            let Change { row, new, .. } = change?;
            if let Some(run) = new {
                let mut replace = db.prepare_cached("REPLACE INTO works VALUES (?, ?, ?)")?;
                replace.execute((row, run.project.0, run.time.0))?;
            } else {
                db.prepare_cached("DELETE FROM works WHERE entity = ?")?.execute([row])?;
            }
        }
        Ok(())
    }
}

impl Rule for Work {
    type State = Self;
    const NAME: &'static str = "work.start";

    fn apply(self, state: Option<Self>, header: &Header) -> Option<Self> {
        if state.is_some() || cbor::encode(&self).len() > MAX_START_BYTES {
            return None;
        }
        Some(Self {
            steps: Vec::new(),
            end: None,
            device: header.author,
            time: header.time,
            ..self
        })
    }

    fn example(_: Option<&Self>, dice: &mut Dice) -> Self {
        Self::new(EntityId::PLACEHOLDER, dice.word(), dice.word(), dice.flip())
    }
}

impl Rule for Step {
    type State = Work;
    const NAME: &'static str = "work.step";

    fn apply(self, state: Option<Work>, _: &Header) -> Option<Work> {
        let mut run = state?;
        let is_open = run.end.is_none() && run.steps.len() < MAX_STEPS;
        if !is_open || cbor::encode(&self).len() > MAX_STEP_BYTES {
            return None;
        }
        run.steps.push(self);
        Some(run)
    }

    fn example(_: Option<&Work>, dice: &mut Dice) -> Self {
        Self { tool: dice.word(), subject: dice.word(), error: dice.flip().then(|| dice.word()) }
    }
}

impl Rule for End {
    type State = Work;
    const NAME: &'static str = "work.end";

    fn apply(self, state: Option<Work>, _: &Header) -> Option<Work> {
        let run = state?;
        if run.end.is_some() || cbor::encode(&self).len() > MAX_END_BYTES {
            return None;
        }
        Some(Work { end: Some(self), ..run })
    }

    fn example(_: Option<&Work>, dice: &mut Dice) -> Self {
        Self {
            branch: dice.flip().then(|| dice.word()),
            failure: None,
            diff: dice.word(),
            tokens: 0,
        }
    }
}

impl Work {
    /// A run that has not begun. Its device and time are filled in when it is committed.
    pub fn new(project: EntityId, task: String, base: String, is_local_only: bool) -> Self {
        Self {
            project,
            task,
            base,
            is_local_only,
            steps: Vec::new(),
            end: None,
            device: PublicKey([0; 32]),
            time: Time(0),
        }
    }

    /// The latest `count` runs of `project`, newest first.
    pub fn latest(view: &View, project: EntityId, count: u32) -> Result<Vec<(EntityId, Self)>> {
        let sql = "SELECT entity FROM works WHERE project = ? ORDER BY time DESC LIMIT ?";
        view.select(sql, (project.0, count))
    }
}
