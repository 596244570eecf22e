use std::path::PathBuf;

use meshnode_jobs::Script;
use meshnode_operations::ops::{RemoveScript, ScriptEntry, Scripts, ShowScript, WriteScript};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Failure, Ui, files::read_decoded};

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

fn write(input: Writing, replaces: bool, session: &mut Session, ui: &mut Ui) -> Done {
    let Writing { name, file, description, unmasked } = input;
    let text = String::from_utf8(read_decoded(&file, 2 * Script::MAX_BYTES)?);
    let text =
        text.map_err(|_| Failure::new("the script is not UTF-8 text", "convert it to UTF-8"))?;
    ui.result(
        &session.call(WriteScript { name, text, description, unmasked, replaces })?,
        |ui, it| {
            ui.say(format!("Stored {}.", it.name))?;
            it.waiting.iter().try_for_each(|job| {
                ui.advise(format!("{job} waits for `meshnode job approve {job}` on its device."))
            })
        },
    )
}

pub fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Add(input) => write(input, false, session, ui),
        Command::Edit(input) => write(input, true, session, ui),
        Command::Show(input) => ui.result(&session.call(input)?, |ui, it| match ui.width {
            Some(_) => ui.block(&it.text),
            None => ui.line(it.text.strip_suffix('\n').unwrap_or(&it.text)),
        }),
        Command::List => ui.result(&session.call(Scripts)?, |ui, all| {
            let row = |it: &ScriptEntry| {
                [it.name.clone(), it.id.short(), it.jobs.join(", "), it.description.clone()]
            };
            ui.list(
                "There are no scripts. `meshnode script add NAME FILE` stores one.",
                ["NAME", "ID", "JOBS", "DESCRIPTION"],
                all.iter().map(row),
            )
        }),
        Command::Remove(input) => {
            ui.result(&session.call(input)?, |ui, it| ui.say(format!("Deleted {}.", it.name)))
        }
    }
}
