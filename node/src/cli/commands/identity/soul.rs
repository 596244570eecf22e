//! `soul` and `skill`: the blueprints that an agent follows.

use std::io;

use meshnode_identity::{Thousandths, blueprint::Sort, persona::Anchor};
use meshnode_operations::ops::{
    BlueprintEntry, Blueprints, InstallBlueprint, RemoveBlueprint, SetAnchor, ShowBlueprint,
    SoulHistory, SwitchEntry, SwitchSoul,
};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, bounds::Honours, text};

/// What souls and skills have in common.
#[derive(clap::Subcommand)]
pub enum Library {
    /// Install one from a file, in place of any of its name
    Install(InstallBlueprint),
    /// List the agent's
    List,
    /// Print one in full
    Show {
        /// Its name
        name: String,
    },
    /// Uninstall one
    Remove {
        /// Its name
        name: String,
    },
}

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(flatten)]
    Library(Library),
    /// Have the agent wear another
    #[command(after_help = "Example:\n  meshnode soul switch keeper --reason \"night shift\"")]
    Switch(SwitchSoul),
    /// List the changes of soul
    History,
    /// Show or change the mood that the agent starts from
    #[command(after_help = "Example:\n  meshnode soul anchor --warmth 7 --phrase \"Start gently\"")]
    Anchor(SetAnchor),
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours {
    context: &["skill*", "soul install", "soul list", "soul show", "soul remove"],
    ..Honours::NONE
};

fn install(input: InstallBlueprint, session: &mut Session, ui: &mut Ui) -> Done {
    let sort = input.sort;
    let installed = session.call(input)?;
    if installed.masked {
        ui.warn("what looked like a credential was masked");
    }
    let is_unworn_soul = sort == Sort::Soul && !installed.active;
    let next = if is_unworn_soul { " `meshnode soul switch` puts it on." } else { "" };
    ui.result(&installed, |ui, installed| {
        ui.say(format!("Installed the {sort} {}.{next}", installed.content.name))
    })
}

fn blueprint_row(blueprint: &BlueprintEntry) -> [String; 3] {
    let content = &blueprint.content;
    let worn = if blueprint.active { " (worn)" } else { "" };
    [blueprint.id.short(), format!("{}{worn}", content.name), content.summary.clone()]
}

fn print_blueprint(ui: &mut Ui, blueprint: &BlueprintEntry) -> io::Result<()> {
    let content = &blueprint.content;
    let grants: Vec<_> = content.grants.iter().map(String::as_str).collect();
    ui.fields(&[
        ("Name", content.name.clone()),
        ("Summary", content.summary.clone()),
        ("Granted to", grants.join(", ")),
    ])?;
    ui.line("")?;
    ui.block(&content.text)
}

/// Runs a command on the agent's souls or on its skills, as `sort` says.
pub fn library(command: Library, sort: Sort, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Library::Install(input) => install(InstallBlueprint { sort, ..input }, session, ui),
        Library::List => ui.result(&session.call(Blueprints(sort))?, |ui, blueprints| {
            ui.list(
                &format!("The agent has none. `meshnode {sort} install FILE` installs one."),
                ["ID", "NAME", "SUMMARY"],
                blueprints.iter().map(blueprint_row),
            )
        }),
        Library::Show { name } => {
            ui.result(&session.call(ShowBlueprint(sort, name))?, print_blueprint)
        }
        Library::Remove { name } => {
            ui.result(&session.call(RemoveBlueprint(sort, name))?, |ui, removed| {
                ui.advise(format!(
                    "Removed the {sort} {}. `meshnode erase {}` would destroy its text.",
                    removed.content.name,
                    removed.id.short()
                ))
            })
        }
    }
}

fn worn_soul(switch: &SwitchEntry) -> &str {
    switch.soul.as_deref().unwrap_or("no soul")
}

fn switch_row(switch: &SwitchEntry) -> [String; 3] {
    [text::local(switch.time), worn_soul(switch).to_owned(), switch.reason.clone()]
}

fn out_of_ten(score: Option<Thousandths>) -> String {
    score.map(|score| format!("{score} of 10")).unwrap_or_default()
}

fn print_anchor(ui: &mut Ui, anchor: &Anchor) -> io::Result<()> {
    if *anchor == Anchor::default() {
        ui.advise("The agent has no anchor. `meshnode soul anchor --help` shows how to set one.")?;
    }
    ui.fields(&[
        ("Warmth", out_of_ten(anchor.warmth)),
        ("Trust", out_of_ten(anchor.trust)),
        ("Connection", out_of_ten(anchor.connection)),
        ("Phrase", anchor.phrase.clone().unwrap_or_default()),
        ("Feeling", anchor.feeling.clone().unwrap_or_default()),
    ])
}

pub fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Library(command) => library(command, Sort::Soul, session, ui),
        Command::Switch(input) => ui.result(&session.call(input)?, |ui, switch| {
            ui.say(format!("The agent wears {}, from its next `load`.", worn_soul(switch)))
        }),
        Command::History => ui.result(&session.call(SoulHistory)?, |ui, switches| {
            ui.list(
                "The agent has never switched. `meshnode soul switch NAME` does.",
                ["TIME", "SOUL", "REASON"],
                switches.iter().map(switch_row),
            )
        }),
        Command::Anchor(input) => ui.result(&session.call(input)?, print_anchor),
    }
}
