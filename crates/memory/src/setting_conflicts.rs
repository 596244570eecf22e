//! Conflicts in entities other than memories, such as jobs, whose events each set some fields.
//!
//! Their states keep only the last value of each field. So the conflicts are found in the history:
//! they are the writes of one field of which none had seen another.
//!
//! A *patch* is a rule whose payload sets each field that is not null. Some fields are maps, whose
//! keys are set one by one. The functions here are given the names of those as `maps`.

use std::{collections::BTreeMap, fmt};

use meshnode_error::Result;
use meshnode_proto::{DeviceId, EntityId, EventId, Rule, Time, cbor};
use meshnode_store::{Ancestry, Step, View, Writer};
use serde::Serialize;
use serde_json::{Map, Value as Json, json};

/// One thing that a patch can set.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Setting {
    field: String,
    /// If the field is a map, one of its keys.
    key: Option<String>,
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.key {
            Some(key) => write!(f, "{} {key}", self.field),
            None => f.write_str(&self.field),
        }
    }
}

/// One write of a setting.
pub struct Write {
    /// The event that made it.
    pub event: EventId,
    /// That event's author.
    pub author: DeviceId,
    /// That event's claimed time.
    pub time: Time,
    value: Json,
}

impl Write {
    /// The words in the value, without JSON's punctuation.
    pub fn words(&self) -> String {
        words_in(&self.value)
    }
}

/// A setting that devices gave different values while apart.
pub struct SettingConflict {
    /// The setting.
    pub setting: Setting,
    /// The write that holds, and then the writes that lost.
    pub writes: Vec<Write>,
}

/// The conflicts among the patches `P` of the entity `id`.
pub fn find<P: Rule>(view: &View, id: EntityId, maps: &[&str]) -> Result<Vec<SettingConflict>> {
    let Some(entity) = view.entity(id)? else { return Ok(Vec::new()) };
    if !view.has_several_authors(entity.row)? {
        return Ok(Vec::new());
    }

    let mut ancestry = Ancestry::default();
    let mut writes_by_setting: BTreeMap<Setting, Vec<(EventId, Write)>> = BTreeMap::new();
    view.history(&entity, |step: Step<P::State>| {
        ancestry.push(&step);
        if step.void || step.header.rule != P::NAME {
            return;
        }
        let Some(body) = step.body else { return };
        let Ok(patch) = cbor::decode::<P>(&body.payload) else { return };
        for (setting, value) in settings_in(&patch, maps) {
            let header = &step.header;
            let write = Write { event: step.id, author: header.author, time: header.time, value };
            writes_by_setting.entry(setting).or_default().push((step.id, write));
        }
    })?;

    let mut conflicts = Vec::new();
    for (setting, writes) in writes_by_setting {
        let mut different: Vec<Write> = Vec::new();
        for (_, write) in ancestry.unreplaced(writes).into_iter().rev() {
            if different.iter().all(|other| other.value != write.value) {
                different.push(write);
            }
        }
        if different.len() > 1 {
            conflicts.push(SettingConflict { setting, writes: different });
        }
    }
    Ok(conflicts)
}

/// Settles the conflict of `setting` by writing the value of `kept` again, in a patch of its own.
pub fn settle<P: Rule + Default>(
    writer: &mut Writer,
    id: EntityId,
    setting: &Setting,
    kept: &Write,
) -> Result<EventId> {
    let value = match &setting.key {
        Some(key) => json!({ key: kept.value }),
        None => kept.value.clone(),
    };
    let mut fields = fields_of(&P::default());
    fields.insert(setting.field.clone(), value);
    let patch: P = serde_json::from_value(fields.into()).map_err(std::io::Error::other)?;
    Ok(writer.commit(id, &patch)?)
}

fn fields_of(patch: &impl Serialize) -> Map<String, Json> {
    if let Json::Object(fields) = json!(patch) { fields } else { Map::new() }
}

/// What `patch` sets, with the values.
fn settings_in(patch: &impl Serialize, maps: &[&str]) -> Vec<(Setting, Json)> {
    let mut settings = Vec::new();
    for (field, value) in fields_of(patch) {
        match value {
            Json::Null => {}
            Json::Object(entries) if maps.contains(&field.as_str()) => {
                for (key, value) in entries {
                    settings.push((Setting { field: field.clone(), key: Some(key) }, value));
                }
            }
            value => settings.push((Setting { field, key: None }, value)),
        }
    }
    settings
}

fn words_in(value: &Json) -> String {
    let mut parts: Vec<String> = match value {
        Json::Null => return String::new(),
        Json::String(text) => return text.clone(),
        Json::Bool(_) | Json::Number(_) => return value.to_string(),
        Json::Array(items) => items.iter().map(words_in).collect(),
        Json::Object(fields) => fields.values().map(words_in).collect(),
    };
    parts.retain(|part| !part.is_empty());
    parts.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_of_a_map_is_a_setting_of_its_own() {
        let patch = json!({
            "environment": { "A": "1", "B": null },
            "name": null,
            "schedule": { "cron": "@daily" },
        });
        let settings = settings_in(&patch, &["environment"]);
        let names: Vec<_> = settings.iter().map(|(setting, _)| setting.to_string()).collect();
        assert_eq!(names, ["environment A", "environment B", "schedule"]);
    }

    #[test]
    fn a_value_is_shown_without_punctuation() {
        let program = json!({ "command": ["ls", "-l"], "script": null, "tries": 3 });
        assert_eq!(words_in(&program), "ls -l 3");
    }
}
