//! `meshnode call`: operations as lines of JSON on standard input, each answered by one line.

use std::io::{self, BufRead, Read};

use meshnode_error::{Class, Explain, Result};
use meshnode_operations::{
    api::{self, Answer},
    background::Background,
};
use meshnode_session::{Authority, Caller, Session, names};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::MAX_INPUT_BYTES;
use crate::cli::{Ui, commands::Done};

#[derive(clap::Args)]
pub struct CallArgs {
    /// Let it do all that you can, and not only what an agent may
    #[arg(long)]
    owner: bool,
    /// What its writes are to record as their client
    #[arg(long, value_name = "NAME", default_value = "script")]
    client: String,
}

/// One line of input.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    operation: String,
    #[serde(default)]
    input: Map<String, Value>,
}

/// A line of input is too long, or is not the JSON of a [`Call`].
#[derive(Debug, thiserror::Error)]
#[error("the line is not a call of up to 16 MiB: {0}")]
struct NotACall(serde_json::Error);

impl Explain for NotACall {
    fn class(&self) -> Class {
        Class::Invalid
    }

    fn is_misuse(&self) -> bool {
        true
    }
}

/// Answers calls until standard input ends.
pub(in crate::cli::commands) fn call(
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
    // Each reply is one line, even on a terminal.
    ui.width = None;
    session.acting_as(caller, |session| answer_calls(has_stack_flag, session, ui))
}

fn answer_calls(has_stack_flag: bool, session: &mut Session, ui: &mut Ui) -> Done {
    let is_owner = session.caller().is_owner();
    let owner_chose_stack = is_owner && has_stack_flag;
    // An agent counts as running for as long as this is held.
    let _attendance = if is_owner { None } else { Some(session.attend()) };
    let background = Background::start(session);
    let mut stdin = io::stdin().lock();
    let mut line = Vec::new();
    while read_line(&mut stdin, &mut line)? {
        if line.trim_ascii().is_empty() {
            continue;
        }
        let outcome = run_line(&line, owner_chose_stack, &background, session);
        ui.json(&reply(outcome))?;
        ui.flush()?;
    }
    background.finish();
    Ok(())
}

/// Replaces `line` with the next line, cut at [`MAX_INPUT_BYTES`]. Returns whether there was one.
fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    let length = input.by_ref().take(MAX_INPUT_BYTES).read_until(b'\n', line)?;
    let was_cut = length as u64 == MAX_INPUT_BYTES && !line.ends_with(b"\n");
    if was_cut {
        input.skip_until(b'\n')?;
    }
    Ok(length > 0)
}

fn run_line(
    line: &[u8],
    owner_chose_stack: bool,
    background: &Background,
    session: &mut Session,
) -> Result<Answer> {
    let Call { operation, input } = serde_json::from_slice(line).map_err(NotACall)?;
    let entry = api::find(&operation)?;
    if owner_chose_stack {
        entry.check_chosen_stack()?;
    }
    background.call(entry, session, input)
}

fn reply(outcome: Result<Answer>) -> Value {
    match outcome {
        Ok(Answer { output, left_out: 0 }) => json!({ "output": output }),
        Ok(Answer { output, left_out }) => json!({ "output": output, "left_out": left_out }),
        Err(error) => api::failure(&error),
    }
}
