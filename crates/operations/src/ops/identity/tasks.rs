//! Listing, adding, claiming and completing the household's tasks.

use std::collections::BTreeSet;

use meshnode_error::Result;
use meshnode_identity::{
    Error as IdentityError,
    task::{Obstacle, Priority, Task, Work, Worker},
};
use meshnode_memory::mask_all;
use meshnode_proto::{EntityId, IdPrefix};
use meshnode_session::{
    Authority, Checked, Effect, Operation, Session,
    board::{Board, BoardError, TaskEntry},
};
use meshnode_store::Writer;
use schemars::JsonSchema;
use serde::Deserialize;

use super::parsers::one_of;

/// Lists the tasks that are not done, most urgent first.
#[derive(Debug, Default, clap::Args, Deserialize, JsonSchema)]
pub struct Tasks {
    /// Include those that are done
    #[arg(long)]
    #[serde(default)]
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
        let mut tasks = session.read_as_agent(|view, lens| {
            let board = Board::new(view, lens)?;
            if self.all { board.all() } else { board.live() }
        })?;
        if let Some(tag) = self.tag {
            let wanted = tag.trim().to_lowercase();
            tasks.retain(|task| task.tags.iter().any(|tag| tag.to_lowercase() == wanted));
        }
        tasks.sort_by_key(|task| (task.completed, task.priority, task.created));
        Ok(tasks)
    }
}

/// Gives one task.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct ShowTask {
    /// The task's id, or its first digits
    pub id: IdPrefix,
}

impl Operation for ShowTask {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = TaskEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<TaskEntry> {
        session.read_as_agent(|view, lens| Board::new(view, lens)?.show(&self.id))
    }
}

/// Puts a task on the board.
#[derive(Debug, Default, clap::Args, Deserialize, JsonSchema)]
pub struct AddTask {
    /// What is to be done, in one line
    pub title: String,
    /// At more length
    #[arg(long, value_name = "TEXT")]
    pub description: Option<String>,
    /// How urgent it is
    #[arg(long, default_value_t, ignore_case = true, value_parser = one_of::<Priority>(&Priority::NAMES))]
    #[serde(default)]
    pub priority: Priority,
    /// What must be true once it is done; may be repeated
    #[arg(long = "criterion", value_name = "TEXT")]
    #[serde(default)]
    #[schemars(extend("x-alias" = "criterion"))]
    pub criteria: Vec<String>,
    /// A task that must be done first; may be repeated
    #[arg(long, value_name = "ID")]
    #[serde(default)]
    pub after: Vec<IdPrefix>,
    /// A tag; may be repeated
    #[arg(long = "tag", value_name = "TAG")]
    #[serde(default)]
    #[schemars(extend("x-alias" = "tag", "x-commas" = true))]
    pub tags: Vec<String>,
}

impl Operation for AddTask {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = TaskEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<TaskEntry> {
        let Self { mut title, description, priority, mut criteria, after, mut tags } = self;
        let mut description = description.unwrap_or_default();
        mask_all([&mut title, &mut description].into_iter().chain(&mut criteria).chain(&mut tags));
        let id = session.write_as_agent(|writer, lens| {
            let board = Board::new(writer, lens)?;
            let mut dependencies = BTreeSet::new();
            for prefix in &after {
                let (id, _) = board.find(prefix)?;
                dependencies.insert(id);
            }
            let tags = tags.iter().map(|tag| tag.trim().to_owned());
            let work = Work {
                title: title.trim().to_owned(),
                description,
                priority,
                tags: tags.filter(|tag| !tag.is_empty()).collect(),
                criteria,
                after: dependencies,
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
fn change_task<T>(
    session: &mut Session,
    prefix: &IdPrefix,
    change: impl FnOnce(&Task, &mut Writer, EntityId, &Worker) -> meshnode_identity::Result<T>,
) -> Result<TaskEntry> {
    session.write_as_agent(|writer, lens| {
        let before = Board::new(writer, lens)?;
        let (id, task) = before.find(prefix)?;
        let caller = before.caller();
        let changed = change(&task, writer, id, &caller);

        let after = Board::new(writer, lens)?;
        match changed {
            Ok(_) => after.show(&id.into()),
            // The board can say more than the domain's error does: it knows the device's name.
            Err(IdentityError::Task { id, obstacle: Obstacle::Held(holder) }) => {
                Err(BoardError::Held { id, holder: after.worker_entry(&holder) }.into())
            }
            Err(error) => Err(error.into()),
        }
    })
}

/// Takes a task. If another device took it meanwhile, the earlier claim holds once they sync.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct ClaimTask {
    /// The task's id, or its first digits
    pub id: IdPrefix,
}

impl Operation for ClaimTask {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = TaskEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<TaskEntry> {
        change_task(session, &self.id, Task::claim)
    }
}

/// Gives a task back, or acknowledges that a claim to it was lost.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct ReleaseTask {
    /// The task's id, or its first digits
    pub id: IdPrefix,
    /// Take it from whoever holds it
    #[arg(long)]
    #[serde(default)]
    pub force: bool,
}

impl Operation for ReleaseTask {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = TaskEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<TaskEntry> {
        if self.force {
            session.caller().require_owner()?;
        }
        change_task(session, &self.id, |task, writer, id, caller| {
            task.release(writer, id, caller, self.force)
        })
    }
}

/// Marks a task done.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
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
        mask_all([&mut note]);
        change_task(session, &self.id, |task, writer, id, caller| {
            task.complete(writer, id, caller, note)
        })
    }
}
