use meshnode_operations::ops::{AddStack, StackEntry, Stacks};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, text};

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

fn projects(stack: &StackEntry) -> String {
    Vec::from_iter(stack.projects.iter().map(String::as_str)).join(", ")
}

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Add(input) => ui.result(&session.call(input)?, |ui, stack| {
            ui.say(match stack.projects.is_empty() {
                true => format!(
                    "The stack {:?} is read everywhere. Write to it with --stack.",
                    stack.name
                ),
                false => format!(
                    "The stack {:?} is read and written only in {}.",
                    stack.name,
                    projects(stack)
                ),
            })
        }),
        Command::List => ui.result(&session.call(Stacks)?, |ui, stacks| {
            let row = |stack: &StackEntry| {
                let here = if stack.written {
                    "written"
                } else if stack.loaded {
                    "read"
                } else {
                    "-"
                };
                [stack.name.clone(), text::number(stack.memories), here.to_owned(), projects(stack)]
            };
            ui.table(["NAME", "MEMORIES", "HERE", "PROJECT"], stacks.iter().map(row))
        }),
    }
}
