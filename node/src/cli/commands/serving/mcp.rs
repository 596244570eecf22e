//! `meshnode mcp`: the MCP server on standard input and output.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use clap::builder::{OsStringValueParser, TypedValueParser};
use meshnode_clients::{Client, Tools};
use meshnode_daemon::mcp;
use meshnode_operations::ops::bound_to_project;
use meshnode_session::Session;

use super::working_in;
use crate::cli::{Ui, commands::Done};

#[derive(clap::Args)]
pub struct McpArgs {
    /// More sets of tools, with commas between: beliefs, reflection, trust, upkeep, device, identity, pgp, did, board, jobs, models, messages, code, fields or all
    #[arg(long, value_name = "SETS")]
    tools: Option<Tools>,
    /// The folder that decides the project's stack [default: the current one]
    #[arg(long, value_name = "DIR", value_parser = OsStringValueParser::new().map(PathBuf::from))]
    project: Option<PathBuf>,
    /// The client whose settings for the user start it
    #[arg(long, hide = true)]
    client: Option<Client>,
}

/// Serves one MCP client until it closes standard input.
pub(in crate::cli::commands) fn serve_mcp(
    args: McpArgs,
    session: &mut Session,
    ui: &mut Ui,
) -> Done {
    let McpArgs { tools, project, client } = args;
    if io::stdin().is_terminal() {
        ui.note("This waits for an MCP client on standard input. `meshnode connect CLIENT` sets one up.");
    }
    if let Some(folder) = &project
        && !has_unexpanded_variable(folder)
        && !folder.exists()
    {
        ui.warn(&format!("there is no {}, so the current folder is the project", folder.display()));
    }
    let mut caller = working_in(session.caller(), project);
    // A project's own connection takes precedence over the user-wide one that started this server.
    if let Some(client) = client
        && let Some(bound) = bound_to_project(session, &caller, client)?
    {
        caller = bound.caller;
    }
    session.acting_as(caller, |session| mcp::serve(session, tools.unwrap_or_default()))?;
    Ok(())
}

/// Whether `folder` still holds a `${variable}`, as it does when Cursor's window has no folder.
fn has_unexpanded_variable(folder: &Path) -> bool {
    folder.to_string_lossy().contains("${")
}
