//! The settings of a job, an anchor or an agent that two devices changed while apart. Only the owner
//! is shown them.
//!
//! Each event of these sets some fields, and the state keeps only the last value. So the conflicts are
//! found in the history: they are the writes of one field of which none had seen another.

use std::collections::BTreeMap;

use meshnode_error::Result;
use meshnode_identity::{
    Agent,
    persona::{Anchor, Persona, Profile},
};
use meshnode_jobs::{Edit as JobEdit, Job};
use meshnode_memory::{Changed, Error as MemoryError, Field, Lens, Value, Written};
use meshnode_proto::{DeviceId, EntityId, EventId, Rule, Time, cbor};
use meshnode_session::names::Names;
use meshnode_store::{Ancestry, Step, View, Writer};
use serde_json::{Map, Value as Json, json};

use super::{ConflictEntry, Settle, VersionEntry};

/// A rule whose payload sets each field that is not null.
trait Patch: Rule + Default {
    /// What `conflicts` calls the entity.
    const OF: &'static str;
    /// The fields that are maps, whose keys are set one by one.
    const MAPS: &'static [&'static str] = &[];
}

impl Patch for JobEdit {
    const OF: &'static str = "job";
    const MAPS: &'static [&'static str] = &["environment", "secrets"];
}

impl Patch for Anchor {
    const OF: &'static str = "anchor";
}

impl Patch for Profile {
    const OF: &'static str = "agent";
}

/// A field, and for a map, one of its keys.
type Setting = (String, Option<String>);

/// One write of a setting.
struct Write {
    value: Json,
    author: DeviceId,
    time: Time,
}

/// One setting in conflict.
struct Dispute {
    setting: Setting,
    /// The write that holds, and then the others.
    writes: Vec<(EventId, Write)>,
}

fn fields_of(patch: &impl Patch) -> Map<String, Json> {
    if let Json::Object(fields) = json!(patch) { fields } else { Map::new() }
}

fn settings_in<P: Patch>(patch: &P) -> Vec<(Setting, Json)> {
    let mut settings = Vec::new();
    for (field, value) in fields_of(patch) {
        match value {
            Json::Null => {}
            Json::Object(keys) if P::MAPS.contains(&field.as_str()) => {
                settings.extend(
                    keys.into_iter().map(|(key, value)| ((field.clone(), Some(key)), value)),
                );
            }
            value => settings.push(((field, None), value)),
        }
    }
    settings
}

fn disputes<P: Patch>(view: &View, id: EntityId) -> Result<Vec<Dispute>> {
    let Some(entity) = view.entity(id)? else { return Ok(Vec::new()) };
    if !view.has_several_authors(entity.row)? {
        return Ok(Vec::new());
    }
    let mut ancestry = Ancestry::default();
    let mut writes: BTreeMap<Setting, Vec<(EventId, Write)>> = BTreeMap::new();
    view.history(&entity, |step: Step<P::State>| {
        ancestry.push(&step);
        let body = step.body.filter(|_| !step.void && step.header.rule == P::NAME);
        let Some(patch) = body.and_then(|body| cbor::decode::<P>(&body.payload).ok()) else {
            return;
        };
        for (setting, value) in settings_in(&patch) {
            let write = Write { value, author: step.header.author, time: step.header.time };
            writes.entry(setting).or_default().push((step.id, write));
        }
    })?;
    let mut disputes = Vec::new();
    for (setting, writes) in writes {
        let mut different: Vec<(EventId, Write)> = Vec::new();
        for (event, write) in ancestry.unreplaced(writes).into_iter().rev() {
            if different.iter().all(|(_, other)| other.value != write.value) {
                different.push((event, write));
            }
        }
        if different.len() > 1 {
            disputes.push(Dispute { setting, writes: different });
        }
    }
    Ok(disputes)
}

/// The words in `value`, without JSON's punctuation.
fn spell(value: &Json) -> String {
    let joined = |parts: Vec<String>| {
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(" ")
    };
    match value {
        Json::Null => String::new(),
        Json::String(text) => text.clone(),
        Json::Array(items) => joined(items.iter().map(spell).collect()),
        Json::Object(fields) => joined(fields.values().map(spell).collect()),
        other => other.to_string(),
    }
}

/// Adds the conflicts of the entity `id`, which is called `name`, to `all`. Its versions are numbered
/// on from those that `all` has of it.
fn add_entries<P: Patch>(
    view: &View,
    id: EntityId,
    name: &str,
    all: &mut Vec<ConflictEntry>,
) -> Result<()> {
    for Dispute { setting: (field, key), writes } in disputes::<P>(view, id)? {
        let names = Names::of(view)?;
        let earlier: usize =
            all.iter().filter(|entry| entry.id == id).map(|entry| entry.versions.len()).sum();
        let setting = key.map_or(field.clone(), |key| format!("{field} {key}"));
        let version = |(index, (event, write)): (usize, (EventId, Write))| VersionEntry {
            number: earlier + index + 1,
            value: Written(Field::Text, Some(Value::Text(spell(&write.value))), 0),
            detail: Some(setting.clone()),
            event: Some(event),
            device: Some(names.get(write.author)),
            time: Some(write.time),
        };
        let versions = writes.into_iter().enumerate().map(version).collect();
        let name = Some(name.to_owned());
        all.push(ConflictEntry {
            id,
            of: P::OF,
            name,
            agent: None,
            field: Field::Text.name(),
            versions,
        });
    }
    Ok(())
}

/// Those that `lens` is shown.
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

/// Writes the value again that `event` gave the setting which `kept` names.
fn write_again<P: Patch>(
    writer: &mut Writer,
    id: EntityId,
    kept: &VersionEntry,
) -> Result<Option<EventId>> {
    for Dispute { setting: (field, key), writes } in disputes::<P>(writer, id)? {
        let name = key.as_ref().map_or(field.clone(), |key| format!("{field} {key}"));
        let found = writes.into_iter().find(|(event, _)| Some(*event) == kept.event);
        let Some((_, write)) = found.filter(|_| kept.detail.as_ref() == Some(&name)) else {
            continue;
        };
        let value = match key {
            Some(key) => json!({ key: write.value }),
            None => write.value,
        };
        let mut fields = fields_of(&P::default());
        fields.insert(field, value);
        let patch: P = serde_json::from_value(fields.into()).map_err(std::io::Error::other)?;
        return Ok(Some(writer.commit(id, &patch)?));
    }
    Ok(None)
}

/// Does as `input` asks, if it names one of those that `lens` is shown.
pub(super) fn settle(writer: &mut Writer, lens: &Lens, input: &Settle) -> Result<Option<Changed>> {
    let mut conflicts = in_conflict(writer, lens)?;
    conflicts.retain(|conflict| input.id.matches(&conflict.id));
    let Some(id) = conflicts.first().map(|conflict| conflict.id) else { return Ok(None) };
    // This fails if the digits start another id too.
    writer.find_entity(&input.id)?;
    for conflict in &conflicts {
        if let Some(kept) = conflict.versions.iter().find(|version| version.number == input.keep) {
            let event = match conflict.of {
                JobEdit::OF => write_again::<JobEdit>(writer, id, kept)?,
                Anchor::OF => write_again::<Anchor>(writer, id, kept)?,
                _ => write_again::<Profile>(writer, id, kept)?,
            };
            return Ok(Some(Changed::new(id, event)));
        }
    }
    let count = conflicts.iter().map(|conflict| conflict.versions.len()).sum();
    Err(MemoryError::NoSuchVersion(count).into())
}
