use meshnode_operations::ops::{AddToken, RemoveToken, Token, Tokens};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, text::or_dash};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make one, bound to --agent, --stack and --context, and print it once
    Add(AddToken),
    /// List this device's
    List,
    /// Revoke one, at once
    Remove(RemoveToken),
}

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Add(input) => ui.result(&session.call(input)?, |ui, new| {
            ui.line(&new.token)?;
            ui.note("It is not shown again. Send it as `Authorization: Bearer TOKEN` to the address in `meshnode daemon status`.");
            Ok(())
        }),
        Command::List => ui.result(&session.call(Tokens)?, |ui, tokens| {
            let row = |token: &Token| {
                [token.name.clone(), token.authority(), token.agent.clone(), or_dash(token.stack.clone()), or_dash(token.context.clone())]
            };
            ui.list("This device has no tokens. `meshnode token add NAME` makes one.", ["NAME", "AUTHORITY", "AGENT", "STACK", "CONTEXT"], tokens.iter().map(row))
        }),
        Command::Remove(input) => ui.result(&session.call(input)?, |ui, token| ui.say(format!("Revoked {}.", token.name))),
    }
}
