//! `erase`: destroying something for good, and the week in which that can be undone.

use std::{
    io,
    path::{Path, PathBuf},
};

use meshnode_memory::Error as MemoryError;
use meshnode_operations::ops::{
    self, ConfirmErases, Erasable, Erase, Erased, ErasedAlong, HeldEntry, HeldErases, History,
    Related, Show, Synced,
};
use meshnode_proto::IdPrefix;
use meshnode_session::Session;
use serde_json::json;

use super::{Done, sync};
use crate::cli::{Ui, text};

/// How many related records are listed, unless there are more memories among them.
const RELATED_ROWS: usize = 20;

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
    match args.id {
        Some(id) => erase(id, session, ui),
        None if args.held => held(session, ui),
        None => confirm(args.phrase_file.as_deref(), session, ui),
    }
}

fn erase(id: IdPrefix, session: &mut Session, ui: &mut Ui) -> Done {
    ask_first(&id, session, ui)?;
    let erased = session.call(Erase(id))?;
    ui.result(&erased, print_erased)?;
    warn(&erased.synced, ui);
    Ok(())
}

/// Says what would be destroyed, and fails unless the user agrees.
fn ask_first(id: &IdPrefix, session: &mut Session, ui: &mut Ui) -> Done {
    let title = match session.call(Erasable(id.clone()))? {
        Some((_, title)) => title,
        None => match session.call(Show { id: id.clone(), peek: true, at: None }) {
            Ok(shown) => shown.record.entry.memory.text().to_owned(),
            Err(error) if matches!(error.find(), Some(MemoryError::Erased(_))) => return Ok(()),
            // What is void or incomplete has no text to show, but may have content to destroy.
            Err(_) => {
                // This fails if there is no such memory at all.
                session.call(History { id: id.clone() })?;
                return ui.require(&format!("Erase {id} for good, on every device?"));
            }
        },
    };
    if !ui.yes {
        let along = session.call(ErasedAlong(id.clone()))?;
        if ui.is_attended() && !along.is_empty() {
            ui.note("These repeat it, and would go with it:");
            print_related(ui, &along)?;
        }
    }
    ui.require(&format!("Erase \"{}\" for good, on every device?", text::cut(&title, 50)))
}

fn print_erased(ui: &mut Ui, erased: &Erased) -> io::Result<()> {
    ui.say(format!("{} is erased.", erased.id.short()))?;
    if !erased.along.is_empty() {
        let records = text::count(erased.along.len() as u64, "record");
        ui.say(format!("With it went {records} that repeated it."))?;
    }
    if !erased.made_from.is_empty() {
        ui.advise("These were made from it, and stay unless you erase them too:")?;
        print_related(ui, &erased.made_from)?;
    }
    ui.fields(&[
        ("Heard of it", erased.heard.join(", ")),
        ("Not yet", erased.not_heard.join(", ")),
    ])?;
    ui.line("For a week, your other devices keep a copy that only the recovery phrase opens.")?;
    ui.line("Git history, old vaults, backups and other people's copies keep it, encrypted.")
}

/// Prints the memories among `all`, and as many of the other records as there is room for.
fn print_related(ui: &mut Ui, all: &[Related]) -> io::Result<()> {
    let (memories, others): (Vec<_>, Vec<_>) = all.iter().partition(|record| record.of == "memory");
    let shown = all.len().min(RELATED_ROWS.max(memories.len()));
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
    for failure in &synced.failures {
        ui.warn(&format!("a later sync must finish the job: {failure}"));
    }
}

fn held(session: &mut Session, ui: &mut Ui) -> Done {
    let held = session.call(HeldErases)?;
    ui.result(&held, |ui, held| {
        let row = |entry: &HeldEntry| {
            [entry.id.short(), entry.device.clone().unwrap_or_default(), text::local(entry.due)]
        };
        ui.table(["ID", "ERASED BY", "DESTROYED AT"], held.iter().map(row))?;
        if held.is_empty() {
            ui.note("No erased content is kept here.");
        } else {
            ui.note(
                "If these were not yours, `meshnode device remove NAME` offers to undo them. \
                 `meshnode erase --confirm --phrase-file FILE` destroys them now.",
            );
        }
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
