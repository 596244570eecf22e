//! The commands under "Start here" in the help.

use clap::Subcommand;
use meshnode_operations::{
    open_session,
    ops::{self, Import},
};
use meshnode_session::{Caller, Config};

use crate::cli::{
    Invocation,
    bounds::Honours,
    commands::{
        Done, Worded, connect, dashboard, doctor, init, memories, pairing, reading, status,
        transfer,
    },
};

#[derive(Subcommand)]
#[expect(clippy::large_enum_variant, reason = "a process has one command")]
pub enum Command {
    /// Create a household, with this device and a first agent
    #[command(after_help = "Example:\n  meshnode init --name wren --device laptop")]
    Init(ops::Init),
    /// Give Claude Code, Cursor or another client this memory
    #[command(after_help = "\
It keeps all else in the client's files, and is safe to repeat. --agent, --stack and --context
bind the client to those, until they are given anew or it is disconnected.

Examples:
  meshnode connect claude-code
  meshnode connect cursor --project . --context work --dry-run
  meshnode connect --list")]
    Connect(connect::Args),
    /// Save a memory
    #[command(after_help = "\
Examples:
  meshnode remember \"The boiler is a BX-20417\" --tag home --importance 0.8
  meshnode remember - < notes.txt")]
    Remember(Worded<ops::Remember>),
    /// Find memories, best first
    #[command(after_help = "\
Examples:
  meshnode search boiler model
  meshnode search 北京 --limit 3 --explain
  meshnode search frost --kind episode --during \"last month\"
  meshnode search boiler --at \"2 days ago\"")]
    Search(Worded<ops::Search>),
    /// Show the household, this device, the state root and how far the agent is set up
    #[command(after_help = "Example:\n  meshnode status --json")]
    Status,
    /// Open the dashboard in a browser, signed in
    #[command(after_help = "Example:\n  meshnode dashboard")]
    Dashboard(dashboard::Args),
    /// Import JSON Lines, Markdown, Kernle, SKCapstone, the MCP memory server, Kognisant's jobs or a crontab
    #[command(after_help = "\
It tells the format from the path. In JSON Lines, each line is an object with \"text\", and
optionally \"tags\", \"importance\", \"time\", \"source\", \"thread\" and \"ref\". Importing again adds
only what is new.

Examples:
  meshnode import notes.jsonl --dry-run
  meshnode import MEMORY.md
  meshnode import ~/.kernle/memories.db
  meshnode import ~/.skcapstone
  meshnode import ~/.kognisant_core/jobs.json
  crontab -l | meshnode import -")]
    Import(Import),
    /// Make a one-time ticket for a new device
    #[command(
        after_help = "Examples:\n  meshnode invite\n  meshnode invite --folder ~/Sync/meshnode"
    )]
    Invite(pairing::InviteArgs),
    /// Add this device to a household; all that it holds comes along
    #[command(
        after_help = "Examples:\n  meshnode join TICKET --device desktop\n  meshnode join TICKET --folder ~/Sync/meshnode"
    )]
    Join(pairing::JoinArgs),
    /// Check this device, and mend what can be mended
    #[command(after_help = "Example:\n  meshnode doctor")]
    Doctor,
}

pub fn run(command: Command, invocation: Invocation) -> Done {
    let global = invocation.global;
    match command {
        Command::Init(input) => {
            invocation.with_session(|session, ui| init::init(input, session, ui))
        }
        Command::Connect(args) => {
            invocation.with_session(|session, ui| connect::connect(args, session, ui))
        }
        Command::Remember(args) => invocation.with_session(|session, ui| {
            memories::remember(args.joined(|input| &mut input.text)?, session, ui)
        }),
        Command::Search(args) => invocation.with_session(|session, ui| {
            reading::search(args.joined(|input| &mut input.query)?, session, ui)
        }),
        Command::Status => invocation.with_session(status::status),
        Command::Dashboard(args) => {
            invocation.with_session(|session, ui| dashboard::run(args, session, ui))
        }
        Command::Import(input) => invocation.with_session(|session, ui| {
            transfer::import(Import { one_stack: global.names_stack(), ..input }, session, ui)
        }),
        Command::Invite(args) => {
            invocation.with_session(|session, ui| pairing::invite(args, session, ui))
        }
        Command::Join(args) => {
            invocation.with_session(|session, ui| pairing::join(args, session, ui))
        }
        Command::Doctor => run_doctor(invocation),
    }
}

/// The doctor must run even if `config.toml` is broken, and looks at the whole device.
fn run_doctor(invocation: Invocation) -> Done {
    let home = invocation.global.home()?;
    let config = Config::load(&home).unwrap_or_default();
    let caller = Caller { context: None, ..Caller::owner("cli", &config) };
    let mut session = open_session(home, config, caller);
    session.progress = invocation.ui.progress.reporter();
    doctor::run(&mut session, invocation.ui)
}

/// Which of this group's commands honour `--stack` and `--context`. Subcommands are listed in the
/// files that define them.
pub const HONOURS: &[Honours] = &[
    Honours {
        stacks_and_context: &["remember", "search", "import", "status", "connect"],
        stacks: &["init", "dashboard"],
        reveals_nothing: &["init", "doctor"],
        ..Honours::NONE
    },
    connect::HONOURS,
];
