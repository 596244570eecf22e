//! The board. A privacy context sees only the tasks that were made in it.

use std::collections::BTreeSet;

use meshnode_error::{Error, Result};
use meshnode_identity::{
    Error as IdentityError,
    task::{Obstacle, Priority, Task, Work, Worker},
};
use meshnode_memory::{Lens, timestamp};
use meshnode_proto::{EntityId, IdPrefix, Time};
use meshnode_session::{AccessError, Authority, Checked, Effect, Operation, Session, names::Names};
use meshnode_store::{Error as StoreError, View, Writer};
use schemars::JsonSchema;
use serde::Serialize;

use super::one_of;
use crate::{Legacy, ops::mask};

/// An agent on a device.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct WorkerEntry {
    /// The agent's name.
    pub agent: String,
    /// The device's.
    pub device: String,
}

impl std::fmt::Display for WorkerEntry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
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
    /// `open`, `blocked`, `claimed` or `done`.
    pub status: &'static str,
    /// How urgent it is.
    pub priority: Priority,
    /// At more length.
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
    /// When.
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
    /// What was said then.
    pub note: Option<String>,
}

/// The board, as one caller sees it.
pub(super) struct Board<'a> {
    view: &'a View<'a>,
    lens: &'a Lens,
    names: Names,
}

impl<'a> Board<'a> {
    pub fn new(view: &'a View<'a>, lens: &'a Lens) -> Result<Self> {
        Ok(Self { view, lens, names: Names::of(view)? })
    }

    fn me(&self) -> Worker {
        Worker { agent: self.lens.agent_name.clone(), device: self.view.device }
    }

    fn shows(&self, task: &Task) -> bool {
        self.lens.context.is_none() || task.work.context == self.lens.context
    }

    fn worker(&self, worker: &Worker) -> WorkerEntry {
        WorkerEntry { agent: worker.agent.clone(), device: self.names.get(worker.device) }
    }

    fn find(&self, prefix: &IdPrefix) -> Result<(EntityId, Task)> {
        let mut found = Vec::new();
        for entity in self.view.entities_like(prefix)? {
            found.extend(
                entity
                    .state::<Task>()?
                    .filter(|task| self.shows(task))
                    .map(|task| (entity.id, task)),
            );
        }
        match found.pop() {
            Some(_) if !found.is_empty() => Err(StoreError::Ambiguous(prefix.to_string()).into()),
            only => Ok(only.ok_or_else(|| Legacy::NoSuchTask(prefix.clone()))?),
        }
    }

    fn entry(&self, (id, task): (EntityId, Task)) -> Result<TaskEntry> {
        let (waits_for, Task { work, holder, losers, ending }) = (task.waits_for(self.view)?, task);
        let holder = holder.filter(|holder| holder.is_in(self.view));
        let losers = Vec::from_iter(losers.into_iter().filter(|loser| loser.is_in(self.view)));
        Ok(TaskEntry {
            id,
            title: work.title,
            status: match (&ending, &holder) {
                (Some(_), _) => "done",
                (_, Some(_)) => "claimed",
                _ if waits_for.is_empty() => "open",
                _ => "blocked",
            },
            priority: work.priority,
            description: work.description,
            tags: work.tags,
            criteria: work.criteria,
            after: work.after,
            waits_for,
            creator: work.creator,
            created: work.created,
            mine: holder == Some(self.me()),
            lost: losers.contains(&self.me()),
            holder: ending
                .as_ref()
                .map(|ending| &ending.by)
                .or(holder.as_ref())
                .map(|it| self.worker(it)),
            losers: losers.iter().map(|loser| self.worker(loser)).collect(),
            completed: ending.as_ref().map(|ending| ending.time),
            note: ending.map(|ending| ending.note).filter(|note| !note.is_empty()),
        })
    }

    fn entries(&self, tasks: Vec<(EntityId, Task)>) -> Result<Vec<TaskEntry>> {
        tasks
            .into_iter()
            .filter(|(_, task)| self.shows(task))
            .map(|task| self.entry(task))
            .collect()
    }

    /// The tasks that are not done, and those that the caller has lost.
    pub fn live(&self) -> Result<Vec<TaskEntry>> {
        let mut live = self.entries(Task::live(self.view)?)?;
        live.retain(|task| task.completed.is_none() || task.lost);
        Ok(live)
    }
}

impl TaskEntry {
    /// What to tell `loser`.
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

/// A notice of each claim that was lost on this device: the caller's, and for the owner any agent's.
pub(crate) fn lost_claims(view: &View, lens: &Lens) -> Result<Vec<String>> {
    let (board, mut notices) = (Board::new(view, lens)?, Vec::new());
    for (id, task) in Task::live(view)?.into_iter().filter(|(_, task)| board.shows(task)) {
        for loser in task
            .losers
            .iter()
            .filter(|it| it.is_in(view))
            .filter(|it| **it == board.me() || lens.reaches_all && it.device == view.device)
        {
            notices.push(board.entry((id, task.clone()))?.notice(&loser.agent));
        }
    }
    Ok(notices)
}

/// Lists the tasks that are not done, most urgent first.
#[derive(Debug, Default, clap::Args)]
pub struct Tasks {
    /// Include those that are done
    #[arg(long)]
    pub all: bool,
    /// Only those with this tag
    #[arg(long)]
    pub tag: Option<String>,
}

impl Operation for Tasks {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<TaskEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<TaskEntry>> {
        let mut tasks = session.as_agent(|view, lens| {
            let board = Board::new(view, lens)?;
            if self.all { board.entries(view.all()?) } else { board.live() }
        })?;
        let tag = self.tag.map(|tag| tag.trim().to_lowercase());
        tasks.retain(|task| {
            tag.as_ref().is_none_or(|tag| task.tags.iter().any(|own| own.to_lowercase() == *tag))
        });
        tasks.sort_by_key(|task| (task.completed, task.priority, task.created));
        Ok(tasks)
    }
}

/// Gives one task.
#[derive(Debug, clap::Args)]
pub struct ShowTask {
    /// The task's id, or its first digits
    pub id: IdPrefix,
}

impl Operation for ShowTask {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = TaskEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<TaskEntry> {
        session.as_agent(|view, lens| {
            Board::new(view, lens).and_then(|board| board.entry(board.find(&self.id)?))
        })
    }
}

/// Puts a task on the board.
#[derive(Debug, Default, clap::Args)]
pub struct AddTask {
    /// What is to be done, in one line
    pub title: String,
    /// At more length
    #[arg(long, value_name = "TEXT")]
    pub description: Option<String>,
    /// How urgent it is
    #[arg(long, default_value = "medium", ignore_case = true, value_parser = one_of::<Priority>(&Priority::NAMES))]
    pub priority: Priority,
    /// What must be true once it is done; may be repeated
    #[arg(long = "criterion", value_name = "TEXT")]
    pub criteria: Vec<String>,
    /// A task that must be done first; may be repeated
    #[arg(long, value_name = "ID")]
    pub after: Vec<IdPrefix>,
    /// A tag; may be repeated
    #[arg(long = "tag", value_name = "TAG")]
    pub tags: Vec<String>,
}

impl Operation for AddTask {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = TaskEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<TaskEntry> {
        let Self { mut title, description, priority, mut criteria, after, mut tags } = self;
        let mut description = description.unwrap_or_default();
        mask([&mut title, &mut description].into_iter().chain(&mut criteria).chain(&mut tags));
        let id = session.write_as_agent(|writer, lens| {
            let board = Board::new(writer, lens)?;
            let work = Work {
                title: title.trim().to_owned(),
                description,
                priority,
                tags: tags
                    .iter()
                    .map(|tag| tag.trim().to_owned())
                    .filter(|tag| !tag.is_empty())
                    .collect(),
                criteria,
                after: after.iter().map(|id| Ok(board.find(id)?.0)).collect::<Result<_>>()?,
                creator: lens.agent_name.clone(),
                created: writer.now(),
                context: lens.context.clone(),
            };
            Ok(Task::create(writer, &work)?)
        })?;
        session.call(ShowTask { id: id.into() })
    }
}

/// Makes `change` to a task as the caller, and gives the task as it then is.
fn change<T>(
    session: &mut Session,
    id: &IdPrefix,
    change: impl FnOnce(&Task, &mut Writer, EntityId, &Worker) -> meshnode_identity::Result<T>,
) -> Result<TaskEntry> {
    session.write_as_agent(|writer, lens| {
        let board = Board::new(writer, lens)?;
        let ((id, task), me) = (board.find(id)?, board.me());
        let changed = change(&task, writer, id, &me);
        let board = Board::new(writer, lens)?;
        match changed {
            Err(IdentityError::Task(id, Obstacle::Held(holder))) => {
                Err(Legacy::TaskHeld(id, board.worker(&holder).to_string()).into())
            }
            changed => {
                changed.map_err(Error::from).and_then(|_| board.entry(board.find(&id.into())?))
            }
        }
    })
}

/// Takes a task. If another device took it meanwhile, the earlier claim holds once they sync.
#[derive(Debug, clap::Args)]
pub struct ClaimTask {
    /// The task's id, or its first digits
    pub id: IdPrefix,
}

impl Operation for ClaimTask {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = TaskEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<TaskEntry> {
        change(session, &self.id, Task::claim)
    }
}

/// Gives a task back, or acknowledges that a claim to it was lost.
#[derive(Debug, clap::Args)]
pub struct ReleaseTask {
    /// The task's id, or its first digits
    pub id: IdPrefix,
    /// Take it from whoever holds it
    #[arg(long)]
    pub force: bool,
}

impl Operation for ReleaseTask {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = TaskEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<TaskEntry> {
        if self.force && !session.caller().is_owner() {
            return Err(AccessError::OwnerOnly.into());
        }
        change(session, &self.id, |task, writer, id, me| task.release(writer, id, me, self.force))
    }
}

/// Marks a task done.
#[derive(Debug, clap::Args)]
pub struct CompleteTask {
    /// The task's id, or its first digits
    pub id: IdPrefix,
    /// How its criteria were met
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
}

impl Operation for CompleteTask {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = TaskEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<TaskEntry> {
        let mut note = self.note.unwrap_or_default();
        mask([&mut note]);
        change(session, &self.id, |task, writer, id, me| task.complete(writer, id, me, note))
    }
}
