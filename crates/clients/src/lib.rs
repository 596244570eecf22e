//! The programs that meshnode can be connected to, and where each keeps its settings.

mod error;
mod file;
mod json;
mod toml;
mod tool_sets;

use std::{
    env,
    path::{Path, PathBuf},
};

use clap::ValueEnum;
pub use error::ClientError;
pub use file::Edited;
use meshnode_error::Result;
pub use tool_sets::{ToolSet, Tools};

/// The server's name in every client.
const SERVER: &str = "meshnode";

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

/// A hook's file, and its names for the start of a conversation and for a compaction.
struct Hooks {
    file: PathBuf,
    events: [&'static str; 2],
}

impl Client {
    /// Its name, as it is typed.
    pub fn name(self) -> &'static str {
        ["claude-code", "claude-desktop", "cursor", "vscode", "codex", "gemini-cli"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::from_str(name, false).ok()
    }

    /// Whether its settings name meshnode, if they can be read.
    pub fn is_set_up(self, project: Option<&Path>) -> Option<bool> {
        plan(self, project, None).ok().map(|files| !files.is_empty())
    }

    /// The file of its servers, and its hooks if it has any, for the user or for a `project`.
    fn files(self, project: Option<&Path>) -> Result<(PathBuf, Option<Hooks>)> {
        let (home, config) =
            dirs::home_dir().zip(dirs::config_dir()).ok_or(ClientError::NoHomeDirectory)?;
        let moved =
            |variable| env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
        let below = |name| project.unwrap_or(&home).join(name);
        let (servers, hooks) = match (self, project) {
            (Self::ClaudeCode, Some(_)) => {
                (below(".mcp.json"), below(".claude/settings.local.json"))
            }
            (Self::ClaudeCode, None) => match moved("CLAUDE_CONFIG_DIR") {
                Some(folder) => (folder.join(".claude.json"), folder.join("settings.json")),
                None => (below(".claude.json"), below(".claude/settings.json")),
            },
            (Self::ClaudeDesktop, Some(_)) => {
                return Err(ClientError::NoProjectSettings.into());
            }
            (Self::ClaudeDesktop, None) => {
                return Ok((config.join("Claude/claude_desktop_config.json"), None));
            }
            (Self::Cursor, _) => (below(".cursor/mcp.json"), below(".cursor/hooks.json")),
            (Self::VsCode, Some(_)) => {
                (below(".vscode/mcp.json"), below(".github/hooks/meshnode.json"))
            }
            (Self::VsCode, None) => {
                (config.join("Code/User/mcp.json"), below(".copilot/hooks/meshnode.json"))
            }
            (Self::Codex, _) => {
                let folder =
                    moved("CODEX_HOME").filter(|_| project.is_none()).unwrap_or(below(".codex"));
                (folder.join("config.toml"), folder.join("hooks.json"))
            }
            (Self::Gemini, _) => (below(".gemini/settings.json"), below(".gemini/settings.json")),
        };
        let events = match self {
            Self::Cursor => ["sessionStart", "preCompact"],
            Self::Gemini => ["SessionStart", "PreCompress"],
            _ => ["SessionStart", "PreCompact"],
        };
        Ok((servers, Some(Hooks { file: hooks, events })))
    }
}

/// How a client is to start meshnode.
pub struct Launch {
    /// The program, and its global flags.
    pub program: Vec<String>,
    pub project: Option<String>,
    pub tools: Tools,
    pub has_hooks: bool,
}

/// The words after `hook`, for each of [`Hooks::events`].
const MOMENTS: [&str; 2] = ["start", "compact"];

impl Launch {
    /// The flag that a project's server and hooks get.
    fn own_project(&self) -> Option<String> {
        self.project.as_ref().map(|folder| format!("--project={folder}"))
    }

    /// The server's program and arguments.
    pub fn server(&self, client: Client) -> Vec<String> {
        let mut words = [&self.program[..], &["mcp".to_owned()]].concat();
        words.push(self.own_project().unwrap_or_else(|| format!("--client={}", client.name())));
        // Cursor does not start a user's server in the project's folder.
        let is_elsewhere = client == Client::Cursor && self.project.is_none();
        words.extend(is_elsewhere.then(|| "--project=${workspaceFolder}".to_owned()));
        words.extend((self.tools != Tools::default()).then(|| format!("--tools={}", self.tools)));
        words
    }

    /// The shell command of each hook.
    pub fn hooks(&self, client: Client) -> Vec<String> {
        let project = self.own_project();
        let command = |moment| {
            let words =
                self.program.iter().map(String::as_str).chain(["hook", moment, client.name()]);
            let words = words.chain(project.as_deref());
            shlex::Quoter::new().allow_nul(true).join(words).expect("only a NUL cannot be quoted")
        };
        MOMENTS
            .into_iter()
            .filter(|_| self.has_hooks && client != Client::ClaudeDesktop)
            .map(command)
            .collect()
    }
}

/// Whether a hook's shell command is one of [`Launch::hooks`], wherever the program was then.
fn is_own_hook(command: &str, client: Client) -> bool {
    let mut words = shlex::split(command).unwrap_or_default();
    words.pop_if(|last| last.starts_with("--project="));
    matches!(&words[..], [_, home, .., hook, moment, name]
        if home == "--home" && hook == "hook" && MOMENTS.contains(&moment.as_str()) && name == client.name())
}

/// The files that must change for `client` to start meshnode as in `launch`, or with none, not to.
/// Nothing is written yet, so a file that cannot be read leaves all of them as they are.
pub fn plan(
    client: Client,
    project: Option<&Path>,
    launch: Option<&Launch>,
) -> Result<Vec<Edited>> {
    let (servers, hooks) = client.files(project)?;
    if project.is_some()
        && dirs::home_dir().and_then(|home| home.canonicalize().ok()).as_deref() == project
    {
        return Err(ClientError::HomeIsNoProject.into());
    }
    let (server, mut files) =
        (launch.map(|launch| launch.server(client)), vec![Edited::open(servers)?]);
    files[0].edit(|text| match client {
        Client::Codex => toml::with_server(text, server.as_deref()),
        _ => json::with_server(text, client, server.as_deref()),
    })?;
    if let Some(Hooks { file, events }) = hooks {
        if file != files[0].path {
            files.push(Edited::open(file)?);
        }
        let (commands, last) =
            (launch.map(|launch| launch.hooks(client)).unwrap_or_default(), files.len() - 1);
        files[last].edit(|text| json::with_hooks(text, client, events, &commands))?;
    }
    files.retain(Edited::is_changed);
    files.iter().try_for_each(Edited::check_writable)?;
    Ok(files)
}
