//! `stack`: an agent's named sets of memories.

use meshnode_operations::ops::{AddStack, StackEntry, Stacks};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, bounds::Honours, text};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a stack, or say which project one is for
    #[command(
        after_help = "Examples:\n  meshnode stack add recipes\n  meshnode stack add orchard --project ~/code/orchard"
    )]
    Add(AddStack),
    /// List the agent's stacks, and which are in use here
    List,
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours {
    stacks_and_context: &["stack list"],
    reveals_nothing: &["stack add"],
    ..Honours::NONE
};

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Add(input) => {
            let stack = session.call(input)?;
            ui.result(&stack, |ui, stack| ui.say(where_it_is_used(stack)))
        }
        Command::List => {
            let stacks = session.call(Stacks)?;
            ui.result(&stacks, |ui, stacks| {
                ui.table(["NAME", "MEMORIES", "HERE", "PROJECT"], stacks.iter().map(row))
            })
        }
    }
}

fn where_it_is_used(stack: &StackEntry) -> String {
    let name = &stack.name;
    if stack.projects.is_empty() {
        format!("The stack {name:?} is read everywhere. Write to it with --stack.")
    } else {
        format!("The stack {name:?} is read and written only in {}.", projects(stack))
    }
}

fn row(stack: &StackEntry) -> [String; 4] {
    let here = match stack {
        StackEntry { written: true, .. } => "written",
        StackEntry { loaded: true, .. } => "read",
        _ => "-",
    };
    [stack.name.clone(), text::number(stack.memories), here.to_owned(), projects(stack)]
}

fn projects(stack: &StackEntry) -> String {
    let projects: Vec<_> = stack.projects.iter().map(String::as_str).collect();
    projects.join(", ")
}
