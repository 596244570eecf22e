//! The household's board of tasks.
//!
//! Of concurrent claims the first in fold order holds, on every device. The others stay in the
//! state as lost, so that each loser can be told.

mod board;

use std::{collections::BTreeSet, fmt, str::FromStr};

pub use board::{Obstacle, Status};
use meshnode_proto::{AnyRule, DeviceId, Dice, EntityId, Header, Kind, Rule, Time, is_valid_name};
use meshnode_store::{Change, Projected, Tables};
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Result, Subject};

const MAX_TITLE_BYTES: usize = 500;
const MAX_TEXT_BYTES: usize = 64 << 10;
/// The most tags, criteria, dependencies or lost claims that a task has.
const MAX_ITEMS: usize = 64;

/// How urgent a task is, most first.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Priority {
    Critical,
    High,
    #[default]
    Medium,
    Low,
}

impl Priority {
    const ALL: [Self; 4] = [Self::Critical, Self::High, Self::Medium, Self::Low];
    /// The priorities' names, most urgent first.
    pub const NAMES: [&str; 4] = ["critical", "high", "medium", "low"];
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Critical => "critical",
            Self::High => "high",
            Self::Medium => "medium",
            Self::Low => "low",
        })
    }
}

impl FromStr for Priority {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::ALL
            .into_iter()
            .find(|priority| priority.to_string().eq_ignore_ascii_case(name.trim()))
            .ok_or("a priority is critical, high, medium or low")
    }
}

/// What is to be done.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    /// The task, in one line.
    pub title: String,
    /// The task, at more length.
    pub description: String,
    /// How urgent it is.
    pub priority: Priority,
    /// Its tags.
    pub tags: BTreeSet<String>,
    /// What must be true once it is done.
    pub criteria: Vec<String>,
    /// The tasks that must be done first.
    pub after: BTreeSet<EntityId>,
    /// The name of whoever asked for it.
    pub creator: String,
    /// When it was asked for.
    pub created: Time,
    /// The privacy context that it was made in.
    pub context: Option<String>,
}

impl Work {
    pub(crate) fn check(&self) -> Result<()> {
        Subject::Title.check_size(&self.title, MAX_TITLE_BYTES)?;
        let texts = self
            .tags
            .iter()
            .chain(&self.criteria)
            .chain(&self.context)
            .chain([&self.description, &self.creator]);
        let fault = if self.title.trim().is_empty() {
            "it has no title"
        } else if self.tags.len().max(self.criteria.len()).max(self.after.len()) > MAX_ITEMS {
            "it can have 64 each of tags, criteria and dependencies"
        } else if texts.map(String::len).sum::<usize>() > MAX_TEXT_BYTES {
            "its texts take more than 64 KiB"
        } else {
            return Ok(());
        };
        Err(Subject::Task.invalid(fault))
    }
}

/// An agent on a device. The same agent may be at work on two, and only one of them gets a task.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Worker {
    /// The agent's name.
    pub agent: String,
    /// The device.
    pub device: DeviceId,
}

/// How a task ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    /// Who completed it.
    pub by: Worker,
    /// When they completed it.
    pub time: Time,
    /// What they said about it.
    pub note: String,
}

/// A task's state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    /// What is to be done.
    pub work: Work,
    /// The worker whose claim holds.
    pub holder: Option<Worker>,
    /// Who claimed it in vain, and has not released it since.
    pub losers: Vec<Worker>,
    /// How it ended, once it has.
    pub ending: Option<Ending>,
}

impl Task {
    /// Whether anybody still has to act on it.
    fn is_live(&self) -> bool {
        self.ending.is_none() || !self.losers.is_empty()
    }
}

impl Kind for Task {
    const NAME: &'static str = "task";
    const LISTED: bool = true;

    fn rules() -> Vec<AnyRule> {
        vec![
            AnyRule::of::<Work>(),
            AnyRule::of::<Claim>(),
            AnyRule::of::<Release>(),
            AnyRule::of::<Complete>(),
        ]
    }
}

impl Projected for Task {
    fn tables() -> Tables {
        Tables {
            reset: "DROP TABLE IF EXISTS live_tasks; CREATE TABLE live_tasks (entity INTEGER PRIMARY KEY);",
            audits: &[("live tasks", "SELECT entity FROM live_tasks ORDER BY 1")],
            revision: String::new(),
        }
    }

    fn project(
        db: &Connection,
        changes: impl Iterator<Item = meshnode_store::Result<Change<Self>>>,
    ) -> meshnode_store::Result<()> {
        for change in changes {
            let Change { row, new, .. } = change?;
            let sql = match new.is_some_and(|task| task.is_live()) {
                true => "REPLACE INTO live_tasks VALUES (?)",
                false => "DELETE FROM live_tasks WHERE entity = ?",
            };
            db.prepare_cached(sql)?.execute([row])?;
        }
        Ok(())
    }
}

impl Rule for Work {
    type State = Task;
    const NAME: &'static str = "task.create";

    fn apply(self, state: Option<Task>, _: &Header) -> Option<Task> {
        if state.is_some() || self.check().is_err() {
            return None;
        }
        Some(Task { work: self, holder: None, losers: Vec::new(), ending: None })
    }

    fn example(_: Option<&Task>, dice: &mut Dice) -> Self {
        Self { title: dice.word().repeat(dice.roll(4) as usize), ..Self::default() }
    }
}

/// Claims a task for an agent on the author's device. If the task is taken or done, the claim is lost.
#[derive(Serialize, Deserialize)]
pub(crate) struct Claim {
    pub agent: String,
}

impl Rule for Claim {
    type State = Task;
    const NAME: &'static str = "task.claim";

    fn apply(self, state: Option<Task>, header: &Header) -> Option<Task> {
        let mut task = state.filter(|_| is_valid_name(&self.agent))?;
        let worker = Worker { agent: self.agent, device: header.author };
        task.losers.retain(|loser| *loser != worker);
        if task.ending.is_none() && task.holder.as_ref().is_none_or(|holder| *holder == worker) {
            task.holder = Some(worker);
        } else if task.losers.len() < MAX_ITEMS {
            task.losers.push(worker);
        }
        Some(task)
    }

    fn example(_: Option<&Task>, dice: &mut Dice) -> Self {
        Self { agent: dice.word() }
    }
}

/// Ends a claim. It names the worker, so that it cannot end a claim that its author had not seen.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct Release(Worker);

impl Rule for Release {
    type State = Task;
    const NAME: &'static str = "task.release";

    fn apply(self, state: Option<Task>, _: &Header) -> Option<Task> {
        let mut task = state?;
        task.holder.take_if(|holder| *holder == self.0);
        task.losers.retain(|loser| *loser != self.0);
        Some(task)
    }

    fn example(state: Option<&Task>, dice: &mut Dice) -> Self {
        let known = state
            .into_iter()
            .flat_map(|task| task.holder.iter().chain(&task.losers))
            .nth(dice.roll(2) as usize);
        let stranger = Worker { agent: dice.word(), device: meshnode_proto::PublicKey([0; 32]) };
        Self(known.cloned().unwrap_or(stranger))
    }
}

/// Marks a task done.
#[derive(Serialize, Deserialize)]
pub(crate) struct Complete {
    pub agent: String,
    pub note: String,
    /// The holder that its author knew of.
    pub holder: Option<Worker>,
}

impl Rule for Complete {
    type State = Task;
    const NAME: &'static str = "task.complete";

    /// Work that was done stays done, whoever did it.
    fn apply(self, state: Option<Task>, header: &Header) -> Option<Task> {
        let mut task =
            state.filter(|_| is_valid_name(&self.agent) && self.note.len() <= MAX_TEXT_BYTES)?;
        let by = Worker { agent: self.agent, device: header.author };
        task.losers.retain(|loser| *loser != by);
        // A holder that the author did not know of counts as a loser, so that it is told.
        if let Some(holder) = task.holder.take()
            && holder != by
            && self.holder.as_ref() != Some(&holder)
        {
            task.losers.push(holder);
        }
        task.ending.get_or_insert(Ending { by, time: header.time, note: self.note });
        Some(task)
    }

    fn example(state: Option<&Task>, dice: &mut Dice) -> Self {
        let loser = state.and_then(|task| task.losers.first()).filter(|_| dice.flip());
        Self {
            agent: loser.map_or_else(|| dice.word(), |loser| loser.agent.clone()),
            note: dice.word(),
            holder: state.and_then(|task| task.holder.clone()).filter(|_| dice.flip()),
        }
    }
}
