//! The flags that every command takes, and the caller that they describe.

use std::{
    env,
    io::{self, IsTerminal},
    path::PathBuf,
};

use clap::Parser;
use meshnode_operations::open_session;
use meshnode_session::{Authority, Caller, Config, Session};
use meshnode_store::{Home, Passphrase};

use super::{
    Failure, Ui,
    commands::{self, groups::Command},
};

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
