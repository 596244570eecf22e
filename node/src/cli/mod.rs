//! The command line: parses arguments, calls operations, and renders their results.

mod args;
mod bounds;
mod commands;
mod failure;
mod files;
mod help;
mod progress;
mod table;
mod text;
mod ui;
mod upgrade;

use args::Args;
use bounds::Bounds;
use clap::{CommandFactory, FromArgMatches};
use failure::Failure;
use ui::Ui;

/// Runs the program.
pub fn main() -> ! {
    let matches =
        Args::command().try_get_matches().unwrap_or_else(|_| help::command().get_matches());
    let args = Args::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let mut ui = Ui::new(args.global.json, args.global.yes);
    let done = commands::run(args.command, &args.global, &Bounds::of(&matches), &mut ui);
    let flushed = ui.flush().map_err(Failure::from);
    let code = done.and(flushed).map_or_else(|failure| failure.report(&mut ui), |()| 0);
    // An ordinary exit has SQLCipher overwrite its keys while other threads may still be using them.
    signal_hook::low_level::exit(code)
}
