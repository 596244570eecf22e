//! `task`: the household's board.

use std::io;

use meshnode_operations::ops::{
    AddTask, ClaimTask, CompleteTask, ReleaseTask, ShowTask, TaskEntry, Tasks,
};
use meshnode_proto::EntityId;
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, bounds::Honours, commands::Worded, text};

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

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours { context: &["task*"], ..Honours::NONE };

/// `items`, with commas between. An `Option` gives its value, or nothing.
fn joined(items: impl IntoIterator<Item: ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}

fn print_task(ui: &mut Ui, task: &TaskEntry) -> io::Result<()> {
    let holder_label = if task.completed.is_some() { "Done by" } else { "Held by" };
    let mut fields = vec![
        ("Task", task.id.to_string()),
        ("Title", task.title.clone()),
        ("Status", task.status.to_string()),
        ("Priority", task.priority.to_string()),
        ("Tags", joined(&task.tags)),
        ("After", joined(task.after.iter().map(EntityId::short))),
        ("Created", format!("{} by {}", text::local(task.created), task.creator)),
        (holder_label, joined(&task.holder)),
        ("Lost by", joined(&task.losers)),
        ("Completed", joined(task.completed.map(text::local))),
        ("Note", joined(&task.note)),
    ];
    fields.extend(task.criteria.iter().map(|criterion| ("Criterion", criterion.clone())));
    ui.fields(&fields)?;
    if !task.description.is_empty() {
        ui.line("")?;
        ui.block(&task.description)?;
    }
    Ok(())
}

fn row(task: &TaskEntry) -> [String; 5] {
    [
        task.id.short(),
        task.priority.to_string(),
        task.status.to_string(),
        joined(&task.holder),
        task.title.clone(),
    ]
}

fn list(input: Tasks, session: &mut Session, ui: &mut Ui) -> Done {
    let tasks = session.call(input)?;
    ui.result(&tasks, |ui, tasks| {
        ui.list(
            "There are no such tasks. `meshnode task add TITLE` makes one.",
            ["ID", "PRIORITY", "STATUS", "HOLDER", "TITLE"],
            tasks.iter().map(row),
        )
    })?;
    for task in tasks.iter().filter(|task| task.lost) {
        ui.warn(&task.notice("this agent"));
    }
    Ok(())
}

/// Says what was done to `task`, with a `verb` such as "Claimed".
fn report(verb: &str, task: &TaskEntry, ui: &mut Ui) -> Done {
    ui.result(task, |ui, task| ui.say(format!("{verb} {}: {}", task.id.short(), task.title)))
}

pub fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Add(args) => {
            let input = args.joined(|input| &mut input.title)?;
            report("Added", &session.call(input)?, ui)
        }
        Command::List(input) => list(input, session, ui),
        Command::Show(input) => ui.result(&session.call(input)?, print_task),
        Command::Claim(input) => report("Claimed", &session.call(input)?, ui),
        Command::Release(input) => report("Released", &session.call(input)?, ui),
        Command::Complete(input) => report("Completed", &session.call(input)?, ui),
    }
}
