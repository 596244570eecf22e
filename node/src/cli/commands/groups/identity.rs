//! The commands under "Identity" in the help.

use clap::Subcommand;
use meshnode_identity::blueprint::Sort;

use crate::cli::{
    Invocation,
    bounds::Honours,
    commands::{Done, identity},
};

#[derive(Subcommand)]
pub enum Command {
    /// Make or list the household's agents
    #[command(subcommand, after_help = "Example:\n  meshnode agent add marlin --tier code")]
    Agent(identity::agent::Command),
    /// The agent's OpenPGP key, and its identity vector
    #[command(
        subcommand,
        after_help = "Examples:\n  meshnode identity show\n  meshnode identity process spiral"
    )]
    Identity(identity::Command),
    /// The agent's DIDs and its identity card
    #[command(subcommand, after_help = "Example:\n  meshnode did card > wren.card.json")]
    Did(identity::did::Command),
    /// Pin agents of other households
    #[command(subcommand, after_help = "Example:\n  meshnode contact add marlin.card.json")]
    Contact(identity::did::Contact),
    /// Install and switch the blueprints of who the agent is
    #[command(
        subcommand,
        after_help = "Example:\n  meshnode soul install keeper.yaml\n  meshnode soul switch keeper"
    )]
    Soul(identity::soul::Command),
    /// Install the Markdown skills that the agent wakes with
    #[command(subcommand, after_help = "Example:\n  meshnode skill install pruning.md")]
    Skill(identity::soul::Library),
    /// Record and sign the bond between the agent and you
    #[command(
        subcommand,
        after_help = "Example:\n  meshnode bond record --depth 4 --trust 0.8 --warmth 0.7"
    )]
    Bond(identity::bond::Command),
}

pub fn run(command: Command, invocation: Invocation) -> Done {
    match command {
        Command::Agent(command) => {
            invocation.with_session(|session, ui| identity::agent::run(command, session, ui))
        }
        Command::Identity(command) => {
            invocation.with_session(|session, ui| identity::run(command, session, ui))
        }
        Command::Did(command) => {
            invocation.with_session(|session, ui| identity::did::run(command, session, ui))
        }
        Command::Contact(command) => {
            invocation.with_session(|session, ui| identity::did::contact(command, session, ui))
        }
        Command::Soul(command) => {
            invocation.with_session(|session, ui| identity::soul::run(command, session, ui))
        }
        Command::Skill(command) => invocation
            .with_session(|session, ui| identity::soul::library(command, Sort::Skill, session, ui)),
        Command::Bond(command) => {
            invocation.with_session(|session, ui| identity::bond::run(command, session, ui))
        }
    }
}

/// Which of this group's commands honour `--stack` and `--context`. Subcommands are listed in the
/// files that define them.
pub const HONOURS: &[Honours] = &[
    identity::HONOURS,
    identity::agent::HONOURS,
    identity::bond::HONOURS,
    identity::did::HONOURS,
    identity::pgp::HONOURS,
    identity::soul::HONOURS,
    identity::vector::HONOURS,
];
