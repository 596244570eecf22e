//! Writing notes.

use std::collections::BTreeSet;

use meshnode_proto::{EntityId, EventId, IdPrefix, fold::Condition};
use meshnode_store::{Entity, Step, View, Writer};
use serde::Serialize;

use super::{
    Conflict, Importance, MAX_TAGS, Memory, Note, Value, Written, find,
    rules::{Change, Create, Forget, Recover},
    state::check_tags,
};
use crate::{Error, Result};

/// The result of a write.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Changed {
    /// The memory.
    pub id: EntityId,
    /// The event, or `None` if the memory was already as asked.
    pub event: Option<EventId>,
}

/// The fields to change.
#[derive(Debug, Default)]
pub struct Edit {
    /// A new text.
    pub text: Option<String>,
    /// A new importance.
    pub importance: Option<Importance>,
    /// Tags to add.
    pub tag: BTreeSet<String>,
    /// Tags to take off.
    pub untag: BTreeSet<String>,
}

/// Writes a new note.
pub fn remember(writer: &mut Writer, note: Note) -> Result<Changed> {
    check_tags(&note.tags, MAX_TAGS)?;
    note.check()?;
    let id = writer.new_id();
    Ok(Changed { id, event: Some(writer.commit(id, &Create(note))?) })
}

/// Changes a note. Setting a field also settles its conflict, if it has one.
pub fn edit(writer: &mut Writer, id: &IdPrefix, edit: Edit) -> Result<Changed> {
    let Memory { id, note, .. } = find(writer, id)?;
    let mut change = Change {
        tag: &edit.tag - &note.tags,
        untag: &edit.untag & &note.tags,
        stamp: writer.random_stamp(),
        ..Change::default()
    };
    if !change.tag.is_empty() {
        check_tags(&(&(&note.tags - &change.untag) | &change.tag), MAX_TAGS)?;
    }
    for value in
        edit.text.map(Value::Text).into_iter().chain(edit.importance.map(Value::Importance))
    {
        value.check()?;
        let present = note.present(&value);
        let rivals = note.rivals.iter().filter(|rival| rival.0.field() == value.field());
        if present.0 != value || rivals.clone().next().is_some() {
            change.replaces.extend(rivals.chain([&present]).map(Written::fingerprint));
            change.set.push(value);
        }
    }
    let is_needed = !(change.set.is_empty() && change.tag.is_empty() && change.untag.is_empty());
    Ok(Changed { id, event: is_needed.then(|| writer.commit(id, &change)).transpose()? })
}

/// Forgets or recovers a note.
pub fn set_forgotten(writer: &mut Writer, id: &IdPrefix, forgotten: bool) -> Result<Changed> {
    let Memory { id, note, .. } = find(writer, id)?;
    let event = match forgotten {
        _ if note.forgotten == forgotten => None,
        true => Some(writer.commit(id, &Forget {})?),
        false => Some(writer.commit(id, &Recover {})?),
    };
    Ok(Changed { id, event })
}

/// Settles one conflict of a note by keeping a [version](super::Version), given by its number.
pub fn settle(writer: &mut Writer, id: &IdPrefix, keep: usize) -> Result<Changed> {
    let memory = find(writer, id)?;
    let versions: Vec<_> =
        Conflict::of(writer, &memory)?.into_iter().flat_map(|c| c.versions).collect();
    let count = versions.len();
    let kept = match versions.into_iter().find(|version| version.number == keep) {
        Some(version) => version.value,
        None if count == 0 => return Err(Error::NoConflict(memory.id)),
        None => return Err(Error::NoSuchVersion(count)),
    };
    let choice = match kept {
        Value::Text(text) => Edit { text: Some(text), ..Edit::default() },
        Value::Importance(importance) => Edit { importance: Some(importance), ..Edit::default() },
    };
    edit(writer, id, choice)
}

/// What a copy of a note from elsewhere holds that the note here never has. Neither is known to
/// be the later, so a new text or importance is written as a conflict.
pub(crate) struct Difference {
    change: Change,
    forgotten: bool,
}

impl Difference {
    /// `None` if there is nothing, or if the note here cannot be changed.
    pub fn between(view: &View, here: &Entity, copy: &Note) -> Result<Option<Self>> {
        let rivals = copy.rivals.iter().map(|rival| rival.0.clone());
        let importance = (copy.importance != Importance::default())
            .then_some(Value::Importance(copy.importance));
        let set = rivals.chain([Value::Text(copy.text.clone())]).chain(importance).collect();
        let mut new = Self {
            change: Change { set, tag: copy.tags.clone(), ..Change::default() },
            forgotten: copy.forgotten,
        };
        view.history(here, |step: Step<Note>| {
            let Some(note) = step.state else { return };
            new.change.set.retain(|value| {
                note.present(value).0 != *value && note.rivals.iter().all(|rival| rival.0 != *value)
            });
            new.change.tag.retain(|tag| !note.tags.contains(tag));
            new.forgotten &= !note.forgotten;
        })?;
        let is_any = new.forgotten || !new.change.set.is_empty() || !new.change.tag.is_empty();
        Ok((is_any && here.fold.condition == Condition::Whole).then_some(new))
    }

    pub fn write(mut self, writer: &mut Writer, id: EntityId) -> Result<()> {
        if !self.change.set.is_empty() || !self.change.tag.is_empty() {
            self.change.stamp = writer.random_stamp();
            // An importance that nobody chose is no rival.
            self.change
                .replaces
                .insert(Written(Value::Importance(Importance::default()), 0).fingerprint());
            writer.commit(id, &self.change)?;
        }
        self.forgotten.then(|| writer.commit(id, &Forget {})).transpose()?;
        Ok(())
    }
}
