//! `meshnode hook`: what a client runs when a conversation starts or is about to be compacted.

use std::{
    env,
    io::{self, IsTerminal, Read},
    path::PathBuf,
};

use meshnode_clients::Client;
use meshnode_daemon::mcp;
use meshnode_error::Result;
use meshnode_operations::{
    background::Background,
    ops::{Load, NoteCompaction, bound_to_project},
};
use meshnode_session::{Authority, Caller, Session};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{MAX_INPUT_BYTES, working_in};
use crate::cli::{Ui, commands::Done};

/// The brief's budget in tokens, which comes to 9,230 bytes. Claude Code and Codex cut what a hook
/// adds at 10,000 characters.
const BRIEF_BUDGET: usize = 3000;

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

/// The fields that are used of the JSON that a client sends a hook. The transcript is never opened.
#[derive(Default, Deserialize)]
struct HookInput {
    cwd: Option<PathBuf>,
    #[serde(default)]
    workspace_roots: Vec<PathBuf>,
    /// Cursor sends this, and Claude Code does not.
    cursor_version: Option<IgnoredAny>,
    /// Copilot sends this, and Claude Code does not.
    timestamp: Option<IgnoredAny>,
}

impl HookInput {
    /// Reads standard input. A terminal, or input that cannot be parsed, counts as empty.
    fn read() -> Self {
        if io::stdin().is_terminal() {
            return Self::default();
        }
        let stdin = io::stdin().lock().take(MAX_INPUT_BYTES);
        // Unlike `serde_json::from_reader`, this does not wait for the client to close the pipe.
        let mut json = serde_json::Deserializer::from_reader(stdin);
        Self::deserialize(&mut json).unwrap_or_default()
    }

    fn is_from_cursor_or_copilot(&self) -> bool {
        self.cursor_version.is_some() || self.timestamp.is_some()
    }
}

/// Answers one run of a hook with a JSON object.
pub(in crate::cli::commands) fn hook(args: HookArgs, session: &mut Session, ui: &mut Ui) -> Done {
    let input = HookInput::read();
    let Some(caller) = choose_caller(&args, &input, session)? else {
        ui.json(&empty_reply())?;
        return Ok(());
    };
    let reply = session.acting_as(caller, |session| match args.moment {
        Moment::Start => load_brief(args.client, session),
        Moment::Compact => save_checkpoint(session),
    })?;
    ui.json(&reply)?;
    Ok(())
}

/// The caller that the hook acts as, or `None` if this run is to do nothing.
fn choose_caller(
    args: &HookArgs,
    input: &HookInput,
    session: &mut Session,
) -> Result<Option<Caller>> {
    let mut caller = working_in(session.caller(), project_folder(args, input));

    // In a project with a connection of its own, a user-wide hook takes that connection's access.
    let is_user_wide = args.project.is_none();
    if is_user_wide && let Some(bound) = bound_to_project(session, &caller, args.client)? {
        // In the project's top folder the client also runs the project's hook, which answers.
        let project_hook_answers = caller.directory.as_ref() == Some(&bound.project);
        if project_hook_answers {
            return Ok(None);
        }
        caller = bound.caller;
    }

    // Cursor and Copilot run Claude Code's hooks too, but were not granted Claude Code's access.
    if args.client == Client::ClaudeCode && input.is_from_cursor_or_copilot() {
        return Ok(None);
    }

    let front = format!("hook:{}", args.client.name());
    Ok(Some(Caller { authority: Authority::Agent, front, ..caller }))
}

/// The folder that the conversation is about, from the most reliable source that names one.
fn project_folder(args: &HookArgs, input: &HookInput) -> Option<PathBuf> {
    if let Some(project) = &args.project {
        return Some(project.clone());
    }
    // Claude Code's `cwd` follows its shell, which may have left the project.
    if args.client == Client::ClaudeCode
        && let Some(started_in) = env::var_os("CLAUDE_PROJECT_DIR")
    {
        return Some(started_in.into());
    }
    input.workspace_roots.first().or(input.cwd.as_ref()).cloned()
}

/// Syncs, and returns the brief in the form in which `client` adds it to a new conversation.
fn load_brief(client: Client, session: &mut Session) -> Result<Value> {
    Background::start(session).finish();
    let brief = session.call(Load { budget: BRIEF_BUDGET, ..Load::default() })?;
    let text = format!("{}\n\n{}", mcp::INSTRUCTIONS, brief.text);
    Ok(match client {
        Client::Cursor => json!({ "additional_context": text }),
        _ => json!({
            "hookSpecificOutput": { "hookEventName": "SessionStart", "additionalContext": text }
        }),
    })
}

/// Records that the conversation is about to be compacted.
fn save_checkpoint(session: &mut Session) -> Result<Value> {
    let noted = session.call(NoteCompaction)?;
    // Gemini CLI runs this hook before every turn and waits for it, so sync only after a write.
    if noted.event.is_some() {
        Background::start(session).finish();
    }
    Ok(empty_reply())
}

/// The reply that adds nothing to the conversation.
fn empty_reply() -> Value {
    json!({})
}
