use std::io::{self, IsTerminal};

use meshnode_operations::ops::{RemoveSecret, SecretEntry, Secrets, SetSecret};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, ui::fill_from_stdin};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store one on this device; it is asked for, or read from standard input
    #[command(after_help = "\
Example:
  meshnode secret set RESTIC_PASSWORD
  meshnode job add backup --cron @daily --secret RESTIC_PASSWORD -- restic backup /srv")]
    Set {
        /// Its name, which is that of the variable that a job gets
        name: String,
    },
    /// List their names
    List,
    /// Clear one from this device
    Remove(RemoveSecret),
}

pub fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Set { name } => {
            let mut value = "-".to_owned();
            match io::stdin().is_terminal() {
                true => value = rpassword::prompt_password("Its value, which is not shown: ")?,
                false => fill_from_stdin(&mut value)?,
            }
            ui.result(&session.call(SetSecret { name, value })?, |ui, it| {
                ui.say(format!(
                    "Stored {0}, on this device only. A job gets it with --secret {0}.",
                    it.name
                ))
            })
        }
        Command::List => ui.result(&session.call(Secrets)?, |ui, all| {
            ui.list(
                "This device has no secrets. `meshnode secret set NAME` stores one.",
                ["NAME", "JOBS"],
                all.iter().map(|it: &SecretEntry| [it.name.clone(), it.jobs.join(", ")]),
            )
        }),
        Command::Remove(input) => {
            let used = session
                .call(Secrets)?
                .into_iter()
                .find(|it| it.name == input.name.trim() && !it.jobs.is_empty());
            if let Some(SecretEntry { name, jobs }) = used {
                ui.require(&format!(
                    "{} cannot start without {name}, which is in no backup. Clear it?",
                    jobs.join(", ")
                ))?;
            }
            ui.result(&session.call(input)?, |ui, it| {
                ui.say(format!("Cleared {}.", it.name))?;
                it.jobs.iter().try_for_each(|job| ui.say(format!("{job} cannot start without it.")))
            })
        }
    }
}
