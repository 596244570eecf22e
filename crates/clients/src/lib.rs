//! The programs that meshnode can be connected to, and where each keeps its settings.
//!
//! Start reading at [`plan`], which works out how a [`Client`]'s files must change for it to start
//! meshnode as a [`Launch`] says. Nothing is written until [`Edited::save`] is called.

mod client;
mod error;
mod file;
mod json;
mod launch;
mod toml;
mod tool_sets;

use std::path::Path;

pub use client::Client;
use client::{HookSettings, SettingsFiles};
pub use error::ClientError;
pub use file::Edited;
pub use launch::Launch;
use meshnode_error::Result;
pub use tool_sets::{ToolSet, Tools};

/// The server's name in every client.
const SERVER: &str = "meshnode";

/// The files that must change for `client` to start meshnode as in `launch`, or with none, not to.
/// Nothing is written yet, so a file that cannot be read leaves all of them as they are.
pub fn plan(
    client: Client,
    project: Option<&Path>,
    launch: Option<&Launch>,
) -> Result<Vec<Edited>> {
    let SettingsFiles { servers, hooks } = client.files(project)?;
    if project.is_some_and(is_home_folder) {
        return Err(ClientError::HomeIsNoProject.into());
    }
    let server = launch.map(|launch| launch.server(client));
    let mut servers_file = Edited::open(servers)?;
    servers_file.edit(|text| match client {
        Client::Codex => toml::with_server(text, server.as_deref()),
        _ => json::with_server(text, client, server.as_deref()),
    })?;

    let mut files = vec![servers_file];
    if let Some(HookSettings { file, events }) = hooks {
        // Gemini keeps its servers and its hooks in one file.
        if file != files[0].path {
            files.push(Edited::open(file)?);
        }
        let commands = launch.map(|launch| launch.hooks(client)).unwrap_or_default();
        let last = files.len() - 1;
        files[last].edit(|text| json::with_hooks(text, client, events, &commands))?;
    }
    files.retain(Edited::is_changed);
    files.iter().try_for_each(Edited::check_writable)?;
    Ok(files)
}

fn is_home_folder(folder: &Path) -> bool {
    let home = dirs::home_dir().and_then(|home| home.canonicalize().ok());
    home.as_deref() == Some(folder)
}
