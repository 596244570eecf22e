//! The command line: parses arguments, calls operations, and renders their results.

mod args;
mod bounds;
mod commands;
mod failure;
mod files;
mod help;
mod invocation;
mod progress;
mod table;
mod text;
mod ui;
mod upgrade;

use args::Args;
use bounds::Bounds;
use clap::{CommandFactory, FromArgMatches};
use failure::Failure;
use invocation::Invocation;
use ui::Ui;

/// Runs the program.
pub fn main() -> ! {
    // The definition with the grouped help is slower to make, so it is used only to explain a refusal.
    let matches =
        Args::command().try_get_matches().unwrap_or_else(|_| help::command().get_matches());
    let args = Args::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let mut ui = Ui::new(args.global.json, args.global.yes);
    let bounds = Bounds::of(&matches);
    let invocation = Invocation { global: &args.global, bounds: &bounds, ui: &mut ui };
    let done = commands::groups::run(args.command, invocation);
    let flushed = ui.flush().map_err(Failure::from);
    let code = match done.and(flushed) {
        Ok(()) => 0,
        Err(failure) => failure.report(&mut ui),
    };
    // An ordinary exit has SQLCipher overwrite its keys while other threads may still be using them.
    meshnode_platform::process::exit_at_once(code)
}
