use meshnode_clients::Client;
use meshnode_identity::Access;
use meshnode_operations::ops::{Connect, Connected, ConnectionEntry, Connections, Disconnect};
use meshnode_session::Session;
use serde_json::json;

use super::Done;
use crate::cli::{Ui, text};

#[derive(clap::Args)]
#[command(mut_arg("client", |client| client.required(false).required_unless_present("list")))]
struct Typed {
    /// List the clients and tokens of every device
    #[arg(long, conflicts_with_all = ["client", "project", "tools"])]
    list: bool,
}

/// A client to connect, or with `--list`, none.
pub struct Args(Option<Connect>);

impl clap::FromArgMatches for Args {
    fn from_arg_matches(matches: &clap::ArgMatches) -> Result<Self, clap::Error> {
        let is_list = Typed::from_arg_matches(matches)?.list;
        (!is_list).then(|| Connect::from_arg_matches(matches)).transpose().map(Self)
    }

    fn update_from_arg_matches(&mut self, matches: &clap::ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|args| *self = args)
    }
}

impl clap::Args for Args {
    fn augment_args(command: clap::Command) -> clap::Command {
        Typed::augment_args(Connect::augment_args(command))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

/// What narrows or widens `access`, each part after a comma.
fn limits(access: &Access) -> String {
    let named = [("in", &access.project), ("stack", &access.stack), ("context", &access.context)];
    let named =
        named.into_iter().filter_map(|(what, name)| Some(format!(", {what} {}", name.as_ref()?)));
    named.chain(access.all_stacks.then(|| ", all stacks".to_owned())).collect()
}

fn report(ui: &mut Ui, connected: &Connected, is_dry: bool, [done, already]: [&str; 2]) -> Done {
    let mut document = json!(connected);
    document["dry_run"] = is_dry.into();
    ui.result(&document, |ui, _| {
        for file in &connected.files {
            let verb = match (is_dry, file.existed) {
                (true, true) => "Would change",
                (true, false) => "Would create",
                (false, true) => "Changed",
                (false, false) => "Created",
            };
            ui.say(format!("{verb} {}", file.path.display()))?;
        }
        if let Some(access) = connected.access.as_ref().filter(|access| !limits(access).is_empty())
        {
            ui.say(format!("It acts as {}{}.", access.agent, limits(access)))?;
        }
        if is_dry && !connected.files.is_empty() {
            let hooks = connected.hooks.iter().map(|hook| ("Hook", hook.clone()));
            return ui.fields(&Vec::from_iter(
                [("Server", connected.command.join(" "))].into_iter().chain(hooks),
            ));
        }
        ui.say(
            if connected.files.is_empty() { already } else { done }
                .replace("CLIENT", connected.client),
        )
    })
}

pub(super) fn connect(Args(input): Args, session: &mut Session, ui: &mut Ui) -> Done {
    let Some(input) = input else { return list(session, ui) };
    let (is_dry, client) = (input.place.dry_run, input.place.client);
    let connected = session.call(input)?;
    let done = match connected.hooks.is_empty() {
        true => "Connected CLIENT. Restart it, and it has the memory as tools.",
        false => "Connected CLIENT. Restart it, and each conversation starts with your memories.",
    };
    report(ui, &connected, is_dry, [done, "CLIENT is connected already."])?;
    if !is_dry && !connected.files.is_empty() {
        if client == Client::Codex && !connected.hooks.is_empty() {
            ui.note("Codex runs the hooks only once you have trusted them: type /hooks in it.");
        }
        if connected.project.is_some() {
            ui.note("These files name paths of this machine, so keep them out of the project's repository.");
        }
    }
    Ok(())
}

pub(super) fn disconnect(input: Disconnect, session: &mut Session, ui: &mut Ui) -> Done {
    let is_dry = input.place.dry_run;
    let already = match input.place.project {
        Some(_) => "CLIENT is not connected in that project.",
        None => "CLIENT is not connected for you. For one project, give --project.",
    };
    report(
        ui,
        &session.call(input)?,
        is_dry,
        ["Disconnected CLIENT. Restart it to stop its server.", already],
    )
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
