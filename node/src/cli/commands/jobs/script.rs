//! `script`: storing the scripts that jobs run.

use std::{
    io,
    path::{Path, PathBuf},
};

use meshnode_jobs::Script;
use meshnode_operations::ops::{
    AddScript, RemoveScript, ScriptEntry, ScriptWritten, Scripts, ShowScript, WriteScript,
};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Failure, Ui, bounds::Honours, files::read_decoded};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store a script, on every device
    #[command(
        visible_alias = "create",
        after_help = "\
A first line of #! names its interpreter, which is else python3 for .py, or sh.

Example:
  meshnode script add prune.sh ./prune.sh
  meshnode job add prune --cron @weekly --script prune.sh"
    )]
    Add(Writing),
    /// Replace its text; its jobs then wait for approval again
    Edit(Writing),
    /// Print one
    #[command(visible_alias = "read")]
    Show(ShowScript),
    /// List them
    List,
    /// Delete one that no job runs
    #[command(visible_alias = "delete")]
    Remove(RemoveScript),
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours { context: &["script*"], ..Honours::NONE };

#[derive(clap::Args)]
pub struct Writing {
    /// Its name, of letters, digits, dots, hyphens and underscores
    name: String,
    /// The file with its text; `-` reads standard input
    file: PathBuf,
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Keep what looks like a credential in it, for every device to have
    #[arg(long)]
    unmasked: bool,
}

pub fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Add(Writing { name, file, description, unmasked }) => {
            let text = read_script(&file)?;
            ui.result(&session.call(AddScript { name, text, description, unmasked })?, stored)
        }
        Command::Edit(Writing { name, file, description, unmasked }) => {
            let text = read_script(&file)?;
            let input = WriteScript { name, text, description, unmasked, replaces: true };
            ui.result(&session.call(input)?, stored)
        }
        Command::Show(input) => ui.result(&session.call(input)?, show),
        Command::List => ui.result(&session.call(Scripts)?, |ui, scripts| list(ui, scripts)),
        Command::Remove(input) => ui.result(&session.call(input)?, |ui, script| {
            ui.say(format!("Deleted {}.", script.name))
        }),
    }
}

fn read_script(file: &Path) -> Result<String, Failure> {
    // A file in UTF-16, or with other line ends, may be twice as long as what is stored.
    let bytes = read_decoded(file, 2 * Script::MAX_BYTES)?;
    String::from_utf8(bytes)
        .map_err(|_| Failure::new("the script is not UTF-8 text", "convert it to UTF-8"))
}

fn stored(ui: &mut Ui, script: &ScriptWritten) -> io::Result<()> {
    ui.say(format!("Stored {}.", script.name))?;
    for job in &script.waiting {
        ui.advise(format!("{job} waits for `meshnode job approve {job}` on its device."))?;
    }
    Ok(())
}

fn show(ui: &mut Ui, script: &ScriptEntry) -> io::Result<()> {
    // A terminal is kept from control characters, and a pipe gets the text as it is.
    match ui.width {
        Some(_) => ui.block(&script.text),
        None => ui.line(script.text.strip_suffix('\n').unwrap_or(&script.text)),
    }
}

fn list(ui: &mut Ui, scripts: &[ScriptEntry]) -> io::Result<()> {
    let row = |script: &ScriptEntry| {
        [script.name.clone(), script.id.short(), script.jobs.join(", "), script.description.clone()]
    };
    ui.list(
        "There are no scripts. `meshnode script add NAME FILE` stores one.",
        ["NAME", "ID", "JOBS", "DESCRIPTION"],
        scripts.iter().map(row),
    )
}
