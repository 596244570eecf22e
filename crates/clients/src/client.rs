//! The clients that meshnode knows, and the paths of their settings.

use std::{
    borrow::Cow,
    env,
    path::{Path, PathBuf},
};

use clap::ValueEnum;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};

use crate::ClientError;

/// A program that speaks MCP.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
#[expect(missing_docs, reason = "a doc comment would be shown as help")]
pub enum Client {
    #[value(alias = "claude")]
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    #[value(name = "vscode", alias = "vs-code")]
    VsCode,
    Codex,
    #[value(name = "gemini-cli", alias = "gemini")]
    Gemini,
}

/// Where a client keeps its settings, for the user or for one project.
pub(crate) struct SettingsFiles {
    /// The file that lists its MCP servers.
    pub servers: PathBuf,
    /// Its hooks, if it has such a thing.
    pub hooks: Option<HookSettings>,
}

/// Where a client lists its hooks.
pub(crate) struct HookSettings {
    pub file: PathBuf,
    /// The client's names for the start of a conversation, and for a compaction.
    pub events: [&'static str; 2],
}

impl Client {
    /// Its name, as it is typed.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::ClaudeDesktop => "claude-desktop",
            Self::Cursor => "cursor",
            Self::VsCode => "vscode",
            Self::Codex => "codex",
            Self::Gemini => "gemini-cli",
        }
    }

    /// The client that has this name or alias.
    pub fn named(name: &str) -> Option<Self> {
        Self::from_str(name, false).ok()
    }

    fn all_names() -> Vec<&'static str> {
        Self::value_variants().iter().map(|client| client.name()).collect()
    }

    /// Whether its settings name meshnode, if they can be read.
    pub fn is_set_up(self, project: Option<&Path>) -> Option<bool> {
        let to_disconnect = crate::plan(self, project, None).ok()?;
        Some(!to_disconnect.is_empty())
    }

    /// Its settings for `project`, or with none, for the user.
    pub(crate) fn files(self, project: Option<&Path>) -> Result<SettingsFiles, ClientError> {
        let home = dirs::home_dir().ok_or(ClientError::NoHomeDirectory)?;
        let config = dirs::config_dir().ok_or(ClientError::NoHomeDirectory)?;
        let below = |name| project.unwrap_or(&home).join(name);
        let (servers, hooks) = match (self, project) {
            (Self::ClaudeCode, Some(_)) => {
                (below(".mcp.json"), below(".claude/settings.local.json"))
            }
            (Self::ClaudeCode, None) => match folder_in_variable("CLAUDE_CONFIG_DIR") {
                Some(folder) => (folder.join(".claude.json"), folder.join("settings.json")),
                None => (below(".claude.json"), below(".claude/settings.json")),
            },
            (Self::ClaudeDesktop, Some(_)) => return Err(ClientError::NoProjectSettings),
            (Self::ClaudeDesktop, None) => {
                let servers = config.join("Claude/claude_desktop_config.json");
                return Ok(SettingsFiles { servers, hooks: None });
            }
            (Self::Cursor, _) => (below(".cursor/mcp.json"), below(".cursor/hooks.json")),
            (Self::VsCode, Some(_)) => {
                (below(".vscode/mcp.json"), below(".github/hooks/meshnode.json"))
            }
            (Self::VsCode, None) => {
                (config.join("Code/User/mcp.json"), below(".copilot/hooks/meshnode.json"))
            }
            (Self::Codex, Some(_)) => (below(".codex/config.toml"), below(".codex/hooks.json")),
            (Self::Codex, None) => {
                let folder = folder_in_variable("CODEX_HOME").unwrap_or(below(".codex"));
                (folder.join("config.toml"), folder.join("hooks.json"))
            }
            (Self::Gemini, _) => (below(".gemini/settings.json"), below(".gemini/settings.json")),
        };
        let events = match self {
            Self::Cursor => ["sessionStart", "preCompact"],
            Self::Gemini => ["SessionStart", "PreCompress"],
            _ => ["SessionStart", "PreCompact"],
        };
        Ok(SettingsFiles { servers, hooks: Some(HookSettings { file: hooks, events }) })
    }
}

/// The folder that an environment variable names, unless that is unset or empty.
fn folder_in_variable(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// JSON takes what the command line does: a name or an alias, in any letter case.
impl<'de> Deserialize<'de> for Client {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let name = String::deserialize(from)?;
        Self::named(&name.to_lowercase()).ok_or_else(|| {
            de::Error::custom(format!("choose from: {}", Self::all_names().join(", ")))
        })
    }
}

impl JsonSchema for Client {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Client".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "enum": Self::all_names() })
    }
}

#[test]
fn json_and_the_command_line_take_the_same_names() {
    for &client in Client::value_variants() {
        assert_eq!(client.to_possible_value().unwrap().get_name(), client.name());
    }
    let read = |name: &str| serde_json::from_value::<Client>(name.into()).ok();
    assert_eq!(read("Claude"), Some(Client::ClaudeCode));
    assert_eq!(read("gemini-cli"), Some(Client::Gemini));
    assert_eq!(read("emacs"), None);
}
