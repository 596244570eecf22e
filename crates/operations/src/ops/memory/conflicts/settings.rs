//! The settings of a job, an anchor or an agent that two devices changed while apart. Only the owner
//! is shown them.

use meshnode_error::Result;
use meshnode_identity::{
    Agent,
    persona::{Anchor, Persona, Profile},
};
use meshnode_jobs::{Edit as JobEdit, Job};
use meshnode_memory::{
    Changed, Error as MemoryError, Field, Lens, Value, Written,
    setting_conflicts::{self, SettingConflict},
};
use meshnode_proto::{EntityId, EventId, Rule};
use meshnode_session::names::Names;
use meshnode_store::{View, Writer};

use super::{ConflictEntry, ConflictSubject, Settle, VersionEntry};

/// A rule whose payload sets each field that is not null.
trait Patch: Rule + Default {
    /// What `conflicts` calls the entity.
    const SUBJECT: ConflictSubject;
    /// The fields that are maps, whose keys are set one by one.
    const MAPS: &'static [&'static str] = &[];
}

impl Patch for JobEdit {
    const SUBJECT: ConflictSubject = ConflictSubject::Job;
    const MAPS: &'static [&'static str] = &["environment", "secrets"];
}

impl Patch for Anchor {
    const SUBJECT: ConflictSubject = ConflictSubject::Anchor;
}

impl Patch for Profile {
    const SUBJECT: ConflictSubject = ConflictSubject::Agent;
}

/// Adds the conflicts of the entity `id`, which is called `name`, to `all`. Its versions are numbered
/// on from those that `all` has of it.
fn add_entries<P: Patch>(
    view: &View,
    id: EntityId,
    name: &str,
    all: &mut Vec<ConflictEntry>,
) -> Result<()> {
    for SettingConflict { setting, writes } in setting_conflicts::find::<P>(view, id, P::MAPS)? {
        let names = Names::of(view)?;
        let earlier: usize =
            all.iter().filter(|entry| entry.id == id).map(|entry| entry.versions.len()).sum();
        let versions = writes.iter().enumerate().map(|(index, write)| VersionEntry {
            number: earlier + index + 1,
            value: Written(Field::Text, Some(Value::Text(write.words())), 0),
            detail: Some(setting.to_string()),
            event: Some(write.event),
            device: Some(names.get(write.author)),
            time: Some(write.time),
        });
        all.push(ConflictEntry {
            id,
            of: P::SUBJECT,
            name: Some(name.to_owned()),
            agent: None,
            field: Field::Text.name(),
            versions: versions.collect(),
        });
    }
    Ok(())
}

/// The conflicts of settings that `lens` is shown.
pub(super) fn in_conflict(view: &View, lens: &Lens) -> Result<Vec<ConflictEntry>> {
    let mut all = Vec::new();
    if !lens.sees_all() {
        return Ok(all);
    }
    for (id, job) in Job::all(view)? {
        add_entries::<JobEdit>(view, id, &job.name, &mut all)?;
    }
    for (agent_id, agent) in Agent::all(view)? {
        let id = Persona::id(view, agent_id);
        add_entries::<Anchor>(view, id, &agent.name, &mut all)?;
        add_entries::<Profile>(view, id, &agent.name, &mut all)?;
    }
    Ok(all)
}

/// Writes the version `kept` of a setting again.
fn write_again<P: Patch>(
    writer: &mut Writer,
    id: EntityId,
    kept: &VersionEntry,
) -> Result<Option<EventId>> {
    for SettingConflict { setting, writes } in setting_conflicts::find::<P>(writer, id, P::MAPS)? {
        // One event may have written several settings.
        if kept.detail != Some(setting.to_string()) {
            continue;
        }
        if let Some(write) = writes.iter().find(|write| Some(write.event) == kept.event) {
            return Ok(Some(setting_conflicts::settle::<P>(writer, id, &setting, write)?));
        }
    }
    Ok(None)
}

/// Settles the conflict that `input` names, if it is one of a setting and `lens` is shown it.
pub(super) fn settle(writer: &mut Writer, lens: &Lens, input: &Settle) -> Result<Option<Changed>> {
    let mut conflicts = in_conflict(writer, lens)?;
    conflicts.retain(|conflict| input.id.matches(&conflict.id));
    let Some(id) = conflicts.first().map(|conflict| conflict.id) else { return Ok(None) };
    // This fails if the digits start another id too.
    writer.find_entity(&input.id)?;
    for conflict in &conflicts {
        if let Some(kept) = conflict.versions.iter().find(|version| version.number == input.keep) {
            let event = match conflict.of {
                JobEdit::SUBJECT => write_again::<JobEdit>(writer, id, kept)?,
                Anchor::SUBJECT => write_again::<Anchor>(writer, id, kept)?,
                _ => write_again::<Profile>(writer, id, kept)?,
            };
            return Ok(Some(Changed::new(id, event)));
        }
    }
    let count = conflicts.iter().map(|conflict| conflict.versions.len()).sum();
    Err(MemoryError::NoSuchVersion(count).into())
}
