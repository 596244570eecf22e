//! The commands under "Other programs" in the help.

use clap::Subcommand;
use meshnode_operations::ops::{self};

use crate::cli::{
    Invocation,
    bounds::Honours,
    commands::{Done, connect, demo, manuals, serving, token},
};

#[derive(Subcommand)]
pub enum Command {
    /// Take this memory out of a client's settings
    #[command(after_help = "Example:\n  meshnode disconnect cursor --project .")]
    Disconnect(ops::Disconnect),
    /// Serve an MCP client on standard input and output
    #[command(after_help = "Example:\n  meshnode mcp --tools beliefs,reflection")]
    Mcp(serving::McpArgs),
    /// What a connected client runs as a conversation starts, and before it is compacted
    #[command(hide = true)]
    Hook(serving::HookArgs),
    /// Answer a program's calls, one line of JSON each, on standard input and output
    #[command(after_help = "\
Example:
  meshnode call <<< '{\"operation\": \"search\", \"input\": {\"query\": \"boiler\"}}'")]
    Call(serving::CallArgs),
    /// Make, list or revoke tokens for the daemon's HTTP API
    #[command(
        subcommand,
        after_help = "Example:\n  meshnode token add kitchen --read-only --context home"
    )]
    Token(token::Command),
    /// Print a script that completes commands in your shell
    #[command(
        after_help = "Example:\n  meshnode completions bash > ~/.local/share/bash-completion/completions/meshnode"
    )]
    Completions(manuals::Completions),
    /// Write the man pages
    #[command(after_help = "Example:\n  meshnode man ~/.local/share/man/man1")]
    Man(manuals::Man),
    /// Watch two devices pair, sync and verify, in a scratch directory
    #[command(after_help = "Examples:\n  meshnode demo\n  meshnode demo notes.jsonl")]
    Demo(demo::Args),
}

pub fn run(command: Command, invocation: Invocation) -> Done {
    let bounds = invocation.bounds;
    match command {
        Command::Disconnect(input) => {
            invocation.with_session(|session, ui| connect::disconnect(input, session, ui))
        }
        Command::Mcp(args) => {
            invocation.with_session(|session, ui| serving::serve_mcp(args, session, ui))
        }
        Command::Hook(args) => {
            invocation.with_session(|session, ui| serving::hook(args, session, ui))
        }
        Command::Call(args) => invocation
            .with_session(|session, ui| serving::call(args, bounds.has_stack_flag(), session, ui)),
        Command::Token(command) => {
            invocation.with_session(|session, ui| token::run(command, session, ui))
        }
        Command::Completions(args) => manuals::completions(args, invocation.ui),
        Command::Man(args) => manuals::man(args, invocation.ui),
        Command::Demo(args) => demo::run(args, invocation.ui),
    }
}

/// Which of this group's commands honour `--stack` and `--context`. Subcommands are listed in the
/// files that define them.
pub const HONOURS: &[Honours] = &[
    Honours {
        stacks_and_context: &["mcp", "hook", "call"],
        reveals_nothing: &["disconnect", "completions", "man", "demo"],
        ..Honours::NONE
    },
    token::HONOURS,
];
