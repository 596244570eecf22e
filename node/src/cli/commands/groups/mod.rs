//! The top-level commands, in the groups that the help shows.
//!
//! A group's file has each command's help, the function that runs it, and which of `--stack` and
//! `--context` it honours.

pub(super) mod devices;
mod identity;
mod memories;
mod programs;
mod reflection;
mod start;
pub(super) mod working;

use clap::Subcommand;

use super::{Done, kinds};
use crate::cli::{Invocation, bounds::Honours};

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Start(start::Command),
    #[command(flatten)]
    Memories(memories::Command),
    #[command(flatten)]
    Reflection(reflection::Command),
    #[command(flatten)]
    Kinds(kinds::Typed),
    #[command(flatten)]
    Identity(identity::Command),
    #[command(flatten)]
    Working(working::Command),
    #[command(flatten)]
    Devices(devices::Command),
    #[command(flatten)]
    Programs(programs::Command),
}

/// A heading of the help.
pub struct Group {
    pub title: &'static str,
    /// Adds the group's commands to a parent command.
    pub add_commands: fn(clap::Command) -> clap::Command,
}

pub const GROUPS: [Group; 8] = [
    Group { title: "Start here", add_commands: start::Command::augment_subcommands },
    Group { title: "Memories", add_commands: memories::Command::augment_subcommands },
    Group { title: "Reflection", add_commands: reflection::Command::augment_subcommands },
    Group { title: "Kinds of memory", add_commands: kinds::Typed::augment_subcommands },
    Group { title: "Identity", add_commands: identity::Command::augment_subcommands },
    Group { title: "Answering and working", add_commands: working::Command::augment_subcommands },
    Group { title: "Devices and the log", add_commands: devices::Command::augment_subcommands },
    Group { title: "Other programs", add_commands: programs::Command::augment_subcommands },
];

/// Every group's lists of the commands that honour `--stack` and `--context`.
pub const HONOURS: [&[Honours]; 7] = [
    start::HONOURS,
    memories::HONOURS,
    reflection::HONOURS,
    identity::HONOURS,
    working::HONOURS,
    devices::HONOURS,
    programs::HONOURS,
];

pub fn run(command: Command, invocation: Invocation) -> Done {
    invocation.bounds.check_flags()?;
    match command {
        Command::Start(command) => start::run(command, invocation),
        Command::Memories(command) => memories::run(command, invocation),
        Command::Reflection(command) => reflection::run(command, invocation),
        Command::Kinds(command) => {
            invocation.with_session(|session, ui| kinds::run(command, session, ui))
        }
        Command::Identity(command) => identity::run(command, invocation),
        Command::Working(command) => working::run(command, invocation),
        Command::Devices(command) => devices::run(command, invocation),
        Command::Programs(command) => programs::run(command, invocation),
    }
}
