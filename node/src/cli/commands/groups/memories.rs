//! The commands under "Memories" in the help.

use clap::Subcommand;
use meshnode_operations::ops::{self};

use crate::cli::{
    Invocation,
    bounds::Honours,
    commands::{Done, conflicts, dump, erase, history, memories, reading, stack, transfer, unmask},
};

#[derive(Subcommand)]
pub enum Command {
    /// Print the brief for an agent that starts work
    #[command(
        after_help = "Examples:\n  meshnode load\n  meshnode load --budget 2000 --about \"frost alarm\""
    )]
    Load(ops::Load),
    /// List memories, newest first
    #[command(
        after_help = "Examples:\n  meshnode list --during yesterday\n  meshnode list --forgotten"
    )]
    List(ops::List),
    /// Show one memory in full
    #[command(
        after_help = "Examples:\n  meshnode show 3f9a1c07be42\n  meshnode show 3f9a --at yesterday"
    )]
    Show(ops::Show),
    /// Change a memory; the old values stay in its history
    #[command(after_help = "\
Examples:
  meshnode edit 3f9a \"The boiler is a BX-20418\"
  meshnode edit 3f9a --tag heating --untag home")]
    Edit(ops::Edit),
    /// Hide a memory, or all that a filter chooses; `recover` undoes it
    #[command(
        after_help = "Examples:\n  meshnode forget 3f9a1c07be42\n  meshnode forget --about Ines --dry-run"
    )]
    Forget(memories::ForgetArgs),
    /// Bring back a forgotten memory
    #[command(
        after_help = "Example:\n  meshnode list --forgotten\n  meshnode recover 3f9a1c07be42"
    )]
    Recover(memories::RecoverArgs),
    /// Keep a memory from decaying and from being forgotten
    #[command(after_help = "Example:\n  meshnode protect 3f9a1c07be42")]
    Protect(memories::ProtectArgs),
    /// Destroy a memory for good, on every device
    #[command(after_help = "Examples:\n  meshnode erase 3f9a1c07be42\n  meshnode erase --held")]
    Erase(erase::Args),
    /// Show what a memory said before a likely credential in it was masked
    #[command(
        after_help = "Examples:\n  meshnode unmask 3f9a1c07be42\n  meshnode unmask 3f9a --save"
    )]
    Unmask(ops::Unmask),
    /// List every change to a memory
    #[command(after_help = "Example:\n  meshnode history 3f9a1c07be42")]
    History(ops::History),
    /// List what two devices changed at once, or settle it
    #[command(
        after_help = "Examples:\n  meshnode conflicts\n  meshnode conflicts settle 3f9a --keep 2"
    )]
    Conflicts(conflicts::Args),
    /// Make or list the agent's stacks
    #[command(subcommand, after_help = "Example:\n  meshnode stack add orchard --project .")]
    Stack(stack::Command),
    /// Print every memory in full
    #[command(after_help = "Example:\n  meshnode dump --markdown > memory.md")]
    Dump(dump::Args),
    /// Print every memory as JSON Lines that `import` reads back
    #[command(
        after_help = "Examples:\n  meshnode export > memories.jsonl\n  meshnode export --at 2026-05-08"
    )]
    Export(transfer::ExportArgs),
}

pub fn run(command: Command, invocation: Invocation) -> Done {
    match command {
        Command::Load(input) => invocation.with_session(|session, ui| {
            ui.result(&session.call(input)?, |ui, brief| ui.line(brief.text.trim_end()))
        }),
        Command::List(input) => {
            invocation.with_session(|session, ui| reading::list(input, session, ui))
        }
        Command::Show(input) => {
            invocation.with_session(|session, ui| reading::show(input, session, ui))
        }
        Command::Edit(input) => {
            invocation.with_session(|session, ui| memories::edit(input, session, ui))
        }
        Command::Forget(input) => {
            invocation.with_session(|session, ui| memories::forget(input, session, ui))
        }
        Command::Recover(input) => {
            invocation.with_session(|session, ui| memories::recover(input, session, ui))
        }
        Command::Protect(args) => {
            invocation.with_session(|session, ui| memories::protect(args, session, ui))
        }
        Command::Erase(args) => {
            invocation.with_session(|session, ui| erase::run(args, session, ui))
        }
        Command::Unmask(input) => {
            invocation.with_session(|session, ui| unmask::run(input, session, ui))
        }
        Command::History(input) => {
            invocation.with_session(|session, ui| history::run(input, session, ui))
        }
        Command::Conflicts(args) => {
            invocation.with_session(|session, ui| conflicts::run(args, session, ui))
        }
        Command::Stack(command) => {
            invocation.with_session(|session, ui| stack::run(command, session, ui))
        }
        Command::Dump(args) => invocation.with_session(|session, ui| dump::run(args, session, ui)),
        Command::Export(args) => {
            invocation.with_session(|session, ui| transfer::export(args, session, ui))
        }
    }
}

/// Which of this group's commands honour `--stack` and `--context`. Subcommands are listed in the
/// files that define them.
pub const HONOURS: &[Honours] = &[
    Honours {
        stacks_and_context: &[
            "load",
            "list",
            "show",
            "edit",
            "forget",
            "recover",
            "protect",
            "erase",
            "unmask",
            "history",
            "conflicts",
            "dump",
            "export",
        ],
        ..Honours::NONE
    },
    conflicts::HONOURS,
    stack::HONOURS,
];
