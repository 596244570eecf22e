//! `secret`: storing this device's secrets.

use std::io::{self, IsTerminal};

use meshnode_operations::ops::{RemoveSecret, SecretEntry, Secrets, SetSecret};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, bounds::Honours, ui::fill_from_stdin};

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

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours::NONE;

pub fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Set { name } => set(name, session, ui),
        Command::List => ui.result(&session.call(Secrets)?, |ui, secrets| {
            let row = |secret: &SecretEntry| [secret.name.clone(), secret.jobs.join(", ")];
            ui.list(
                "This device has no secrets. `meshnode secret set NAME` stores one.",
                ["NAME", "JOBS"],
                secrets.iter().map(row),
            )
        }),
        Command::Remove(input) => remove(input, session, ui),
    }
}

fn set(name: String, session: &mut Session, ui: &mut Ui) -> Done {
    let value = if io::stdin().is_terminal() {
        rpassword::prompt_password("Its value, which is not shown: ")?
    } else {
        let mut value = "-".to_owned();
        fill_from_stdin(&mut value)?;
        value
    };
    ui.result(&session.call(SetSecret { name, value })?, |ui, SecretEntry { name, .. }| {
        ui.say(format!("Stored {name}, on this device only. A job gets it with --secret {name}."))
    })
}

fn remove(input: RemoveSecret, session: &mut Session, ui: &mut Ui) -> Done {
    let secrets = session.call(Secrets)?;
    let meant = secrets.into_iter().find(|secret| secret.name == input.name.trim());
    if let Some(SecretEntry { name, jobs }) = meant
        && !jobs.is_empty()
    {
        let jobs = jobs.join(", ");
        ui.require(&format!(
            "{jobs} cannot start without {name}, which is in no backup. Clear it?"
        ))?;
    }
    ui.result(&session.call(input)?, |ui, secret| {
        ui.say(format!("Cleared {}.", secret.name))?;
        secret.jobs.iter().try_for_each(|job| ui.say(format!("{job} cannot start without it.")))
    })
}
