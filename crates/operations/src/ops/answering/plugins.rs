//! Adding and removing this device's plugins.

use std::env;

use meshnode_consciousness::tools::Plugin;
use meshnode_error::{Noun, Result};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One plugin.
#[derive(Debug, Serialize, JsonSchema)]
pub struct PluginEntry {
    /// Its name.
    pub name: String,
    /// Its program and arguments.
    pub command: Vec<String>,
    /// What a model calls its tools.
    pub tools: Vec<String>,
}

impl From<Plugin> for PluginEntry {
    fn from(plugin: Plugin) -> Self {
        Self {
            tools: plugin.tools.iter().map(|tool| plugin.name_of(tool)).collect(),
            name: plugin.name,
            command: plugin.command,
        }
    }
}

/// Adds an MCP server or a script to this device, in place of any of its name.
#[derive(Debug, clap::Args)]
pub struct AddPlugin {
    /// Up to 24 letters, digits and hyphens
    pub name: String,
    /// Its program and arguments, which run in this folder
    #[arg(last = true, required = true)]
    pub command: Vec<String>,
    /// A secret that it gets as a variable; may be repeated
    #[arg(long = "secret", value_name = "NAME")]
    pub secrets: Vec<String>,
    /// For a script, its `description` and `parameters` as JSON.
    #[arg(skip)]
    pub schema: Option<String>,
}

impl Operation for AddPlugin {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = PluginEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<PluginEntry> {
        let name = meshnode_session::names::for_program("a plugin", &self.name)?;
        let directory = session.caller().directory.clone().map_or_else(env::current_dir, Ok)?;
        let mut plugin = Plugin {
            name,
            command: self.command,
            directory,
            secrets: self.secrets,
            is_script: self.schema.is_some(),
            tools: Vec::new(),
        };
        plugin.install(session, self.schema.as_deref())?;
        Ok(plugin.into())
    }
}

/// Lists this device's plugins.
pub struct Plugins;

impl Operation for Plugins {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Vec<PluginEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<PluginEntry>> {
        session.read(|view| Ok(Plugin::all(view)?.into_iter().map(Into::into).collect()))
    }
}

/// Removes a plugin and its folder. The memories that it wrote stay.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct RemovePlugin {
    /// Its name
    pub name: String,
}

impl Operation for RemovePlugin {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = PluginEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<PluginEntry> {
        let home = session.home.clone();
        session.write(|writer| {
            let noun = Noun::new("plugin").added_by("plugin add");
            let plugin = noun.find(&self.name, Plugin::all(writer)?, |plugin| &plugin.name)?;
            plugin.remove(writer, &home)?;
            Ok(plugin.into())
        })
    }
}
