//! Finding out what tools a plugin has, and adding it to this device.

use std::env;

use meshnode_error::{Class, Explain, Result};
use meshnode_inference::Tool;
use meshnode_jobs::secrets;
use meshnode_session::Session;
use serde_json::Value as Json;

use super::Plugin;
use crate::masking::secrets_of;

/// Providers take 128 tools at most.
const MAX_TOOLS: usize = 100;

fn script_tool(schema: &str) -> Result<Tool> {
    let json: Json = serde_json::from_str(schema).map_err(PluginError::SchemaIsNotJson)?;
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
        _ => Err(PluginError::IncompleteSchema.into()),
    }
}

impl Plugin {
    /// Fills in the plugin's tools, and saves it in place of any of its name.
    ///
    /// A script's one tool is described by `schema`. An MCP server has none, and is asked.
    pub fn install(&mut self, session: &mut Session, schema: Option<&str>) -> Result<()> {
        let (secrets, all) =
            (secrets_of(session, &self.secrets)?, session.read(|view| Ok(Plugin::all(view)?))?);
        let others =
            all.iter().filter(|it| it.name != self.name).map(|it| it.tools.len()).sum::<usize>();
        let tools = match schema {
            Some(schema) => {
                let (tool, path) =
                    (script_tool(schema)?, env::var("PATH").unwrap_or("/bin:/usr/bin".into()));
                let program = self.command.first().map_or("", String::as_str);
                let found = meshnode_jobs::find_program(program, &path, &self.directory);
                found.map(|_| vec![tool]).ok_or_else(|| format!("there is no program {program:?}"))
            }
            None => self.ask_for_tools(&session.home, &secrets),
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
            Ok(tools) => self.tools = tools,
            Err(why) => {
                let why = session.write(|writer| {
                    all.iter()
                        .all(|it| it.name != self.name)
                        .then(|| self.remove(writer, &home))
                        .transpose()?;
                    Ok(secrets::masked(writer, why)?)
                })?;
                return Err(PluginError::NotAdded { name: self.name.clone(), why }.into());
            }
        }
        session.write(|writer| Ok(self.save(writer)?))
    }
}

/// Why a plugin cannot be added.
#[derive(Debug, thiserror::Error)]
pub enum PluginError {
    /// A script's schema cannot be parsed.
    #[error("the schema is not JSON: {0}")]
    SchemaIsNotJson(serde_json::Error),
    /// A script's schema does not describe a tool.
    #[error(r#"the schema needs a "description", and "parameters" whose "type" is "object""#)]
    IncompleteSchema,
    /// The plugin did not list its tools, or has too many.
    #[error("the plugin {name} cannot be added: {why}")]
    NotAdded {
        /// The plugin's name.
        name: String,
        /// What went wrong.
        why: String,
    },
}

impl Explain for PluginError {
    fn class(&self) -> Class {
        match self {
            Self::SchemaIsNotJson(_) | Self::IncompleteSchema => Class::Refused,
            Self::NotAdded { .. } => Class::Failed,
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NotAdded { .. } => "check its command; a script needs --schema",
            _ => return None,
        };
        Some(hint.to_owned())
    }
}
