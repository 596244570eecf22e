//! Adding and removing this device's plugins.

use std::env;

use meshnode_consciousness::tools::Plugin;
use meshnode_error::{Noun, Result};
use meshnode_inference::Tool;
use meshnode_jobs::secrets;
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value as Json;

use crate::{Legacy, ops::secrets_of};

/// Providers take 128 tools at most.
const MAX_TOOLS: usize = 100;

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

fn script_tool(schema: &str) -> Result<Tool> {
    let json: Json = serde_json::from_str(schema)
        .map_err(|why| Legacy::Cannot(format!("the schema is not JSON: {why}")))?;
    let function = json.get("function").unwrap_or(&json);
    match (function["description"].as_str(), function["parameters"].as_object()) {
        (Some(description), Some(parameters))
            if parameters.get("type").is_some_and(|it| it == "object") =>
        {
            Ok(Tool {
                name: "run".to_owned(),
                description: description.to_owned(),
                parameters: parameters.clone(),
            })
        }
        _ => Err(Legacy::Cannot(
            r#"the schema needs a "description", and "parameters" whose "type" is "object""#.into(),
        )
        .into()),
    }
}

impl Operation for AddPlugin {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = PluginEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<PluginEntry> {
        let name = meshnode_session::names::for_program("a plugin", &self.name)?;
        let (directory, is_script) = (
            session.caller().directory.clone().map_or_else(env::current_dir, Ok)?,
            self.schema.is_some(),
        );
        let mut plugin = Plugin {
            name,
            command: self.command,
            directory,
            secrets: self.secrets,
            is_script,
            tools: Vec::new(),
        };
        let (secrets, all) =
            (secrets_of(session, &plugin.secrets)?, session.read(|view| Ok(Plugin::all(view)?))?);
        let others =
            all.iter().filter(|it| it.name != plugin.name).map(|it| it.tools.len()).sum::<usize>();
        let tools = match self.schema {
            Some(schema) => {
                let (tool, path) =
                    (script_tool(&schema)?, env::var("PATH").unwrap_or("/bin:/usr/bin".into()));
                let program = plugin.command.first().map_or("", String::as_str);
                let found = meshnode_jobs::find_program(program, &path, &plugin.directory);
                found.map(|_| vec![tool]).ok_or_else(|| format!("there is no program {program:?}"))
            }
            None => plugin.ask_for_tools(&session.home, &secrets),
        };
        let tools = tools.and_then(|tools| {
            if others + tools.len() > MAX_TOOLS {
                Err(format!("plugins may have {MAX_TOOLS} tools in all"))
            } else {
                Ok(tools)
            }
        });
        let home = session.home.clone();
        match tools {
            Ok(tools) => plugin.tools = tools,
            Err(why) => {
                let why = session.write(|writer| {
                    all.iter()
                        .all(|it| it.name != plugin.name)
                        .then(|| plugin.remove(writer, &home))
                        .transpose()?;
                    Ok(secrets::masked(writer, why)?)
                })?;
                return Err(Legacy::Plugin(plugin.name, why).into());
            }
        }
        session.write(|writer| Ok(plugin.save(writer)?)).map(|()| plugin.into())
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
#[derive(Debug, clap::Args)]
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
            let plugin = Noun::new("plugin").added_by("plugin add").find(
                &self.name,
                Plugin::all(writer)?,
                |plugin| &plugin.name,
            )?;
            plugin.remove(writer, &home)?;
            Ok(plugin.into())
        })
    }
}
