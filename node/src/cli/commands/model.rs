//! `model`: the language models that answer, and the embedding model that search uses.

use std::{io, path::PathBuf};

use meshnode_consciousness::models::AddModelError;
use meshnode_operations::ops::{
    AddModel, Embedded, IndexMemories, ModelEntry, ModelRoute, ModelTested, Models, PullModel,
    RemoveModel, RouteMessage, TestModel,
};
use meshnode_session::Session;

use super::{Done, Worded};
use crate::cli::{Failure, Ui, bounds::Honours, files::read_text, text};

const MAX_KEY_BYTES: usize = 16 << 10;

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

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours { reveals_nothing: &["model*"], ..Honours::NONE };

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
    input.key = key_file.map(|file| read_text(&file, MAX_KEY_BYTES)).transpose()?;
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
    ui.result(&added?, |ui, model| {
        ui.say(format!("Added {}, at {}.", model.name, model.url))?;
        ui.line(if model.local { "It is local, so it may have what is local-only."
 } else { "It is not local. It gets the messages that are routed to it, with memories that are not local-only."
        })
    })
}

fn model_row(model: &ModelEntry) -> [String; 5] {
    let tiers: Vec<_> = model.tiers.iter().map(ToString::to_string).collect();
    let local = if model.local { "yes" } else { "no" };
    let tokens = text::number(model.tokens_today.input + model.tokens_today.output);
    let server = format!("{}{}", model.url, if model.found { " (found)" } else { "" });
    [model.name.clone(), text::or_dash(tiers.join(",")), local.to_owned(), tokens, server]
}

fn list(session: &mut Session, ui: &mut Ui) -> Done {
    let if_none =
        "There is no model. Start Ollama and pull one, or see `meshnode model add --help`.";
    ui.result(&session.call(Models)?, |ui, models| {
        ui.list(
            if_none,
            ["NAME", "TIERS", "LOCAL", "TOKENS TODAY", "SERVER"],
            models.iter().map(model_row),
        )
    })
}

fn test(input: TestModel, session: &mut Session, ui: &mut Ui) -> Done {
    let results = session.call(input)?;
    let gap = if ui.width.is_some() { "  " } else { "\t" };
    ui.result(&results, |ui, results| {
        for ModelTested { name, ok, detail, seconds } in results {
            let verdict = if *ok { "ok" } else { "failed" };
            let time = format!("{seconds:.1} s");
            let cells: [&str; 4] = [name, verdict, &time, detail];
            ui.line(cells.map(text::inert).join(gap))?;
        }
        Ok(())
    })?;
    if results.iter().all(|result| result.ok) { Ok(()) } else { Err(Failure::Reported) }
}

fn show_route(ui: &mut Ui, route: &ModelRoute) -> io::Result<()> {
    let mut fields = vec![
        ("Tier", format!("{}, since {}", route.tier, route.reason)),
        ("Tags", route.tags.join(", ")),
        ("Tokens", format!("about {}", route.tokens)),
    ];
    for (index, model) in route.models.iter().enumerate() {
        let label = if index == 0 { "First" } else { "Then" };
        let local = if model.local { ", local" } else { "" };
        fields.push((label, format!("{} ({}{local})", model.name, model.step)));
    }
    if route.models.is_empty() {
        fields.push(("Models", "none that may have it".to_owned()));
    }
    ui.fields(&fields)
}

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Add { input, key_file } => add(input, key_file, session, ui),
        Command::List => list(session, ui),
        Command::Remove(input) => {
            ui.result(&session.call(input)?, |ui, model| ui.say(format!("Removed {}.", model.name)))
        }
        Command::Test(input) => test(input, session, ui),
        Command::Route(args) => {
            let input = args.joined(|input| &mut input.text)?;
            ui.result(&session.call(input)?, show_route)
        }
        Command::Pull(input) => ui.result(&session.call(input)?, embedded),
        Command::Index(input) => ui.result(&session.call(input)?, embedded),
    }
}
