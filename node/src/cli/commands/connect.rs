//! `meshnode connect` and `meshnode disconnect`.

use std::io;

use meshnode_clients::Client;
use meshnode_identity::Access;
use meshnode_operations::ops::{Connect, Connected, ConnectionEntry, Connections, Disconnect};
use meshnode_session::Session;
use serde_json::json;

use super::Done;
use crate::cli::{Ui, bounds::Honours, text};

#[derive(clap::Args)]
#[command(mut_arg("client", |client| client.required(false).required_unless_present("list")))]
struct ListFlag {
    /// List the clients and tokens of every device
    #[arg(long, conflicts_with_all = ["client", "project", "tools"])]
    list: bool,
}

/// A client to connect, or with `--list`, none. clap cannot derive this, since [`Connect`] needs one.
pub struct Args(Option<Connect>);

/// How `connect --list` treats `--stack` and `--context`.
pub const HONOURS: Honours = Honours { reveals_nothing: &["connect --list"], ..Honours::NONE };

impl clap::FromArgMatches for Args {
    fn from_arg_matches(matches: &clap::ArgMatches) -> Result<Self, clap::Error> {
        if ListFlag::from_arg_matches(matches)?.list {
            return Ok(Self(None));
        }
        Ok(Self(Some(Connect::from_arg_matches(matches)?)))
    }

    fn update_from_arg_matches(&mut self, matches: &clap::ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl clap::Args for Args {
    fn augment_args(command: clap::Command) -> clap::Command {
        ListFlag::augment_args(Connect::augment_args(command))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

/// What narrows or widens `access`, each part after a comma.
fn limits(access: &Access) -> String {
    let mut limits = String::new();
    let named = [("in", &access.project), ("stack", &access.stack), ("context", &access.context)];
    for (label, name) in named {
        if let Some(name) = name {
            limits += &format!(", {label} {name}");
        }
    }
    if access.all_stacks {
        limits += ", all stacks";
    }
    limits
}

/// Prints what was changed and then the `conclusion`, or in a dry run, what would be changed.
fn report(ui: &mut Ui, connected: &Connected, is_dry_run: bool, conclusion: &str) -> Done {
    let mut document = json!(connected);
    document["dry_run"] = is_dry_run.into();
    ui.result(&document, |ui, _| {
        for file in &connected.files {
            let verb = match (is_dry_run, file.existed) {
                (true, true) => "Would change",
                (true, false) => "Would create",
                (false, true) => "Changed",
                (false, false) => "Created",
            };
            ui.say(format!("{verb} {}", file.path.display()))?;
        }
        if let Some(access) = &connected.access {
            let limits = limits(access);
            if !limits.is_empty() {
                ui.say(format!("It acts as {}{limits}.", access.agent))?;
            }
        }
        if is_dry_run && !connected.files.is_empty() {
            print_commands(ui, connected)
        } else {
            ui.say(conclusion)
        }
    })
}

fn print_commands(ui: &mut Ui, connected: &Connected) -> io::Result<()> {
    let mut fields = vec![("Server", connected.command.join(" "))];
    fields.extend(connected.hooks.iter().map(|hook| ("Hook", hook.clone())));
    ui.fields(&fields)
}

pub(super) fn connect(Args(input): Args, session: &mut Session, ui: &mut Ui) -> Done {
    let Some(input) = input else { return list(session, ui) };
    let is_dry_run = input.place.dry_run;
    let is_codex = input.place.client == Client::Codex;
    let connected = session.call(input)?;
    let client = connected.client;
    let conclusion = if connected.files.is_empty() {
        format!("{client} is connected already.")
    } else if connected.hooks.is_empty() {
        format!("Connected {client}. Restart it, and it has the memory as tools.")
    } else {
        format!("Connected {client}. Restart it, and each conversation starts with your memories.")
    };
    report(ui, &connected, is_dry_run, &conclusion)?;
    if !is_dry_run && !connected.files.is_empty() {
        if is_codex && !connected.hooks.is_empty() {
            ui.note("Codex runs the hooks only once you have trusted them: type /hooks in it.");
        }
        if connected.project.is_some() {
            ui.note("These files name paths of this machine, so keep them out of the project's repository.");
        }
    }
    Ok(())
}

pub(super) fn disconnect(input: Disconnect, session: &mut Session, ui: &mut Ui) -> Done {
    let is_dry_run = input.place.dry_run;
    let disconnected = session.call(input)?;
    let client = disconnected.client;
    let conclusion = if !disconnected.files.is_empty() {
        format!("Disconnected {client}. Restart it to stop its server.")
    } else if disconnected.project.is_some() {
        format!("{client} is not connected in that project.")
    } else {
        format!("{client} is not connected for you. For one project, give --project.")
    };
    report(ui, &disconnected, is_dry_run, &conclusion)
}

fn list(session: &mut Session, ui: &mut Ui) -> Done {
    let row = |ConnectionEntry { device, access, since, in_settings }: &ConnectionEntry| {
        let gone = if *in_settings == Some(false) { "; no longer in its settings" } else { "" };
        let gives = format!("{}{}{gone}", access.authority, limits(access));
        [device.clone(), access.client.clone(), access.agent.clone(), text::local(*since), gives]
    };
    ui.result(&session.call(Connections)?, |ui, entries| {
        let if_none = "Nothing is connected. Try `meshnode connect claude-code`.";
        ui.list(if_none, ["DEVICE", "CLIENT", "AGENT", "SINCE", "ACCESS"], entries.iter().map(row))
    })
}
