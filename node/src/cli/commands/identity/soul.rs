use meshnode_identity::blueprint::Sort;
use meshnode_operations::ops::{
    BlueprintEntry, Blueprints, InstallBlueprint, RemoveBlueprint, SetAnchor, ShowBlueprint,
    SoulHistory, SwitchEntry, SwitchSoul,
};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, text};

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

pub fn library(command: Library, sort: Sort, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Library::Install(input) => {
            let installed = session.call(InstallBlueprint { sort, ..input })?;
            if installed.masked {
                ui.warn("what looked like a credential was masked");
            }
            ui.result(&installed, |ui, it| {
                let next = if sort == Sort::Soul && !it.active {
                    " `meshnode soul switch` puts it on."
                } else {
                    ""
                };
                ui.say(format!("Installed the {sort} {}.{next}", it.content.name))
            })
        }
        Library::List => ui.result(&session.call(Blueprints(sort))?, |ui, all| {
            let row = |it: &BlueprintEntry| {
                let worn = if it.active { " (worn)" } else { "" };
                [it.id.short(), format!("{}{worn}", it.content.name), it.content.summary.clone()]
            };
            ui.list(
                &format!("The agent has none. `meshnode {sort} install FILE` installs one."),
                ["ID", "NAME", "SUMMARY"],
                all.iter().map(row),
            )
        }),
        Library::Show { name } => ui.result(&session.call(ShowBlueprint(sort, name))?, |ui, it| {
            let grants = Vec::from_iter(it.content.grants.iter().cloned()).join(", ");
            ui.fields(&[
                ("Name", it.content.name.clone()),
                ("Summary", it.content.summary.clone()),
                ("Granted to", grants),
            ])?;
            ui.line("").and_then(|()| ui.block(&it.content.text))
        }),
        Library::Remove { name } => {
            ui.result(&session.call(RemoveBlueprint(sort, name))?, |ui, it| {
                ui.advise(format!(
                    "Removed the {sort} {}. `meshnode erase {}` would destroy its text.",
                    it.content.name,
                    it.id.short()
                ))
            })
        }
    }
}

pub fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    let soul = |it: &SwitchEntry| it.soul.clone().unwrap_or_else(|| "no soul".to_owned());
    match command {
        Command::Library(command) => library(command, Sort::Soul, session, ui),
        Command::Switch(input) => ui.result(&session.call(input)?, |ui, it| {
            ui.say(format!("The agent wears {}, from its next `load`.", soul(it)))
        }),
        Command::History => ui.result(&session.call(SoulHistory)?, |ui, all| {
            ui.list(
                "The agent has never switched. `meshnode soul switch NAME` does.",
                ["TIME", "SOUL", "REASON"],
                all.iter().map(|it| [text::local(it.time), soul(it), it.reason.clone()]),
            )
        }),
        Command::Anchor(input) => ui.result(&session.call(input)?, |ui, it| {
            let [warmth, trust, connection] = [it.warmth, it.trust, it.connection]
                .map(|score| score.map(|score| format!("{score} of 10")).unwrap_or_default());
            let [phrase, feeling] =
                [&it.phrase, &it.feeling].map(|text| text.clone().unwrap_or_default());
            if *it == Default::default() {
                ui.advise(
                    "The agent has no anchor. `meshnode soul anchor --help` shows how to set one.",
                )?;
            }
            ui.fields(&[
                ("Warmth", warmth),
                ("Trust", trust),
                ("Connection", connection),
                ("Phrase", phrase),
                ("Feeling", feeling),
            ])
        }),
    }
}
