//! Adding and removing this device's plugins.

use std::env;

use meshnode_consciousness::tools::Plugin;
use meshnode_inference::Tool;
use meshnode_jobs::secrets;
use serde::Serialize;
use serde_json::Value as Json;

use crate::{Authority, Error, Node, Operation, Result, names::named, ops::secrets_of};

/// Providers take 128 tools at most.
const MAX_TOOLS: usize = 100;

/// One plugin.
#[derive(Debug, Serialize)]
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
        .map_err(|why| Error::Cannot(format!("the schema is not JSON: {why}")))?;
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
        _ => Err(Error::Cannot(
            r#"the schema needs a "description", and "parameters" whose "type" is "object""#.into(),
        )),
    }
}

impl Operation for AddPlugin {
    const AUTHORITY: Authority = Authority::Owner;
    type Output = PluginEntry;

    fn run(self, node: &mut Node) -> Result<PluginEntry> {
        let name = crate::names::for_program("a plugin", &self.name)?;
        let (directory, is_script) =
            (node.directory.clone().map_or_else(env::current_dir, Ok)?, self.schema.is_some());
        let mut plugin = Plugin {
            name,
            command: self.command,
            directory,
            secrets: self.secrets,
            is_script,
            tools: Vec::new(),
        };
        let (secrets, all) =
            (secrets_of(node, &plugin.secrets)?, node.read(|view| Ok(Plugin::all(view)?))?);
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
            None => plugin.ask_for_tools(&node.home, &secrets),
        };
        let tools = tools.and_then(|tools| {
            if others + tools.len() > MAX_TOOLS {
                Err(format!("plugins may have {MAX_TOOLS} tools in all"))
            } else {
                Ok(tools)
            }
        });
        let home = node.home.clone();
        match tools {
            Ok(tools) => plugin.tools = tools,
            Err(why) => {
                let why = node.write(|writer| {
                    all.iter()
                        .all(|it| it.name != plugin.name)
                        .then(|| plugin.remove(writer, &home))
                        .transpose()?;
                    Ok(secrets::masked(writer, why)?)
                })?;
                return Err(Error::Plugin(plugin.name, why));
            }
        }
        node.write(|writer| Ok(plugin.save(writer)?)).map(|()| plugin.into())
    }
}

/// Lists this device's plugins.
pub struct Plugins;

impl Operation for Plugins {
    const AUTHORITY: Authority = Authority::Owner;
    type Output = Vec<PluginEntry>;

    fn run(self, node: &mut Node) -> Result<Vec<PluginEntry>> {
        node.read(|view| Ok(Plugin::all(view)?.into_iter().map(Into::into).collect()))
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
    type Output = PluginEntry;

    fn run(self, node: &mut Node) -> Result<PluginEntry> {
        let home = node.home.clone();
        node.write(|writer| {
            let plugin = named("plugin", &self.name, Plugin::all(writer)?, |plugin| &plugin.name)?;
            plugin.remove(writer, &home)?;
            Ok(plugin.into())
        })
    }
}
