//! The commands under "Devices and the log" in the help.

use clap::Subcommand;
use meshnode_operations::{
    open_session,
    ops::{self, Audit},
};
use meshnode_session::{Caller, Config};

use crate::cli::{
    Invocation,
    bounds::Honours,
    commands::{
        Done, daemon, device, identity, init, keys, log, quarantine, status, sync, vault, verify,
    },
};

#[derive(Subcommand)]
pub enum Command {
    /// Trade events with the other devices: pull, then push
    #[command(after_help = "\
Examples:
  meshnode sync
  meshnode sync status
  meshnode sync add-backend folder /media/stick/meshnode")]
    Sync(sync::Args),
    /// Keep this device in sync in the background
    #[command(
        subcommand,
        after_help = "Examples:\n  meshnode daemon install\n  meshnode daemon status"
    )]
    Daemon(daemon::Command),
    /// List, rename or remove the household's devices
    #[command(subcommand, after_help = "Example:\n  meshnode device list")]
    Device(device::Command),
    /// List what removed devices wrote that does not count, or adopt it
    #[command(
        after_help = "Examples:\n  meshnode quarantine\n  meshnode quarantine adopt 3f9a1c07be42"
    )]
    Quarantine(quarantine::Args),
    /// Make this device from the recovery phrase and a backup
    #[command(after_help = "Example:\n  meshnode restore ~/Sync/meshnode --phrase-file phrase.txt")]
    Restore(vault::RestoreArgs),
    /// Show or change how this device's keys are protected
    #[command(after_help = "Examples:\n  meshnode keys\n  meshnode keys protect keyring")]
    Keys(keys::Args),
    /// Show the recovery phrase, once, if you put that off at `init`
    #[command(after_help = "Example:\n  meshnode phrase")]
    Phrase,
    /// List events and certificates, the last to arrive first
    #[command(after_help = "Example:\n  meshnode log --limit 5")]
    Log(log::Args),
    /// Say in plain words what bears on security, with alerts
    #[command(after_help = "\
With --agent, it gives only what concerns that agent.

Examples:
  meshnode audit --alerts
  meshnode audit --since \"2 days ago\" --device laptop")]
    Audit(Audit),
    /// Check the whole home, one event, or an exported proof
    #[command(after_help = "\
Examples:
  meshnode verify
  meshnode verify 3f9a1c07be42
  meshnode verify 3f9a --export boiler.proof --redact
  meshnode verify --proof boiler.proof --household ID")]
    Verify(verify::Args),
    /// Rebuild all state from the log, or look at the past
    #[command(
        after_help = "Examples:\n  meshnode replay\n  meshnode replay --until \"2026-05-08 14:00\""
    )]
    Replay(ops::Replay),
}

pub fn run(command: Command, invocation: Invocation) -> Done {
    let global = invocation.global;
    match command {
        Command::Sync(args) => invocation.with_session(|session, ui| sync::run(args, session, ui)),
        Command::Daemon(command) => run_daemon(command, invocation),
        Command::Device(command) => {
            invocation.with_session(|session, ui| device::run(command, session, ui))
        }
        Command::Quarantine(args) => {
            invocation.with_session(|session, ui| quarantine::run(args, session, ui))
        }
        Command::Restore(args) => {
            invocation.with_session(|session, ui| vault::restore(args, session, ui))
        }
        Command::Keys(args) => invocation.with_session(|session, ui| keys::run(args, session, ui)),
        Command::Phrase => invocation.with_session(init::phrase),
        Command::Log(args) => invocation.with_session(|session, ui| log::run(args, session, ui)),
        Command::Audit(input) => invocation.with_session(|session, ui| {
            identity::audit::run(Audit { agent: global.named_agent(), ..input }, session, ui)
        }),
        Command::Verify(args) => verify::run(args, invocation.global, invocation.ui),
        Command::Replay(input) => {
            invocation.with_session(|session, ui| status::replay(input, session, ui))
        }
    }
}

/// The daemon sees to migrations and embedding itself, and can be stopped even if `config.toml` is broken.
fn run_daemon(command: daemon::Command, invocation: Invocation) -> Done {
    let mut session = if command.needs_settings() {
        invocation.global.session(invocation.ui)?
    } else {
        let config = Config::default();
        let caller = Caller::owner("cli", &config);
        open_session(invocation.global.home()?, config, caller)
    };
    daemon::run(command, &mut session, invocation.ui)
}

/// Which of this group's commands honour `--stack` and `--context`. Subcommands are listed in the
/// files that define them.
pub const HONOURS: &[Honours] = &[
    Honours { reveals_nothing: &["restore", "verify", "keys", "sync"], ..Honours::NONE },
    daemon::HONOURS,
    device::HONOURS,
    keys::HONOURS,
    quarantine::HONOURS,
    sync::HONOURS,
    vault::HONOURS,
];
