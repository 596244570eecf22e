use std::io;

use meshnode_operations::ops::{SettleSuggestion, Suggest, SuggestionEntry, Suggestions};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, text};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Have a model suggest episodes, beliefs and values
    Run(Suggest),
    /// List the open suggestions, with their sources
    List,
    /// Make one a memory
    Accept(SettleSuggestion),
    /// Turn one down
    Dismiss(SettleSuggestion),
}

fn list(ui: &mut Ui, all: &[SuggestionEntry]) -> io::Result<()> {
    for it in all {
        ui.say(format!(
            "{} [{}, {:.2}, by {}] {}",
            it.id.short(),
            it.kind,
            it.confidence,
            it.model,
            it.text
        ))?;
        it.sources.iter().try_for_each(|source| {
            ui.say(format!("  from {} {}", source.id.short(), text::cut(&source.text, 70)))
        })?;
    }
    ui.note(if all.is_empty() {
        "There is no suggestion."
    } else {
        "Settle each with `meshnode process accept ID`, or `dismiss`."
    });
    Ok(())
}

pub(in crate::cli) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    let accepts = matches!(command, Command::Accept(_));
    match command {
        Command::Run(input) => ui.result(&session.call(input)?, |ui, done| {
            if done.capture_only {
                return ui.advise("This device has no model, so it only captures. See `meshnode model add --help`, or reflect with `meshnode promote`.");
            }
            done.passed_over.iter().for_each(|why| ui.note(&format!("Passed over {why}.")));
            list(ui, &done.suggestions)
        }),
        Command::List => ui.result(&session.call(Suggestions)?, |ui, all| list(ui, all)),
        Command::Accept(input) | Command::Dismiss(input) => ui.result(&session.call(SettleSuggestion { accepts, ..input })?, |ui, it| match it.id {
            Some(id) => ui.line(format!("Remembered as {}.", id.short())),
            None => ui.line("Dismissed."),
        }),
    }
}
