//! The board, as one caller sees it. A privacy context sees only the tasks that were made in it.

use std::{collections::BTreeSet, fmt};

use meshnode_error::{Class, Explain, Result};
use meshnode_identity::task::{Priority, Status, Task, Worker};
use meshnode_memory::{Lens, timestamp};
use meshnode_proto::{EntityId, IdPrefix, Time};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::Serialize;

use crate::names::Names;

/// Why a caller cannot have a task.
#[derive(Debug, thiserror::Error)]
pub enum BoardError {
    /// No task in view has this id.
    #[error("no task has the id {0}")]
    NoSuchTask(IdPrefix),
    /// Somebody else has the task.
    #[error("task {} is held by {holder}", id.short())]
    Held {
        /// The task.
        id: EntityId,
        /// Who has it.
        holder: WorkerEntry,
    },
}

impl Explain for BoardError {
    fn class(&self) -> Class {
        match self {
            Self::NoSuchTask(_) => Class::NotFound,
            Self::Held { .. } => Class::Refused,
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NoSuchTask(_) => {
                "`meshnode task list` shows ids; one from another device needs `meshnode sync` first"
            }
            Self::Held { .. } => {
                "choose another; if its holder is gone, the owner can run `meshnode task release ID --force`"
            }
        };
        Some(hint.to_owned())
    }

    fn advice(&self) -> Option<&'static str> {
        Some("Take an open one from `tasks`.")
    }
}

/// An agent on a device.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct WorkerEntry {
    /// The agent's name.
    pub agent: String,
    /// The device's name.
    pub device: String,
}

impl fmt::Display for WorkerEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.agent, self.device)
    }
}

/// One task.
#[derive(Debug, Serialize, JsonSchema)]
pub struct TaskEntry {
    /// Its id.
    pub id: EntityId,
    /// What is to be done.
    pub title: String,
    /// How far it has come.
    pub status: Status,
    /// How urgent it is.
    pub priority: Priority,
    /// What is to be done, at more length.
    pub description: String,
    /// Its tags.
    pub tags: BTreeSet<String>,
    /// What must be true once it is done.
    pub criteria: Vec<String>,
    /// The tasks that it depends on.
    pub after: BTreeSet<EntityId>,
    /// Those of them that are not done.
    pub waits_for: Vec<EntityId>,
    /// Who asked for it.
    pub creator: String,
    /// When it was asked for.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub created: Time,
    /// Who has it, or completed it.
    pub holder: Option<WorkerEntry>,
    /// Who claimed it in vain.
    pub losers: Vec<WorkerEntry>,
    /// Whether the caller holds it.
    pub mine: bool,
    /// Whether the caller is among the losers.
    pub lost: bool,
    /// When it was completed.
    #[serde(serialize_with = "timestamp::rfc3339_or_null")]
    #[schemars(with = "Option<String>")]
    pub completed: Option<Time>,
    /// What was said when it was completed.
    pub note: Option<String>,
}

impl TaskEntry {
    /// What to tell `loser`, whose claim to this task has lost.
    pub fn notice(&self, loser: &str) -> String {
        let fate = match &self.holder {
            Some(holder) if self.completed.is_some() => format!("{holder} has completed it"),
            Some(holder) => format!("{holder} claimed it first"),
            None => "another claimed it first, and has since released it".to_owned(),
        };
        let id = self.id.short();
        format!(
            "{loser} does not hold task {id}: {fate}. Stop work on it; `meshnode task release {id}` ends this notice."
        )
    }
}

/// The board, as one caller sees it.
pub struct Board<'a> {
    view: &'a View<'a>,
    lens: &'a Lens,
    names: Names,
}

impl<'a> Board<'a> {
    /// The board in `view`, as the caller with `lens` sees it.
    pub fn new(view: &'a View<'a>, lens: &'a Lens) -> Result<Self> {
        Ok(Self { view, lens, names: Names::of(view)? })
    }

    /// The caller's agent, on this device.
    pub fn caller(&self) -> Worker {
        Worker { agent: self.lens.agent_name.clone(), device: self.view.device }
    }

    fn context(&self) -> Option<&str> {
        self.lens.context.as_deref()
    }

    /// `worker`, with its device's name.
    pub fn worker_entry(&self, worker: &Worker) -> WorkerEntry {
        WorkerEntry { agent: worker.agent.clone(), device: self.names.get(worker.device) }
    }

    /// The task whose id starts with `prefix`.
    pub fn find(&self, prefix: &IdPrefix) -> Result<(EntityId, Task)> {
        let found = Task::find(self.view, prefix, self.context())?;
        Ok(found.ok_or_else(|| BoardError::NoSuchTask(prefix.clone()))?)
    }

    /// The entry of the task whose id starts with `prefix`.
    pub fn show(&self, prefix: &IdPrefix) -> Result<TaskEntry> {
        let (id, task) = self.find(prefix)?;
        self.entry(id, task)
    }

    fn entry(&self, id: EntityId, mut task: Task) -> Result<TaskEntry> {
        task.drop_claims_of_removed_devices(self.view);
        let waits_for = task.waits_for(self.view)?;
        let status = task.status(&waits_for);
        let Task { work, holder, losers, ending } = task;
        let completer = ending.as_ref().map(|ending| &ending.by);
        let caller = self.caller();
        Ok(TaskEntry {
            id,
            title: work.title,
            status,
            priority: work.priority,
            description: work.description,
            tags: work.tags,
            criteria: work.criteria,
            after: work.after,
            waits_for,
            creator: work.creator,
            created: work.created,
            holder: completer.or(holder.as_ref()).map(|worker| self.worker_entry(worker)),
            losers: losers.iter().map(|loser| self.worker_entry(loser)).collect(),
            mine: holder.as_ref() == Some(&caller),
            lost: losers.contains(&caller),
            completed: ending.as_ref().map(|ending| ending.time),
            note: ending.map(|ending| ending.note).filter(|note| !note.is_empty()),
        })
    }

    /// The entries of those of `tasks` that the caller may see.
    fn entries(&self, tasks: Vec<(EntityId, Task)>) -> Result<Vec<TaskEntry>> {
        let shown = tasks.into_iter().filter(|(_, task)| task.is_shown_in(self.context()));
        shown.map(|(id, task)| self.entry(id, task)).collect()
    }

    /// Every task, done or not.
    pub fn all(&self) -> Result<Vec<TaskEntry>> {
        self.entries(self.view.all()?)
    }

    /// The tasks that are not done, and those that the caller has lost.
    pub fn live(&self) -> Result<Vec<TaskEntry>> {
        let mut live = self.entries(Task::live(self.view)?)?;
        live.retain(|task| task.completed.is_none() || task.lost);
        Ok(live)
    }
}

/// A notice of each claim that was lost on this device: the caller's, and for the owner any agent's.
pub fn lost_claims(view: &View, lens: &Lens) -> Result<Vec<String>> {
    let board = Board::new(view, lens)?;
    let mut notices = Vec::new();
    for (id, task) in Task::live(view)? {
        if !task.is_shown_in(board.context()) {
            continue;
        }
        for loser in &task.losers {
            let is_here = loser.device == view.device && loser.is_in(view);
            if is_here && (loser.agent == lens.agent_name || lens.reaches_all) {
                notices.push(board.entry(id, task.clone())?.notice(&loser.agent));
            }
        }
    }
    Ok(notices)
}
