use std::{
    io,
    path::{Path, PathBuf},
};

use meshnode_memory::Error as MemoryError;
use meshnode_operations::ops::{
    self, ConfirmErases, Erasable, Erase, ErasedAlong, HeldEntry, HeldErases, History, Related,
    Show, Synced,
};
use meshnode_proto::IdPrefix;
use meshnode_session::Session;
use serde_json::json;

use super::{Done, sync};
use crate::cli::{Ui, text};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).args(["id", "held", "confirm"]))]
pub struct Args {
    /// The id of a memory, or of a vector's input, a task, a soul, a skill, a job, a script, an exchange or a suggestion; for one that is already erased, this shows who has heard
    id: Option<IdPrefix>,
    /// List other devices' erases whose content this one still keeps, sealed to the recovery phrase
    #[arg(long)]
    held: bool,
    /// Destroy what this device keeps of erased content now, and not after a week
    #[arg(long)]
    confirm: bool,
    /// The recovery phrase, which --confirm needs for sealed content
    #[arg(long, value_name = "FILE", conflicts_with_all = ["id", "held"])]
    phrase_file: Option<PathBuf>,
}

pub(super) fn run(args: Args, session: &mut Session, ui: &mut Ui) -> Done {
    let Some(id) = args.id else {
        return if args.held {
            held(session, ui)
        } else {
            confirm(args.phrase_file.as_deref(), session, ui)
        };
    };
    let shown = match session.call(Erasable(id.clone()))? {
        Some((_, text)) => Ok(text),
        None => session
            .call(Show { id: id.clone(), peek: true, at: None })
            .map(|shown| shown.record.entry.memory.text().to_owned()),
    };
    match shown {
        Ok(shown) => {
            let along = if ui.yes { Vec::new() } else { session.call(ErasedAlong(id.clone()))? };
            if ui.is_attended() && !along.is_empty() {
                ui.note("These repeat it, and would go with it:");
                related(ui, &along)?;
            }
            ui.require(&format!("Erase \"{}\" for good, on every device?", text::cut(&shown, 50)))?
        }
        Err(error) if matches!(error.find(), Some(MemoryError::Erased(_))) => {}
        // What is void or incomplete has no text to show, but may have content to destroy.
        Err(_) => session
            .call(History { id: id.clone() })
            .map(|_| ui.require(&format!("Erase {id} for good, on every device?")))??,
    }
    let erased = session.call(Erase(id))?;
    ui.result(&erased, |ui, erased| {
        ui.say(format!("{} is erased.", erased.id.short()))?;
        if !erased.along.is_empty() {
            ui.say(format!(
                "With it went {} that repeated it.",
                text::count(erased.along.len() as u64, "record")
            ))?;
        }
        if !erased.made_from.is_empty() {
            ui.advise("These were made from it, and stay unless you erase them too:")?;
            related(ui, &erased.made_from)?;
        }
        ui.fields(&[
            ("Heard of it", erased.heard.join(", ")),
            ("Not yet", erased.not_heard.join(", ")),
        ])?;
        ui.line("For a week, your other devices keep a copy that only the recovery phrase opens.")?;
        ui.line("Git history, old vaults, backups and other people's copies keep it, encrypted.")
    })?;
    warn(&erased.synced, ui);
    Ok(())
}

/// Prints the memories among `all`, and as many of the others as there is room for.
fn related(ui: &mut Ui, all: &[Related]) -> io::Result<()> {
    const ROWS: usize = 20;
    let (memories, others): (Vec<_>, Vec<_>) = all.iter().partition(|record| record.of == "memory");
    let shown = all.len().min(ROWS.max(memories.len()));
    let row =
        |record: &Related| [record.id.short(), record.of.to_owned(), text::cut(&record.text, 80)];
    ui.table(["ID", "KIND", "TEXT"], memories.into_iter().chain(others).take(shown).map(row))?;
    if shown < all.len() {
        ui.say(format!("And {} more.", all.len() - shown))?;
    }
    Ok(())
}

fn warn(synced: &Synced, ui: &mut Ui) {
    sync::warn(synced, ui);
    synced
        .failures
        .iter()
        .for_each(|failure| ui.warn(&format!("a later sync must finish the job: {failure}")));
}

fn held(session: &mut Session, ui: &mut Ui) -> Done {
    ui.result(&session.call(HeldErases)?, |ui, held| {
        let row = |entry: &HeldEntry| [entry.id.short(), entry.device.clone().unwrap_or_default(), text::local(entry.due)];
        ui.table(["ID", "ERASED BY", "DESTROYED AT"], held.iter().map(row))?;
        ui.note(match held.is_empty() {
            true => "No erased content is kept here.",
            false => "If these were not yours, `meshnode device remove NAME` offers to undo them. `meshnode erase --confirm --phrase-file FILE` destroys them now.",
        });
        Ok(())
    })
}

fn confirm(phrase_file: Option<&Path>, session: &mut Session, ui: &mut Ui) -> Done {
    let (count, synced) = match phrase_file {
        Some(file) => session.call(ConfirmErases::with_phrase(ops::read_phrase(file)?))?,
        None => session.call(ConfirmErases)?,
    };
    warn(&synced, ui);
    ui.result(&json!({ "erased": count }), |ui, _| {
        ui.say(format!("Destroyed {}.", text::count(count as u64, "sealed record")))
    })
}
