//! The commands by which a client runs meshnode's server and hooks.

use crate::{Client, Tools};

/// The words after `hook`, in the order of [`HookSettings::events`](crate::HookSettings::events).
const HOOK_NAMES: [&str; 2] = ["start", "compact"];

/// How a client is to start meshnode.
pub struct Launch {
    /// The program, and its global flags.
    pub program: Vec<String>,
    /// The project's folder, if the settings are one project's.
    pub project: Option<String>,
    /// The sets of tools that the server offers.
    pub tools: Tools,
    /// Whether the client is to run the hooks.
    pub has_hooks: bool,
}

impl Launch {
    /// The flag that a project's server and hooks get.
    fn project_flag(&self) -> Option<String> {
        self.project.as_ref().map(|folder| format!("--project={folder}"))
    }

    /// The server's program and arguments.
    pub fn server(&self, client: Client) -> Vec<String> {
        let mut words = self.program.clone();
        words.push("mcp".to_owned());
        if let Some(flag) = self.project_flag() {
            words.push(flag);
        } else {
            words.push(format!("--client={}", client.name()));
            // Cursor does not start a user's server in the project's folder.
            if client == Client::Cursor {
                words.push("--project=${workspaceFolder}".to_owned());
            }
        }
        if self.tools != Tools::default() {
            words.push(format!("--tools={}", self.tools));
        }
        words
    }

    /// The shell command of each hook.
    pub fn hooks(&self, client: Client) -> Vec<String> {
        if !self.has_hooks || client == Client::ClaudeDesktop {
            return Vec::new();
        }
        let project_flag = self.project_flag();
        let command = |hook| {
            let mut words: Vec<_> = self.program.iter().map(String::as_str).collect();
            words.extend(["hook", hook, client.name()]);
            words.extend(project_flag.as_deref());
            shlex::Quoter::new().allow_nul(true).join(words).expect("only a NUL cannot be quoted")
        };
        HOOK_NAMES.into_iter().map(command).collect()
    }
}

/// Whether a hook's shell command is one of [`Launch::hooks`], wherever the program was then.
pub(crate) fn is_own_hook(command: &str, client: Client) -> bool {
    let mut words = shlex::split(command).unwrap_or_default();
    words.pop_if(|last| last.starts_with("--project="));
    let [_program, first_flag, .., subcommand, hook, client_name] = &words[..] else {
        return false;
    };
    first_flag == "--home"
        && subcommand == "hook"
        && HOOK_NAMES.contains(&hook.as_str())
        && client_name == client.name()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(project: Option<&str>) -> Launch {
        Launch {
            program: ["/my bin/meshnode", "--home", "/home"].map(String::from).to_vec(),
            project: project.map(String::from),
            tools: Tools::default(),
            has_hooks: true,
        }
    }

    #[test]
    fn a_server_is_told_its_project_or_else_its_client() {
        assert_eq!(launch(Some("/app")).server(Client::Cursor)[3..], ["mcp", "--project=/app"]);
        assert_eq!(launch(None).server(Client::Codex)[3..], ["mcp", "--client=codex"]);
        assert_eq!(launch(None).server(Client::Cursor)[5], "--project=${workspaceFolder}");
    }

    #[test]
    fn a_hook_is_recognised_only_as_its_own_client_s() {
        let hooks = launch(Some("/my app")).hooks(Client::Codex);
        assert_eq!(hooks.len(), 2);
        for hook in hooks {
            assert!(is_own_hook(&hook, Client::Codex));
            assert!(!is_own_hook(&hook, Client::Cursor));
        }
        assert!(!is_own_hook("other hook start codex", Client::Codex));
    }
}
