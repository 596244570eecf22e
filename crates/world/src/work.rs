//! One run of an agent on a task, step by step.

use meshnode_proto::{DeviceId, EntityId, Header, PublicKey, Time, cbor};
use meshnode_store::{AnyRule, Change, Dice, Kind, Result, Rule, Tables, View};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

/// The most steps that a run has.
pub const MAX_STEPS: usize = 1000;
/// The most of a diff that is kept.
pub const MAX_DIFF_BYTES: usize = 256 << 10;

/// One thing that was done.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    /// `plan`, `subtask`, `tests`, or a tool's name.
    pub tool: String,
    /// What it was done to.
    pub subject: String,
    /// Why it failed.
    pub error: Option<String>,
}

/// How a run ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct End {
    /// The branch that has its work, if the tests passed.
    pub branch: Option<String>,
    /// Why there is none.
    pub failure: Option<String>,
    /// What it changed.
    pub diff: String,
    /// What its models used.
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
    /// Whether only the household's own models may have it.
    pub is_local_only: bool,
    /// What it has done.
    pub steps: Vec<Step>,
    /// How it ended.
    pub end: Option<End>,
    /// Where it ran. This comes from its event.
    pub device: DeviceId,
    /// When it began, likewise.
    pub time: Time,
}

impl Kind for Work {
    const NAME: &'static str = "work";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Self>(), AnyRule::of::<Step>(), AnyRule::of::<End>()]
    }

    fn tables() -> Tables {
        Tables {
            reset: "DROP TABLE IF EXISTS works; CREATE TABLE works (entity INTEGER PRIMARY KEY, project BLOB, time INTEGER);",
            audits: &[("works", "SELECT * FROM works ORDER BY 1")],
            revision: String::new(),
        }
    }

    fn project(db: &Connection, changes: impl Iterator<Item = Result<Change<Self>>>) -> Result<()> {
        for change in changes {
            match change? {
                Change { row, new: Some(it), .. } => db
                    .prepare_cached("REPLACE INTO works VALUES (?, ?, ?)")?
                    .execute((row, it.project.0, it.time.0)),
                Change { row, .. } => {
                    db.prepare_cached("DELETE FROM works WHERE entity = ?")?.execute([row])
                }
            }?;
        }
        Ok(())
    }
}

impl Rule for Work {
    type State = Self;
    const NAME: &'static str = "work.start";

    fn apply(self, state: Option<Self>, header: &Header) -> Option<Self> {
        let fits = state.is_none() && cbor::encode(&self).len() <= 128 << 10;
        fits.then_some(Self {
            steps: Vec::new(),
            end: None,
            device: header.author,
            time: header.time,
            ..self
        })
    }

    fn example(_: Option<&Self>, dice: &mut Dice) -> Self {
        Self::new(EntityId([0; 16]), dice.word(), dice.word(), dice.flip())
    }
}

impl Rule for Step {
    type State = Work;
    const NAME: &'static str = "work.step";

    fn apply(self, state: Option<Work>, _: &Header) -> Option<Work> {
        let mut it = state.filter(|it| {
            it.end.is_none() && it.steps.len() < MAX_STEPS && cbor::encode(&self).len() <= 16 << 10
        })?;
        it.steps.push(self);
        Some(it)
    }

    fn example(_: Option<&Work>, dice: &mut Dice) -> Self {
        Self { tool: dice.word(), subject: dice.word(), error: dice.flip().then(|| dice.word()) }
    }
}

impl Rule for End {
    type State = Work;
    const NAME: &'static str = "work.end";

    fn apply(self, state: Option<Work>, _: &Header) -> Option<Work> {
        let it = state
            .filter(|it| it.end.is_none() && cbor::encode(&self).len() <= 2 * MAX_DIFF_BYTES)?;
        Some(Work { end: Some(self), ..it })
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
    /// One that has not begun.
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

    /// The latest `count` of `project`, newest first.
    pub fn latest(view: &View, project: EntityId, count: u32) -> Result<Vec<(EntityId, Self)>> {
        let sql = "SELECT entity FROM works WHERE project = ? ORDER BY time DESC LIMIT ?";
        view.select(sql, (project.0, count))
    }
}
