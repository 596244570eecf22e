use std::{io, path::PathBuf};

use meshnode_consciousness::models::AddModelError;
use meshnode_operations::ops::{
    AddModel, Embedded, IndexMemories, ModelEntry, ModelTested, Models, PullModel, RemoveModel,
    RouteMessage, TestModel,
};
use meshnode_session::Session;

use super::{Done, Worded};
use crate::cli::{Failure, Ui, files::read_text, text};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a language model to this device; those of an Ollama here are found without this
    #[command(after_help = "\
A cloud's key is asked for, or read with --key-file. It stays on this device.

Examples:
  meshnode model add anthropic            # lists its models
  meshnode model add anthropic MODEL --tier reason
  meshnode model add ollama MODEL --url server:11434 --local --tier code")]
    Add {
        #[command(flatten)]
        input: AddModel,
        /// A file that holds its key; `-` reads standard input
        #[arg(long, value_name = "FILE")]
        key_file: Option<PathBuf>,
    },
    /// List the language models, and the tokens that each has used today
    List,
    /// Take one off this device's list
    Remove(RemoveModel),
    /// Have each answer a greeting
    Test(TestModel),
    /// Say which models a message would go to, and why
    #[command(after_help = "Example:\n  meshnode model route \"Why does this test fail?\"")]
    Route(Worded<RouteMessage>),
    /// Fetch all-MiniLM-L6-v2 (91 MB), so that search goes by meaning too
    #[command(
        after_help = "Examples:\n  meshnode model pull\n  meshnode model pull --from /media/stick/model"
    )]
    Pull(PullModel),
    /// Wait until every memory is embedded; this also happens in the background
    Index(IndexMemories),
}

fn embedded(ui: &mut Ui, state: &Embedded) -> io::Result<()> {
    let fetched = if state.fetched { "Fetched and checked the model. " } else { "" };
    let rest = if state.waiting > 0 {
        format!("; {} more will follow in the background", text::number(state.waiting as u64))
    } else {
        String::new()
    };
    ui.say(format!(
        "{fetched}Embedded {}{rest}. Search goes by meaning too.",
        text::count(state.embedded as u64, "memory")
    ))
}

fn add(mut input: AddModel, key_file: Option<PathBuf>, session: &mut Session, ui: &mut Ui) -> Done {
    input.key = key_file.map(|file| read_text(&file, 16 << 10)).transpose()?;
    let added = match session.call(input.clone()) {
        Err(ref error)
            if let Some(AddModelError::NeedsKey(provider)) = error.find()
                && ui.is_attended() =>
        {
            let key =
                rpassword::prompt_password(format!("Your {provider} key, which is not shown: "))?;
            session.call(AddModel { key: Some(key), ..input })
        }
        added => added,
    };
    ui.result(&added?, |ui, it| {
        ui.say(format!("Added {}, at {}.", it.name, it.url))?;
        ui.line(match it.local {
            true => "It is local, so it may have what is local-only.",
            false => "It is not local. It gets the messages that are routed to it, with memories that are not local-only.",
        })
    })
}

fn list(session: &mut Session, ui: &mut Ui) -> Done {
    let row = |it: &ModelEntry| {
        let tiers = Vec::from_iter(it.tiers.iter().map(ToString::to_string)).join(",");
        let source = format!("{}{}", it.url, if it.found { " (found)" } else { "" });
        let tokens = text::number(it.tokens_today.input + it.tokens_today.output);
        [
            it.name.clone(),
            text::or_dash(tiers),
            if it.local { "yes" } else { "no" }.to_owned(),
            tokens,
            source,
        ]
    };
    let if_none =
        "There is no model. Start Ollama and pull one, or see `meshnode model add --help`.";
    ui.result(&session.call(Models)?, |ui, all| {
        ui.list(if_none, ["NAME", "TIERS", "LOCAL", "TOKENS TODAY", "SERVER"], all.iter().map(row))
    })
}

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Add { input, key_file } => add(input, key_file, session, ui),
        Command::List => list(session, ui),
        Command::Remove(input) => {
            ui.result(&session.call(input)?, |ui, it| ui.say(format!("Removed {}.", it.name)))
        }
        Command::Test(input) => {
            let row = |it: &ModelTested| {
                [
                    it.name.clone(),
                    if it.ok { "ok" } else { "failed" }.to_owned(),
                    format!("{:.1} s", it.seconds),
                    it.detail.clone(),
                ]
            };
            let all = session.call(input)?;
            let gap = if ui.width.is_some() { "  " } else { "\t" };
            let line = |it: &ModelTested| row(it).map(|cell| text::inert(&cell)).join(gap);
            ui.result(&all, |ui, all| all.iter().try_for_each(|it| ui.line(line(it))))?;
            if all.iter().all(|it| it.ok) { Ok(()) } else { Err(Failure::Reported) }
        }
        Command::Route(args) => {
            ui.result(&session.call(args.joined(|input| &mut input.text)?)?, |ui, route| {
                let mut fields = vec![
                    ("Tier", format!("{}, since {}", route.tier, route.reason)),
                    ("Tags", route.tags.join(", ")),
                    ("Tokens", format!("about {}", route.tokens)),
                ];
                let steps = route.models.iter().map(|it| {
                    format!("{} ({}{})", it.name, it.step, if it.local { ", local" } else { "" })
                });
                fields.extend(
                    steps
                        .enumerate()
                        .map(|(place, step)| (if place == 0 { "First" } else { "Then" }, step)),
                );
                fields.extend(
                    route.models.is_empty().then(|| ("Models", "none that may have it".to_owned())),
                );
                ui.fields(&fields)
            })
        }
        Command::Pull(input) => ui.result(&session.call(input)?, embedded),
        Command::Index(input) => ui.result(&session.call(input)?, embedded),
    }
}
