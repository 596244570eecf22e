//! The command line: parses arguments, calls operations, and renders their results.

mod args;
mod commands;
mod failure;
mod progress;
mod table;
mod text;
mod ui;

use std::process::ExitCode;

use args::Args;
use clap::Parser;
use failure::Failure;
use ui::Ui;

/// Runs the program.
pub fn main() -> ExitCode {
    let args = Args::parse();
    let mut ui = Ui::new(args.global.json, args.global.yes);
    let done = commands::run(args.command, &args.global, &mut ui);
    let flushed = ui.flush().map_err(Failure::from);
    match done.and(flushed) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(&mut ui),
    }
}
