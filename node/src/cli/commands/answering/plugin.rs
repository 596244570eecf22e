//! `plugin`: tools of the owner's that a model may be lent.

use std::path::PathBuf;

use meshnode_operations::ops::{AddPlugin, PluginEntry, Plugins, RemovePlugin};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, bounds::Honours, files::read_text, text};

const MAX_SCHEMA_BYTES: usize = 64 << 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add an MCP server, or a script that is one tool, to this device
    #[command(after_help = "\
Examples:
  meshnode plugin add time -- uvx mcp-server-time
  meshnode plugin add weather --schema weather.json --secret WEATHER_KEY -- python3 weather.py")]
    Add {
        #[command(flatten)]
        input: AddPlugin,
        /// It is a script, whose `description` and `parameters` are in this JSON file
        #[arg(long, value_name = "FILE")]
        schema: Option<PathBuf>,
    },
    /// List them, with their tools
    List,
    /// Remove one and its folder; the memories that it wrote stay
    Remove(RemovePlugin),
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours { reveals_nothing: &["plugin*"], ..Honours::NONE };

pub(in crate::cli) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Add { input, schema } => {
            let schema = schema.map(|file| read_text(&file, MAX_SCHEMA_BYTES)).transpose()?;
            let added = session.call(AddPlugin { schema, ..input })?;
            ui.result(&added, |ui, plugin| {
                ui.say(format!(
                    "Added {}, with {}: {}",
                    plugin.name,
                    text::count(plugin.tools.len() as u64, "tool"),
                    plugin.tools.join(", ")
                ))
            })
        }
        Command::List => ui.result(&session.call(Plugins)?, |ui, all| {
            let row = |plugin: &PluginEntry| {
                [plugin.name.clone(), plugin.tools.len().to_string(), plugin.command.join(" ")]
            };
            ui.list(
                "This device has no plugins. `meshnode plugin add --help` shows how to add one.",
                ["NAME", "TOOLS", "COMMAND"],
                all.iter().map(row),
            )
        }),
        Command::Remove(input) => ui.result(&session.call(input)?, |ui, plugin| {
            ui.say(format!("Removed {}.", plugin.name))
        }),
    }
}
