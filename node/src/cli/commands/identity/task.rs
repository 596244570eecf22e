use std::io;

use meshnode_operations::ops::{
    AddTask, ClaimTask, CompleteTask, ReleaseTask, ShowTask, TaskEntry, Tasks,
};
use meshnode_proto::EntityId;
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, commands::Worded, text};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Put a task on the board
    #[command(
        visible_alias = "create",
        after_help = "Example:\n  meshnode task add \"Mend the shutter\" --priority high --criterion \"It closes\" --after 3f9a"
    )]
    Add(Worded<AddTask>),
    /// List the tasks that are not done, most urgent first
    List(Tasks),
    /// Show one in full
    Show(ShowTask),
    /// Take one
    Claim(ClaimTask),
    /// Give one back, or acknowledge that a claim to it was lost
    Release(ReleaseTask),
    /// Mark one done
    Complete(CompleteTask),
}

fn joined(items: impl IntoIterator<Item: ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

fn show(ui: &mut Ui, it: &TaskEntry) -> io::Result<()> {
    let mut fields = vec![
        ("Task", it.id.to_string()),
        ("Title", it.title.clone()),
        ("Status", it.status.to_owned()),
        ("Priority", it.priority.to_string()),
        ("Tags", joined(&it.tags)),
        ("After", joined(it.after.iter().map(EntityId::short))),
        ("Created", format!("{} by {}", text::local(it.created), it.creator)),
        (if it.completed.is_some() { "Done by" } else { "Held by" }, joined(&it.holder)),
        ("Lost by", joined(&it.losers)),
        ("Completed", joined(it.completed.map(text::local))),
        ("Note", joined(&it.note)),
    ];
    fields.extend(it.criteria.iter().map(|criterion| ("Criterion", criterion.clone())));
    ui.fields(&fields)?;
    if it.description.is_empty() {
        Ok(())
    } else {
        ui.line("").and_then(|()| ui.block(&it.description))
    }
}

pub fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    let (task, verb) = match command {
        Command::List(input) => {
            let tasks = session.call(input)?;
            let row = |it: &TaskEntry| {
                [
                    it.id.short(),
                    it.priority.to_string(),
                    it.status.to_owned(),
                    joined(&it.holder),
                    it.title.clone(),
                ]
            };
            ui.result(&tasks, |ui, tasks| {
                ui.list(
                    "There are no such tasks. `meshnode task add TITLE` makes one.",
                    ["ID", "PRIORITY", "STATUS", "HOLDER", "TITLE"],
                    tasks.iter().map(row),
                )
            })?;
            tasks
                .iter()
                .filter(|task| task.lost)
                .for_each(|task| ui.warn(&task.notice("this agent")));
            return Ok(());
        }
        Command::Show(input) => return ui.result(&session.call(input)?, show),
        Command::Add(args) => (session.call(args.joined(|input| &mut input.title)?)?, "Added"),
        Command::Claim(input) => (session.call(input)?, "Claimed"),
        Command::Release(input) => (session.call(input)?, "Released"),
        Command::Complete(input) => (session.call(input)?, "Completed"),
    };
    ui.result(&task, |ui, task| ui.say(format!("{verb} {}: {}", task.id.short(), task.title)))
}
