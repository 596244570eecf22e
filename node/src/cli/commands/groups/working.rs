//! The commands under "Answering and working" in the help.

use clap::Subcommand;

use crate::cli::{
    Invocation,
    bounds::Honours,
    commands::{Done, answering, identity, jobs, model, working, world},
};

#[derive(Subcommand)]
pub enum Command {
    /// Have the agent answer, with what it remembers
    #[command(after_help = "\
Examples:
  meshnode ask what model is the boiler
  meshnode ask --local-only - < letter.txt
  meshnode ask --consensus \"Is it too late to prune pears?\"")]
    Ask(answering::AskArgs),
    /// Talk with the agent; a conversation goes on at any device
    #[command(after_help = "Examples:\n  meshnode chat\n  meshnode chat garden --local-only")]
    Chat(answering::chat::Chat),
    /// List or print the agent's conversations
    #[command(subcommand, after_help = "Example:\n  meshnode conversation show main")]
    Conversation(answering::Conversation),
    /// Say whether some answers agree
    #[command(
        subcommand,
        after_help = "Example:\n  meshnode consensus compare --question \"How many?\" 4 four"
    )]
    Consensus(answering::Consensus),
    /// Write to an agent or a contact, and see what the daemon has answered
    #[command(
        subcommand,
        after_help = "Examples:\n  meshnode message send heron \"Is Saturday good?\" --wait\n  meshnode message list"
    )]
    Message(answering::message::Command),
    /// Talk with the agent through Telegram or another chat service
    #[command(subcommand, after_help = "Example:\n  meshnode channel add telegram")]
    Channel(answering::channel::Command),
    /// Choose language models, or fetch the one that lets search go by meaning
    #[command(subcommand, after_help = "Examples:\n  meshnode model list\n  meshnode model pull")]
    Model(model::Command),
    /// Lend models more tools
    #[command(
        subcommand,
        after_help = "Example:\n  meshnode plugin add time -- uvx mcp-server-time"
    )]
    Plugin(answering::plugin::Command),
    /// Run commands on a schedule, on any of your devices
    #[command(
        subcommand,
        after_help = "Example:\n  meshnode job add backup --cron @daily --on server -- restic backup /srv\n  meshnode job list"
    )]
    Job(jobs::Command),
    /// Store scripts for jobs to run
    #[command(subcommand, after_help = "Example:\n  meshnode script add prune.sh ./prune.sh")]
    Script(jobs::script::Command),
    /// Store secrets for this device's jobs
    #[command(subcommand, after_help = "Example:\n  meshnode secret set RESTIC_PASSWORD")]
    Secret(jobs::secret::Command),
    /// The board of tasks that the household's agents share
    #[command(
        subcommand,
        after_help = "`erase ID` gets rid of one.\n\nExample:\n  meshnode task add \"Mend the shutter\"\n  meshnode task claim 3f9a"
    )]
    Task(identity::task::Command),
    /// Map a project's code, ask who calls what, and see what could be better
    #[command(
        subcommand,
        after_help = "Examples:\n  meshnode world scan .\n  meshnode world callers Console.print\n  meshnode world impact"
    )]
    World(world::Command),
    /// Have a model draft a plan for work on this repository, for you to edit and run
    #[command(
        after_help = "Example:\n  meshnode spec \"Add a --quiet flag\" > plan.md\n  meshnode agent run --plan plan.md"
    )]
    Spec(working::Spec),
}

pub fn run(command: Command, mut invocation: Invocation) -> Done {
    match command {
        Command::Ask(args) => {
            invocation.with_session(|session, ui| answering::ask(args, session, ui))
        }
        Command::Chat(chat) => {
            invocation.with_session(|session, ui| answering::chat::run(chat, session, ui))
        }
        Command::Conversation(command) => {
            invocation.with_session(|session, ui| answering::conversation(command, session, ui))
        }
        Command::Consensus(command) => {
            invocation.with_session(|session, ui| answering::consensus(command, session, ui))
        }
        Command::Message(command) => {
            invocation.with_session(|session, ui| answering::message::run(command, session, ui))
        }
        // The adapter only passes lines on, and opens no home.
        Command::Channel(answering::channel::Command::TelegramAdapter) => {
            answering::channel::adapt()
        }
        Command::Channel(command) => {
            invocation.with_session(|session, ui| answering::channel::run(command, session, ui))
        }
        // This is the command that fills in the vectors, so it must not start another.
        Command::Model(command @ model::Command::Index(_)) => {
            let mut session = invocation.open_session()?;
            model::run(command, &mut session, invocation.ui)
        }
        Command::Model(command) => {
            invocation.with_session(|session, ui| model::run(command, session, ui))
        }
        Command::Plugin(command) => {
            invocation.with_session(|session, ui| answering::plugin::run(command, session, ui))
        }
        Command::Job(command) => {
            invocation.with_session(|session, ui| jobs::run(command, session, ui))
        }
        Command::Script(command) => {
            invocation.with_session(|session, ui| jobs::script::run(command, session, ui))
        }
        Command::Secret(command) => {
            invocation.with_session(|session, ui| jobs::secret::run(command, session, ui))
        }
        Command::Task(command) => {
            invocation.with_session(|session, ui| identity::task::run(command, session, ui))
        }
        Command::World(command) => {
            invocation.with_session(|session, ui| world::run(command, session, ui))
        }
        Command::Spec(args) => {
            invocation.with_session(|session, ui| working::spec(args, session, ui))
        }
    }
}

/// Which of this group's commands honour `--stack` and `--context`. Subcommands are listed in the
/// files that define them.
pub const HONOURS: &[Honours] = &[
    Honours { stacks_and_context: &["ask", "chat"], ..Honours::NONE },
    answering::HONOURS,
    answering::channel::HONOURS,
    answering::message::HONOURS,
    answering::plugin::HONOURS,
    identity::task::HONOURS,
    jobs::HONOURS,
    jobs::script::HONOURS,
    jobs::secret::HONOURS,
    model::HONOURS,
    world::HONOURS,
];
