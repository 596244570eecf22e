use meshnode_memory::{Field, Written};

use super::{Done, memories};
use crate::{
    Node,
    cli::{Ui, text},
    ops::{Conflicts, Settle, VersionEntry},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List them; this is the default
    List,
    /// Keep one version; `edit` with a new text settles a conflict too
    #[command(after_help = "Example:\n  meshnode conflicts settle 3f9a --keep 2")]
    Settle(Settle),
}

pub(super) fn run(args: Args, node: &mut Node, ui: &mut Ui) -> Done {
    if let Some(Command::Settle(input)) = args.command {
        return memories::changed(ui, &node.call(input)?, "Settled ID.", "ID was already settled.");
    }
    ui.result(&node.call(Conflicts)?, |ui, conflicts| {
        let rows = conflicts.iter().flat_map(|conflict| {
            conflict.versions.iter().enumerate().map(|(index, version): (_, &VersionEntry)| {
                [
                    conflict.id.short(),
                    format!("{}{}", version.number, if index == 0 { " (current)" } else { "" }),
                    version.device.clone().unwrap_or_default(),
                    version.time.map(text::local).unwrap_or_default(),
                    match &version.value {
                        Written(Field::Text, Some(text), ..) => text.texts().concat(),
                        Written(field, Some(value), ..) => format!("{field} {}", field.spell(value)),
                        Written(field, None, ..) => format!("no {field}"),
                    },
                ]
            })
        });
        ui.table(["ID", "VERSION", "DEVICE", "TIME", "VALUE"], rows)?;
        ui.note(match conflicts.is_empty() {
            true => "There are no conflicts.",
            false => "Keep a version with `meshnode conflicts settle ID --keep VERSION`, or write a new one with `meshnode edit`.",
        });
        Ok(())
    })
}
