//! `meshnode token`.

use meshnode_operations::ops::{AddToken, RemoveToken, Token, Tokens};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, bounds::Honours, text::or_dash};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make one, bound to --agent, --stack and --context, and print it once
    Add(AddToken),
    /// List this device's
    List,
    /// Revoke one, at once
    Remove(RemoveToken),
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours {
    stacks_and_context: &["token add"],
    reveals_nothing: &["token list", "token remove"],
    ..Honours::NONE
};

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Add(input) => add(input, session, ui),
        Command::List => list(session, ui),
        Command::Remove(input) => remove(input, session, ui),
    }
}

fn add(input: AddToken, session: &mut Session, ui: &mut Ui) -> Done {
    let new = session.call(input)?;
    ui.result(&new, |ui, new| {
        ui.line(&new.token)?;
        ui.note(
            "It is not shown again. Send it as `Authorization: Bearer TOKEN` to the address in \
             `meshnode daemon status`.",
        );
        Ok(())
    })
}

fn list(session: &mut Session, ui: &mut Ui) -> Done {
    let tokens = session.call(Tokens)?;
    ui.result(&tokens, |ui, tokens| {
        let if_none = "This device has no tokens. `meshnode token add NAME` makes one.";
        let headings = ["NAME", "AUTHORITY", "AGENT", "STACK", "CONTEXT"];
        ui.list(if_none, headings, tokens.iter().map(row))
    })
}

fn row(token: &Token) -> [String; 5] {
    [
        token.name.clone(),
        token.authority(),
        token.agent.clone(),
        or_dash(token.stack.clone()),
        or_dash(token.context.clone()),
    ]
}

fn remove(input: RemoveToken, session: &mut Session, ui: &mut Ui) -> Done {
    let token = session.call(input)?;
    ui.result(&token, |ui, token| ui.say(format!("Revoked {}.", token.name)))
}
