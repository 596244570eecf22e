//! The commands that other programs start.

use std::{
    io::{self, BufRead, IsTerminal, Read},
    path::PathBuf,
};

use clap::builder::{OsStringValueParser, TypedValueParser};
use meshnode_clients::{Client, Tools};
use meshnode_daemon::mcp;
use meshnode_operations::{
    Legacy,
    api::{self, Answer},
    background::Background,
    ops::{Load, NoteCompaction, bound_to_project},
};
use meshnode_session::{Authority, Caller, Session, names};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, json};

use super::Done;
use crate::cli::Ui;

/// Claude Code and Codex cut what a hook adds at 10,000 characters. This is 9,230 bytes.
const HOOK_BUDGET: usize = 3000;
/// The longest line that `call` reads, and the most that a hook does.
const MAX_INPUT_BYTES: u64 = 16 << 20;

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

pub(super) fn serve_mcp(
    McpArgs { tools, project, client }: McpArgs,
    session: &mut Session,
    ui: &mut Ui,
) -> Done {
    if io::stdin().is_terminal() {
        ui.note("This waits for an MCP client on standard input. `meshnode connect CLIENT` sets one up.");
    }
    // Cursor has no folder to give in an empty window.
    let is_given = |folder: &&PathBuf| !folder.to_string_lossy().contains("${");
    if let Some(gone) = project.iter().filter(is_given).find(|folder| !folder.exists()) {
        ui.warn(&format!("there is no {}, so the current folder is the project", gone.display()));
    }
    let mut caller = working_in(session.caller(), project);
    if let Some(client) = client
        && let Some(bound) = bound_to_project(session, &caller, client)?
    {
        caller = bound.caller;
    }
    Ok(session.acting_as(caller, |session| mcp::serve(session, tools.unwrap_or_default()))?)
}

/// `caller`, working in `folder` if there is such a folder.
fn working_in(caller: &Caller, folder: Option<PathBuf>) -> Caller {
    let folder = folder.and_then(|folder| folder.canonicalize().ok());
    Caller { directory: folder.or(caller.directory.clone()), ..caller.clone() }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Moment {
    /// A conversation starts: print the brief
    Start,
    /// It is about to be compacted: save a checkpoint
    Compact,
}

#[derive(clap::Args)]
pub struct HookArgs {
    moment: Moment,
    client: Client,
    /// The project whose settings it is in
    #[arg(long)]
    project: Option<PathBuf>,
}

/// All that is taken from what a client tells a hook. The transcript is never opened.
#[derive(Default, Deserialize)]
struct Told {
    cwd: Option<PathBuf>,
    #[serde(default)]
    workspace_roots: Vec<PathBuf>,
    cursor_version: Option<IgnoredAny>,
    timestamp: Option<IgnoredAny>,
}

pub(super) fn hook(
    HookArgs { moment, client, project }: HookArgs,
    session: &mut Session,
    ui: &mut Ui,
) -> Done {
    let mut input = serde_json::Deserializer::from_reader(io::stdin().lock().take(MAX_INPUT_BYTES));
    let told = (!io::stdin().is_terminal()).then(|| Told::deserialize(&mut input).ok());
    let Told { cwd, workspace_roots, cursor_version, timestamp } =
        told.flatten().unwrap_or_default();
    let (is_claude_s, is_user_s) = (client == Client::ClaudeCode, project.is_none());
    // Claude Code's `cwd` follows its shell, which may have left the project.
    let started_in =
        std::env::var_os("CLAUDE_PROJECT_DIR").filter(|_| is_claude_s).map(PathBuf::from);
    let folder = project.or(started_in).or(workspace_roots.into_iter().next()).or(cwd);
    let mut caller = working_in(session.caller(), folder);
    // Cursor and Copilot run Claude Code's hooks too, and were not given what it was.
    let is_borrowed = is_claude_s && cursor_version.or(timestamp).is_some();
    let mut project_has_own_hook = false;
    if is_user_s && let Some(bound) = bound_to_project(session, &caller, client)? {
        project_has_own_hook = Some(&bound.project) == caller.directory.as_ref();
        caller = bound.caller;
    }
    if is_borrowed || project_has_own_hook {
        return Ok(ui.json(&json!({}))?);
    }
    let caller =
        Caller { authority: Authority::Agent, front: format!("hook:{}", client.name()), ..caller };
    session.acting_as(caller, |session| answer_hook(moment, client, session, ui))
}

fn answer_hook(moment: Moment, client: Client, session: &mut Session, ui: &mut Ui) -> Done {
    if moment == Moment::Compact {
        // Gemini CLI runs this before every turn, and waits for it.
        if session.call(NoteCompaction)?.event.is_some() {
            Background::start(session).finish();
        }
        return Ok(ui.json(&json!({}))?);
    }
    Background::start(session).finish();
    let brief = session.call(Load { budget: HOOK_BUDGET, ..Load::default() })?;
    let text = format!("{}\n\n{}", mcp::INSTRUCTIONS, brief.text);
    Ok(ui.json(&match client {
        Client::Cursor => json!({ "additional_context": text }),
        _ => json!({ "hookSpecificOutput": { "hookEventName": "SessionStart", "additionalContext": text } }),
    })?)
}

#[derive(clap::Args)]
pub struct CallArgs {
    /// Let it do all that you can, and not only what an agent may
    #[arg(long)]
    owner: bool,
    /// What its writes are to record as their client
    #[arg(long, value_name = "NAME", default_value = "script")]
    client: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    operation: String,
    #[serde(default)]
    input: Map<String, Value>,
}

pub(super) fn call(
    CallArgs { owner, client }: CallArgs,
    has_stack_flag: bool,
    session: &mut Session,
    ui: &mut Ui,
) -> Done {
    let caller = Caller {
        authority: if owner { Authority::Owner } else { Authority::Agent },
        front: format!("call:{}", names::checked(&client)?),
        ..session.caller().clone()
    };
    ui.width = None;
    session.acting_as(caller, |session| answer_calls(has_stack_flag, session, ui))
}

fn answer_calls(has_stack_flag: bool, session: &mut Session, ui: &mut Ui) -> Done {
    let owner = session.caller().is_owner();
    let _running = (!owner).then(|| session.attend());
    let (background, mut input, mut line) =
        (Background::start(session), io::stdin().lock(), Vec::new());
    while input.by_ref().take(MAX_INPUT_BYTES).read_until(b'\n', &mut line)? > 0 {
        if line.len() as u64 == MAX_INPUT_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        }
        if !line.trim_ascii().is_empty() {
            let call = serde_json::from_slice(&line).map_err(|why| {
                Legacy::BadInput(format!("the line is not a call of up to 16 MiB: {why}")).into()
            });
            let output = call.and_then(|Call { operation, input }| {
                let entry = api::find(&operation)?;
                if has_stack_flag && owner {
                    entry.check_chosen_stack()?;
                }
                background.call(entry, session, input)
            });
            ui.json(&match output {
                Ok(Answer { output, left_out: 0 }) => json!({ "output": output }),
                Ok(Answer { output, left_out }) => {
                    json!({ "output": output, "left_out": left_out })
                }
                Err(error) => api::failure(&error),
            })?;
            ui.flush()?;
        }
        line.clear();
    }
    background.finish();
    Ok(())
}
