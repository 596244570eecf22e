//! `conflicts`: what two devices changed while apart.

use meshnode_memory::{Field, Written};
use meshnode_operations::ops::{ConflictEntry, Conflicts, NoSuchConflict, Settle, VersionEntry};
use meshnode_proto::IdPrefix;
use meshnode_session::Session;

use super::{Done, memories};
use crate::cli::{Ui, bounds::Honours, text};

/// How many characters of a script, soul or skill are listed.
const LISTED_TEXT: usize = 200;
/// How many characters of what goes with it are listed.
const LISTED_DETAIL: usize = 40;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List them; this is the default
    List,
    /// Print each version in full
    #[command(after_help = "Example:\n  meshnode conflicts show 3f9a")]
    Show {
        /// The id that `conflicts` lists, or its first digits
        id: IdPrefix,
    },
    /// Keep one version; writing a new one settles a conflict too
    #[command(after_help = "Example:\n  meshnode conflicts settle 3f9a --keep 2")]
    Settle(Settle),
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours {
    stacks_and_context: &["conflicts list", "conflicts show", "conflicts settle"],
    ..Honours::NONE
};

/// The number of `version`, which is at `index` in its conflict. The first is the one that holds.
fn number(version: &VersionEntry, index: usize) -> String {
    format!("{}{}", version.number, if index == 0 { " (current)" } else { "" })
}

/// What `version` says, in words.
fn value(conflict: &ConflictEntry, version: &VersionEntry) -> String {
    match &version.value {
        Written(Field::Text, Some(text), ..) => text.texts().concat(),
        Written(Field::Forgotten, Some(_), ..) => "forget it".to_owned(),
        Written(Field::Forgotten, None, ..) => "keep it, as this device changed it".to_owned(),
        Written(field, Some(value), ..) => format!("{field} {}", field.spell(value)),
        _ if conflict.name.is_some() => "(removed)".to_owned(),
        Written(field, None, ..) => format!("no {field}"),
    }
}

/// What is in conflict, as in "soul keeper of wren".
fn title(conflict: &ConflictEntry) -> String {
    let name = conflict.name.clone().unwrap_or_else(|| conflict.id.short());
    let whose = conflict.agent.as_ref().map(|agent| format!(" of {agent}")).unwrap_or_default();
    format!("{} {name}{whose}", conflict.of)
}

/// A memory's value, or the start of a longer text under its title.
fn gist(conflict: &ConflictEntry, version: &VersionEntry) -> String {
    if conflict.name.is_none() {
        return value(conflict, version);
    }
    let detail =
        version.detail.as_ref().map(|detail| format!(" ({})", text::cut(detail, LISTED_DETAIL)));
    let start = text::cut(&value(conflict, version), LISTED_TEXT);
    format!("{}{}: {start}", title(conflict), detail.unwrap_or_default())
}

fn list(session: &mut Session, ui: &mut Ui) -> Done {
    ui.result(&session.call(Conflicts)?, |ui, conflicts| {
        let rows = conflicts.iter().flat_map(|conflict| {
            conflict.versions.iter().enumerate().map(move |(index, version)| {
                [
                    conflict.id.short(),
                    number(version, index),
                    version.device.clone().unwrap_or_default(),
                    version.time.map(text::local).unwrap_or_default(),
                    gist(conflict, version),
                ]
            })
        });
        ui.table(["ID", "VERSION", "DEVICE", "TIME", "VALUE"], rows)?;
        if conflicts.is_empty() {
            ui.note("There are no conflicts.");
        } else {
            ui.note(
                "Read the versions with `meshnode conflicts show ID`. \
                 Keep one with `meshnode conflicts settle ID --keep VERSION`, or write a new one.",
            );
        }
        Ok(())
    })
}

fn show(id: &IdPrefix, session: &mut Session, ui: &mut Ui) -> Done {
    let mut conflicts = session.call(Conflicts)?;
    conflicts.retain(|conflict| id.matches(&conflict.id));
    if conflicts.is_empty() {
        return Err(NoSuchConflict(id.clone()).into());
    }
    ui.result(&conflicts, |ui, conflicts| {
        for conflict in conflicts {
            for (index, version) in conflict.versions.iter().enumerate() {
                ui.fields(&[
                    ("Version", format!("{} of the {}", number(version, index), title(conflict))),
                    ("Device", version.device.clone().unwrap_or_default()),
                    ("Time", version.time.map(text::local).unwrap_or_default()),
                    ("About", version.detail.clone().unwrap_or_default()),
                ])?;
                ui.block(value(conflict, version).trim_end())?;
                ui.line("")?;
            }
        }
        Ok(())
    })
}

pub(super) fn run(args: Args, session: &mut Session, ui: &mut Ui) -> Done {
    match args.command {
        None | Some(Command::List) => list(session, ui),
        Some(Command::Show { id }) => show(&id, session, ui),
        Some(Command::Settle(input)) => {
            memories::changed(ui, &session.call(input)?, "Settled ID.", "ID was already settled.")
        }
    }
}
