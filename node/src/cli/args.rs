//! The commands and flags, with their help.

use std::{
    env,
    io::{self, IsTerminal},
    path::PathBuf,
};

use clap::{Parser, Subcommand};
use meshnode_operations::{open_session, ops};
use meshnode_session::{Authority, Caller, Config, Session};
use meshnode_store::{Home, Passphrase};

use super::{Failure, Ui, commands};

/// One memory for a household's AI agents, on all of its devices, with no server.
#[derive(Parser)]
#[command(
    name = "meshnode",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  meshnode demo
  meshnode init
  meshnode connect claude-code
  meshnode remember \"The spare key is under the heron\"
  meshnode search spare key
  meshnode invite"
)]
pub(super) struct Args {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub(super) struct Global {
    /// This device's directory [default: meshnode in the platform's data directory]
    #[arg(long, global = true, value_name = "DIR", env = "MESHNODE_HOME", hide_env_values = true)]
    home: Option<PathBuf>,
    /// The agent to act as [default: the first]
    #[arg(
        long,
        global = true,
        value_name = "NAME",
        env = "MESHNODE_AGENT",
        hide_env_values = true
    )]
    agent: Option<String>,
    /// The stacks to use, with commas between; the first is written to [default: this project's,
    /// and all that are no project's]
    #[arg(
        long,
        global = true,
        value_name = "NAME",
        env = "MESHNODE_STACK",
        hide_env_values = true
    )]
    stack: Option<String>,
    /// Read other projects' stacks too
    #[arg(long, global = true)]
    all_stacks: bool,
    /// A privacy context: see only what is granted to it, and grant it what is written
    #[arg(
        long,
        global = true,
        value_name = "NAME",
        env = "MESHNODE_CONTEXT",
        hide_env_values = true
    )]
    context: Option<String>,
    /// Print one JSON document
    #[arg(long, global = true)]
    pub json: bool,
    /// Answer yes to every question
    #[arg(long, global = true)]
    pub yes: bool,
}

impl Global {
    pub fn home(&self) -> Result<Home, Failure> {
        let home =
            self.home.clone().or_else(|| Some(meshnode_session::default_home()?.path().to_owned()));
        let home = home.ok_or_else(|| {
            Failure::misuse("there is no data directory for the home", "give --home DIR")
        })?;
        Ok(Home::new(std::path::absolute(home)?).asking(passphrase))
    }

    pub fn names_stack(&self) -> bool {
        self.stack.as_ref().is_some_and(|name| !name.is_empty())
    }

    pub fn named_agent(&self) -> Option<String> {
        self.agent.clone().filter(|name| !name.is_empty())
    }

    pub fn session(&self, ui: &Ui) -> Result<Session, Failure> {
        let home = self.home()?;
        let config = Config::load(&home)?;
        let caller = self.caller(&config)?;
        let mut session = open_session(home, config, caller);
        session.progress = ui.progress.reporter();
        Ok(session)
    }

    /// Who is calling. Flags and the environment come before `config`.
    fn caller(&self, config: &Config) -> Result<Caller, Failure> {
        let mut caller = Caller::owner("cli", config);
        caller.agent = self.named_agent().or(caller.agent);
        if self.names_stack() {
            caller.stack = self.stack.clone();
        } else if self.all_stacks {
            caller.stack = None;
        }
        caller.all_stacks = self.all_stacks;
        caller.context = self.context.clone().or(caller.context);
        // Taking an empty context for none would show everything.
        if caller.context.as_ref().is_some_and(|name| name.trim().is_empty()) {
            let hint =
                "name one, or leave out --context, MESHNODE_CONTEXT and `context` in config.toml";
            return Err(Failure::misuse("the context is empty", hint));
        }
        caller.directory = env::current_dir().ok();
        // What a plugin prints goes to a model.
        if env::var_os("MESHNODE_PLUGIN").is_some() {
            caller.authority = Authority::Agent;
        }
        Ok(caller)
    }
}

/// The passphrase of a home that has one.
fn passphrase() -> Option<Passphrase> {
    match env::var_os("MESHNODE_PASSPHRASE_FILE") {
        Some(file) => commands::keys::read_passphrase(file.as_ref()).ok(),
        None if io::stdin().is_terminal() => {
            rpassword::prompt_password("Passphrase: ").ok().map(Into::into)
        }
        None => None,
    }
}

#[derive(Subcommand)]
pub(super) enum Command {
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
    Connect(commands::connect::Args),
    /// Take this memory out of a client's settings
    #[command(after_help = "Example:\n  meshnode disconnect cursor --project .")]
    Disconnect(ops::Disconnect),
    /// Show the household, this device, the state root and how far the agent is set up
    #[command(after_help = "Example:\n  meshnode status --json")]
    Status,
    /// Save a memory
    #[command(after_help = "\
Examples:
  meshnode remember \"The boiler is a BX-20417\" --tag home --importance 0.8
  meshnode remember - < notes.txt")]
    Remember(commands::Worded<ops::Remember>),
    /// Find memories, best first
    #[command(after_help = "\
Examples:
  meshnode search boiler model
  meshnode search 北京 --limit 3 --explain
  meshnode search frost --kind episode --during \"last month\"
  meshnode search boiler --at \"2 days ago\"")]
    Search(commands::Worded<ops::Search>),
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
    Forget(commands::memories::ForgetArgs),
    /// Bring back a forgotten memory
    #[command(
        after_help = "Example:\n  meshnode list --forgotten\n  meshnode recover 3f9a1c07be42"
    )]
    Recover(commands::memories::RecoverArgs),
    /// Keep a memory from decaying and from being forgotten
    #[command(after_help = "Example:\n  meshnode protect 3f9a1c07be42")]
    Protect(commands::memories::ProtectArgs),
    /// Destroy a memory for good, on every device
    #[command(after_help = "Examples:\n  meshnode erase 3f9a1c07be42\n  meshnode erase --held")]
    Erase(commands::erase::Args),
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
    Conflicts(commands::conflicts::Args),
    /// Draw where a memory came from, and what rests on it
    #[command(after_help = "Example:\n  meshnode why 3f9a1c07be42")]
    Why(ops::Why),
    /// List the conclusions that have no source
    #[command(after_help = "Example:\n  meshnode orphans --kind belief")]
    Orphans(ops::Orphans),
    /// Give a memory a source, or evidence
    #[command(after_help = "Example:\n  meshnode link 3f9a --from 77c1")]
    Link(commands::lineage::LinkArgs),
    /// Print recent episodes and their lessons, to reflect on
    #[command(after_help = "Example:\n  meshnode promote")]
    Promote(ops::Promote),
    /// Say how much attention the memory needs, and what would help
    #[command(after_help = "\
With --stack, it measures only the five parts that a stack has.

Examples:
  meshnode anxiety --tokens 150000
  meshnode anxiety --stack main")]
    Anxiety(ops::Anxiety),
    /// Print every memory in full
    #[command(after_help = "Example:\n  meshnode dump --markdown > memory.md")]
    Dump(commands::dump::Args),
    #[command(flatten)]
    Kind(commands::kinds::Typed),
    /// Make or list the agent's stacks
    #[command(subcommand, after_help = "Example:\n  meshnode stack add orchard --project .")]
    Stack(commands::stack::Command),
    /// Make or list the household's agents
    #[command(subcommand, after_help = "Example:\n  meshnode agent add marlin --tier code")]
    Agent(commands::identity::agent::Command),
    /// The agent's OpenPGP key, and its identity vector
    #[command(
        subcommand,
        after_help = "Examples:\n  meshnode identity show\n  meshnode identity process spiral"
    )]
    Identity(commands::identity::Command),
    /// The agent's DIDs and its identity card
    #[command(subcommand, after_help = "Example:\n  meshnode did card > wren.card.json")]
    Did(commands::identity::did::Command),
    /// Pin agents of other households
    #[command(subcommand, after_help = "Example:\n  meshnode contact add marlin.card.json")]
    Contact(commands::identity::did::Contact),
    /// Install and switch the blueprints of who the agent is
    #[command(
        subcommand,
        after_help = "Example:\n  meshnode soul install keeper.yaml\n  meshnode soul switch keeper"
    )]
    Soul(commands::identity::soul::Command),
    /// Install the Markdown skills that the agent wakes with
    #[command(subcommand, after_help = "Example:\n  meshnode skill install pruning.md")]
    Skill(commands::identity::soul::Library),
    /// Record and sign the bond between the agent and you
    #[command(
        subcommand,
        after_help = "Example:\n  meshnode bond record --depth 4 --trust 0.8 --warmth 0.7"
    )]
    Bond(commands::identity::bond::Command),
    /// The board of tasks that the household's agents share
    #[command(
        subcommand,
        after_help = "`erase ID` gets rid of one.\n\nExample:\n  meshnode task add \"Mend the shutter\"\n  meshnode task claim 3f9a"
    )]
    Task(commands::identity::task::Command),
    /// Run commands on a schedule, on any of your devices
    #[command(
        subcommand,
        after_help = "Example:\n  meshnode job add backup --cron @daily --on server -- restic backup /srv\n  meshnode job list"
    )]
    Job(commands::jobs::Command),
    /// Store scripts for jobs to run
    #[command(subcommand, after_help = "Example:\n  meshnode script add prune.sh ./prune.sh")]
    Script(commands::jobs::script::Command),
    /// Store secrets for this device's jobs
    #[command(subcommand, after_help = "Example:\n  meshnode secret set RESTIC_PASSWORD")]
    Secret(commands::jobs::secret::Command),
    /// Check this device, and mend what can be mended
    #[command(after_help = "Example:\n  meshnode doctor")]
    Doctor,
    /// Have the agent answer, with what it remembers
    #[command(after_help = "\
Examples:
  meshnode ask what model is the boiler
  meshnode ask --local-only - < letter.txt
  meshnode ask --consensus \"Is it too late to prune pears?\"")]
    Ask(commands::answering::AskArgs),
    /// Talk with the agent; a conversation goes on at any device
    #[command(after_help = "Examples:\n  meshnode chat\n  meshnode chat garden --local-only")]
    Chat(commands::answering::chat::Chat),
    /// List or print the agent's conversations
    #[command(subcommand, after_help = "Example:\n  meshnode conversation show main")]
    Conversation(commands::answering::Conversation),
    /// Say whether some answers agree
    #[command(
        subcommand,
        after_help = "Example:\n  meshnode consensus compare --question \"How many?\" 4 four"
    )]
    Consensus(commands::answering::Consensus),
    /// Have a model suggest episodes, beliefs and values, and settle its suggestions
    #[command(
        subcommand,
        after_help = "Example:\n  meshnode process run\n  meshnode process accept 3f9a"
    )]
    Process(commands::answering::process::Command),
    /// Write to an agent or a contact, and see what the daemon has answered
    #[command(
        subcommand,
        after_help = "Examples:\n  meshnode message send heron \"Is Saturday good?\" --wait\n  meshnode message list"
    )]
    Message(commands::answering::message::Command),
    /// Talk with the agent through Telegram or another chat service
    #[command(subcommand, after_help = "Example:\n  meshnode channel add telegram")]
    Channel(commands::answering::channel::Command),
    /// Map a project's code, ask who calls what, and see what could be better
    #[command(
        subcommand,
        after_help = "Examples:\n  meshnode world scan .\n  meshnode world callers Console.print\n  meshnode world impact"
    )]
    World(commands::world::Command),
    /// Have a model draft a plan for work on this repository, for you to edit and run
    #[command(
        after_help = "Example:\n  meshnode spec \"Add a --quiet flag\" > plan.md\n  meshnode agent run --plan plan.md"
    )]
    Spec(commands::working::Spec),
    /// Lend models more tools
    #[command(
        subcommand,
        after_help = "Example:\n  meshnode plugin add time -- uvx mcp-server-time"
    )]
    Plugin(commands::answering::plugin::Command),
    /// Choose language models, or fetch the one that lets search go by meaning
    #[command(subcommand, after_help = "Examples:\n  meshnode model list\n  meshnode model pull")]
    Model(commands::model::Command),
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
    Import(ops::Import),
    /// Print every memory as JSON Lines that `import` reads back
    #[command(
        after_help = "Examples:\n  meshnode export > memories.jsonl\n  meshnode export --at 2026-05-08"
    )]
    Export(commands::transfer::ExportArgs),
    /// Make a one-time ticket for a new device
    #[command(
        after_help = "Examples:\n  meshnode invite\n  meshnode invite --folder ~/Sync/meshnode"
    )]
    Invite(commands::pairing::InviteArgs),
    /// Add this device to a household; all that it holds comes along
    #[command(
        after_help = "Examples:\n  meshnode join TICKET --device desktop\n  meshnode join TICKET --folder ~/Sync/meshnode"
    )]
    Join(commands::pairing::JoinArgs),
    /// Trade events with the other devices: pull, then push
    #[command(after_help = "\
Examples:
  meshnode sync
  meshnode sync status
  meshnode sync add-backend folder /media/stick/meshnode")]
    Sync(commands::sync::Args),
    /// Keep this device in sync in the background
    #[command(
        subcommand,
        after_help = "Examples:\n  meshnode daemon install\n  meshnode daemon status"
    )]
    Daemon(commands::daemon::Command),
    /// Open the dashboard in a browser, signed in
    #[command(after_help = "Example:\n  meshnode dashboard")]
    Dashboard(commands::dashboard::Args),
    /// Serve an MCP client on standard input and output
    #[command(after_help = "Example:\n  meshnode mcp --tools beliefs,reflection")]
    Mcp(commands::serving::McpArgs),
    /// What a connected client runs as a conversation starts, and before it is compacted
    #[command(hide = true)]
    Hook(commands::serving::HookArgs),
    /// Answer a program's calls, one line of JSON each, on standard input and output
    #[command(after_help = "\
Example:
  meshnode call <<< '{\"operation\": \"search\", \"input\": {\"query\": \"boiler\"}}'")]
    Call(commands::serving::CallArgs),
    /// Make, list or revoke tokens for the daemon's HTTP API
    #[command(
        subcommand,
        after_help = "Example:\n  meshnode token add kitchen --read-only --context home"
    )]
    Token(commands::token::Command),
    /// List, rename or remove the household's devices
    #[command(subcommand, after_help = "Example:\n  meshnode device list")]
    Device(commands::device::Command),
    /// List what removed devices wrote that does not count, or adopt it
    #[command(
        after_help = "Examples:\n  meshnode quarantine\n  meshnode quarantine adopt 3f9a1c07be42"
    )]
    Quarantine(commands::quarantine::Args),
    /// Make this device from the recovery phrase and a backup
    #[command(after_help = "Example:\n  meshnode restore ~/Sync/meshnode --phrase-file phrase.txt")]
    Restore(commands::vault::RestoreArgs),
    /// Show or change how this device's keys are protected
    #[command(after_help = "Examples:\n  meshnode keys\n  meshnode keys protect keyring")]
    Keys(commands::keys::Args),
    /// Show the recovery phrase, once, if you put that off at `init`
    #[command(after_help = "Example:\n  meshnode phrase")]
    Phrase,
    /// List events and certificates, the last to arrive first
    #[command(after_help = "Example:\n  meshnode log --limit 5")]
    Log(commands::log::Args),
    /// Say in plain words what bears on security, with alerts
    #[command(after_help = "\
With --agent, it gives only what concerns that agent.

Examples:
  meshnode audit --alerts
  meshnode audit --since \"2 days ago\" --device laptop")]
    Audit(ops::Audit),
    /// Check the whole home, one event, or an exported proof
    #[command(after_help = "\
Examples:
  meshnode verify
  meshnode verify 3f9a1c07be42
  meshnode verify 3f9a --export boiler.proof --redact
  meshnode verify --proof boiler.proof --household ID")]
    Verify(commands::verify::Args),
    /// Rebuild all state from the log, or look at the past
    #[command(
        after_help = "Examples:\n  meshnode replay\n  meshnode replay --until \"2026-05-08 14:00\""
    )]
    Replay(ops::Replay),
    /// Print a script that completes commands in your shell
    #[command(
        after_help = "Example:\n  meshnode completions bash > ~/.local/share/bash-completion/completions/meshnode"
    )]
    Completions(commands::manuals::Completions),
    /// Write the man pages
    #[command(after_help = "Example:\n  meshnode man ~/.local/share/man/man1")]
    Man(commands::manuals::Man),
    /// Watch two devices pair, sync and verify, in a scratch directory
    #[command(after_help = "Examples:\n  meshnode demo\n  meshnode demo notes.jsonl")]
    Demo(commands::demo::Args),
}
