//! Finding out what tools a plugin has, and adding it to this device.

use std::env;

use meshnode_error::{Class, Explain, Result};
use meshnode_inference::Tool;
use meshnode_jobs::secrets;
use meshnode_session::Session;
use serde_json::Value as Json;

use super::{Plugin, ToolResult};
use crate::masking::secrets_of;

/// Providers take 128 tools at most, and some of those are meshnode's own.
const MAX_TOOLS: usize = 100;

/// The one tool of a script, as its `schema` describes it.
fn script_tool(schema: &str) -> Result<Tool> {
    let json: Json = serde_json::from_str(schema).map_err(PluginError::SchemaIsNotJson)?;
    // OpenAI's form has the description inside a `function`.
    let function = json.get("function").unwrap_or(&json);
    let description = function["description"].as_str().ok_or(PluginError::IncompleteSchema)?;
    let parameters = function["parameters"].as_object().ok_or(PluginError::IncompleteSchema)?;
    if function["parameters"]["type"] != "object" {
        return Err(PluginError::IncompleteSchema.into());
    }
    Ok(Tool {
        name: "run".to_owned(),
        description: description.to_owned(),
        parameters: parameters.clone(),
    })
}

impl Plugin {
    /// Fills in the plugin's tools, and saves it in place of any of its name.
    ///
    /// A script's one tool is described by `schema`. An MCP server has none, and is asked.
    pub fn install(&mut self, session: &mut Session, schema: Option<&str>) -> Result<()> {
        let secrets = secrets_of(session, &self.secrets)?;
        let installed = session.read(|view| Ok(Plugin::all(view)?))?;
        let others = installed.iter().filter(|plugin| plugin.name != self.name);
        let other_tools: usize = others.map(|plugin| plugin.tools.len()).sum();
        let tools = match schema {
            Some(schema) => {
                let tool = script_tool(schema)?;
                self.check_program().map(|()| vec![tool])
            }
            None => self.ask_for_tools(&session.home, &secrets),
        };
        let why = match tools {
            Ok(tools) if other_tools + tools.len() <= MAX_TOOLS => {
                self.tools = tools;
                return session.write(|writer| Ok(self.save(writer)?));
            }
            Ok(_) => format!("plugins may have {MAX_TOOLS} tools in all"),
            Err(why) => why,
        };
        let is_new = installed.iter().all(|plugin| plugin.name != self.name);
        let home = session.home.clone();
        let why = session.write(|writer| {
            // Asking for its tools has made its folder.
            if is_new {
                self.remove(writer, &home)?;
            }
            Ok(secrets::masked(writer, why)?)
        })?;
        Err(PluginError::NotAdded { name: self.name.clone(), why }.into())
    }

    /// Fails unless the plugin's program can be found.
    fn check_program(&self) -> ToolResult<()> {
        let path = env::var("PATH").unwrap_or("/bin:/usr/bin".into());
        let program = self.command.first().map_or("", String::as_str);
        match meshnode_jobs::find_program(program, &path, &self.directory) {
            Some(_) => Ok(()),
            None => Err(format!("there is no program {program:?}")),
        }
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
