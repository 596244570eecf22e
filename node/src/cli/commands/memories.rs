//! The commands that write one memory, or sweep many.

use meshnode_memory::{Changed, Field, Value};
use meshnode_operations::ops::{Edit, Forget, Recover, Remember, Sweep, Which};
use meshnode_proto::IdPrefix;
use meshnode_session::Session;

use super::{Done, reading};
use crate::cli::{Failure, Ui, text, ui::fill_from_stdin};

/// How many of the memories that a sweep would take are shown before it asks.
const PREVIEWED: usize = 10;

pub(super) fn remember(input: Remember, session: &mut Session, ui: &mut Ui) -> Done {
    let saved = session.call(input)?;
    let done =
        if saved.existed { "Updated ID, which was already there." } else { "Remembered as ID." };
    changed(ui, &saved, done, "Already remembered as ID.")
}

/// Reports a write: `done` if it took an event, and `already` if it did not. In both, `ID` stands
/// for the memory's id. Then comes whatever else its writer should know.
pub(super) fn changed(ui: &mut Ui, changed: &Changed, done: &str, already: &str) -> Done {
    ui.result(changed, |ui, Changed { id, event, similar, along, .. }| {
        let sentence = if event.is_some() { done } else { already };
        ui.advise(sentence.replace("ID", &id.short()))?;
        if !along.is_empty() {
            let ids: Vec<_> = along.iter().map(|id| id.short()).collect();
            let ids = ids.join(", ");
            ui.say(format!("The same went for what doubles it or was made from it: {ids}."))?;
        }
        for other in similar {
            ui.note(&format!("It is like {}: {}", other.id.short(), text::cut(&other.text, 60)));
        }
        Ok(())
    })?;
    warn_of_privacy(ui, changed);
    Ok(())
}

/// Warns of what a write has masked, and of who can or cannot read it.
fn warn_of_privacy(ui: &mut Ui, changed: &Changed) {
    if !changed.masked.is_empty() {
        let kinds: Vec<_> = changed.masked.iter().copied().collect();
        let kinds = kinds.join(" and a ");
        let remedy = if changed.original_kept {
            let id = changed.id.short();
            let days = meshnode_memory::ORIGINAL_DAYS;
            format!("for {days} days, `meshnode unmask {id}` on this device gives the original")
        } else {
            "to keep it, use `edit` with --unmasked".to_owned()
        };
        ui.warn(&format!("what looked like a {kinds} was masked before saving; {remedy}"));
    }
    if !changed.shared_with.is_empty() {
        ui.warn(&format!("that memory can be read by: {}", changed.shared_with.join(", ")));
    }
    if changed.awaits_consent {
        ui.warn(
            "it is not shared until each of its subjects has agreed; \
             record that with `edit ID --consent NAME`",
        );
    }
}

pub(super) fn edit(mut input: Edit, session: &mut Session, ui: &mut Ui) -> Done {
    if input.is_empty() {
        return Err(Failure::misuse(
            "there is nothing to change",
            "give a new text or a field; `meshnode edit --help` lists them",
        ));
    }
    if let Some(text) = &mut input.text {
        super::refuse_flag(text)?;
        fill_from_stdin(text)?;
    }
    changed(ui, &session.call(input)?, "Changed ID.", "ID already says that.")
}

#[derive(clap::Args)]
pub struct ProtectArgs {
    /// The memory's id, or its first digits
    id: IdPrefix,
    /// Take the protection off
    #[arg(long)]
    off: bool,
}

pub(super) fn protect(
    ProtectArgs { id, off }: ProtectArgs,
    session: &mut Session,
    ui: &mut Ui,
) -> Done {
    if off {
        let edited =
            session.call(Edit { clear: vec![Field::Protected], ..Edit::setting(id, []) })?;
        changed(ui, &edited, "ID is no longer protected.", "ID was not protected.")
    } else {
        let edited = session.call(Edit::setting(id, [(Field::Protected, Value::SET)]))?;
        changed(ui, &edited, "Protected ID.", "ID was already protected.")
    }
}

#[derive(clap::Args)]
pub struct RecoverArgs {
    /// The memory's id, or its first digits; or give filters
    id: Option<IdPrefix>,
    /// List what the filters choose, and change nothing
    #[arg(long, conflicts_with = "id")]
    dry_run: bool,
    #[command(flatten)]
    which: Which,
}

#[derive(clap::Args)]
pub struct ForgetArgs {
    /// On whose word, if not your own; they must be trusted enough
    #[arg(long, value_name = "NAME")]
    asked_by: Option<String>,
    #[command(flatten)]
    chosen: RecoverArgs,
}

impl RecoverArgs {
    /// The one memory that was named, or `None` if there are filters.
    fn id(&self) -> Result<Option<IdPrefix>, Failure> {
        let has_filters = self.which != Which::default();
        match &self.id {
            Some(_) if has_filters => Err(Failure::misuse(
                "an id and filters cannot be given together",
                "give one or the other",
            )),
            None if !has_filters => Err(Failure::misuse(
                "no memory was chosen",
                "give an id, or a filter such as --about NAME",
            )),
            id => Ok(id.clone()),
        }
    }
}

pub(super) fn forget(
    ForgetArgs { asked_by, chosen }: ForgetArgs,
    session: &mut Session,
    ui: &mut Ui,
) -> Done {
    let Some(id) = chosen.id()? else {
        let input = Sweep { which: chosen.which, forgets: true, asked_by, dry_run: chosen.dry_run };
        return sweep(input, session, ui);
    };
    let forgotten = session.call(Forget { id, asked_by })?;
    let done = "Forgot ID. `meshnode recover ID` brings it back.";
    changed(ui, &forgotten, done, "ID was already forgotten.")
}

pub(super) fn recover(args: RecoverArgs, session: &mut Session, ui: &mut Ui) -> Done {
    let Some(id) = args.id()? else {
        let input =
            Sweep { which: args.which, forgets: false, asked_by: None, dry_run: args.dry_run };
        return sweep(input, session, ui);
    };
    changed(ui, &session.call(Recover(id))?, "Recovered ID.", "ID was not forgotten.")
}

fn sweep(input: Sweep, session: &mut Session, ui: &mut Ui) -> Done {
    if !input.dry_run && !ui.yes && ui.is_attended() {
        ask_before_sweep(&input, session, ui)?;
    }
    let verb = match input {
        Sweep { forgets: true, dry_run: true, .. } => "Would forget",
        Sweep { forgets: true, dry_run: false, .. } => "Forgot",
        Sweep { forgets: false, dry_run: true, .. } => "Would recover",
        Sweep { forgets: false, dry_run: false, .. } => "Recovered",
    };
    let really_forgets = input.forgets && !input.dry_run;
    let swept = session.call(input)?;
    ui.result(&swept, |ui, swept| {
        reading::table(ui, &swept.memories)?;
        let mut note = format!("{verb} {}.", text::count(swept.memories.len() as u64, "memory"));
        if really_forgets && !swept.memories.is_empty() {
            note += " `meshnode recover` takes an id or the same filters.";
        }
        ui.note(&note);
        Ok(())
    })?;
    for kept in &swept.protected {
        ui.warn(&format!("{} is protected, and stays", kept.entry.id.short()));
    }
    Ok(())
}

/// Shows the first of the memories that `sweep` would take, and fails unless the user agrees.
fn ask_before_sweep(sweep: &Sweep, session: &mut Session, ui: &mut Ui) -> Done {
    let chosen = session.call(Sweep { dry_run: true, ..sweep.clone() })?.memories;
    if chosen.is_empty() {
        return Ok(());
    }
    reading::table(ui, chosen.iter().take(PREVIEWED))?;
    let more = chosen.len().saturating_sub(PREVIEWED);
    if more > 0 {
        ui.note(&format!("And {more} more, which --dry-run lists."));
    }
    let verb = if sweep.forgets { "Forget" } else { "Recover" };
    ui.require(&format!("{verb} {}?", text::count(chosen.len() as u64, "memory")))
}
