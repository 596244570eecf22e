//! `process`: having a model suggest memories, and settling its suggestions.

use std::io;

use meshnode_operations::ops::{
    SettleSuggestion, Suggest, Suggested, SuggestionEntry, Suggestions,
};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, bounds::Honours, text};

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

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours {
    stacks_and_context: &["process run", "process list", "process accept", "process dismiss"],
    ..Honours::NONE
};

fn list(ui: &mut Ui, suggestions: &[SuggestionEntry]) -> io::Result<()> {
    for SuggestionEntry { id, kind, text, confidence, model, sources } in suggestions {
        ui.say(format!("{} [{kind}, {confidence:.2}, by {model}] {text}", id.short()))?;
        for source in sources {
            ui.say(format!("  from {} {}", source.id.short(), text::cut(&source.text, 70)))?;
        }
    }
    ui.note(if suggestions.is_empty() {
        "There is no suggestion."
    } else {
        "Settle each with `meshnode process accept ID`, or `dismiss`."
    });
    Ok(())
}

fn show_suggested(ui: &mut Ui, suggested: &Suggested) -> io::Result<()> {
    if suggested.capture_only {
        return ui.advise(
            "This device has no model, so it only captures. See `meshnode model add --help`, \
             or reflect with `meshnode promote`.",
        );
    }
    for why in &suggested.passed_over {
        ui.note(&format!("Passed over {why}."));
    }
    list(ui, &suggested.suggestions)
}

fn settle(input: SettleSuggestion, session: &mut Session, ui: &mut Ui) -> Done {
    ui.result(&session.call(input)?, |ui, settled| match settled.id {
        Some(id) => ui.line(format!("Remembered as {}.", id.short())),
        None => ui.line("Dismissed."),
    })
}

pub(in crate::cli) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Run(input) => ui.result(&session.call(input)?, show_suggested),
        Command::List => ui.result(&session.call(Suggestions)?, |ui, all| list(ui, all)),
        Command::Accept(input) => settle(SettleSuggestion { accepts: true, ..input }, session, ui),
        Command::Dismiss(input) => settle(input, session, ui),
    }
}
