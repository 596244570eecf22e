//! The commands under "Reflection" in the help.

use clap::Subcommand;
use meshnode_operations::ops::{self, Anxiety};

use crate::cli::{
    Invocation,
    bounds::Honours,
    commands::{Done, answering, health, lineage},
};

#[derive(Subcommand)]
pub enum Command {
    /// Draw where a memory came from, and what rests on it
    #[command(after_help = "Example:\n  meshnode why 3f9a1c07be42")]
    Why(ops::Why),
    /// List the conclusions that have no source
    #[command(after_help = "Example:\n  meshnode orphans --kind belief")]
    Orphans(ops::Orphans),
    /// Give a memory a source, or evidence
    #[command(after_help = "Example:\n  meshnode link 3f9a --from 77c1")]
    Link(lineage::LinkArgs),
    /// Print recent episodes and their lessons, to reflect on
    #[command(after_help = "Example:\n  meshnode promote")]
    Promote(ops::Promote),
    /// Say how much attention the memory needs, and what would help
    #[command(after_help = "\
With --stack, it measures only the five parts that a stack has.

Examples:
  meshnode anxiety --tokens 150000
  meshnode anxiety --stack main")]
    Anxiety(Anxiety),
    /// Have a model suggest episodes, beliefs and values, and settle its suggestions
    #[command(
        subcommand,
        after_help = "Example:\n  meshnode process run\n  meshnode process accept 3f9a"
    )]
    Process(answering::process::Command),
}

pub fn run(command: Command, invocation: Invocation) -> Done {
    let global = invocation.global;
    match command {
        Command::Why(input) => {
            invocation.with_session(|session, ui| lineage::why(input, session, ui))
        }
        Command::Orphans(input) => {
            invocation.with_session(|session, ui| lineage::orphans(input, session, ui))
        }
        Command::Link(args) => {
            invocation.with_session(|session, ui| lineage::link(args, session, ui))
        }
        Command::Promote(input) => invocation.with_session(|session, ui| {
            ui.result(&session.call(input)?, |ui, scaffold| ui.line(scaffold.text.trim_end()))
        }),
        Command::Anxiety(input) => invocation.with_session(|session, ui| {
            health::anxiety(Anxiety { stack_only: global.names_stack(), ..input }, session, ui)
        }),
        Command::Process(command) => {
            invocation.with_session(|session, ui| answering::process::run(command, session, ui))
        }
    }
}

/// Which of this group's commands honour `--stack` and `--context`. Subcommands are listed in the
/// files that define them.
pub const HONOURS: &[Honours] = &[
    Honours {
        stacks_and_context: &["why", "orphans", "link", "promote", "anxiety"],
        ..Honours::NONE
    },
    answering::process::HONOURS,
];
