//! Putting a former household's ids and names into the new household's terms.
//!
//! This works on CBOR and knows no rule's shape, so a new kind or local record needs nothing here.
//!
//! This is part of *rehoming*: moving a device's data into the household that the device joins.

use std::collections::{BTreeMap, BTreeSet};

use ciborium::Value;
use meshnode_error::Result;
use meshnode_proto::{DeviceId, EntityId, EventId, PublicKey, cbor};
use serde::Serialize;

/// The ids and names that differ between the former household and the new household.
pub(super) struct Translation {
    /// The device that this home was.
    pub former_device: DeviceId,
    /// The former household's other devices.
    pub other_devices: BTreeSet<DeviceId>,
    /// The device that this home is now.
    pub device: DeviceId,
    /// The entities whose ids were made from their names.
    pub entities: BTreeMap<EntityId, EntityId>,
    /// The events that have been written again.
    pub events: BTreeMap<EventId, EventId>,
    /// New names, by the sort of thing and its former name in lower case.
    pub names: BTreeMap<(Named, String), String>,
}

/// The sorts of thing that entities and records refer to by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Named {
    Agent,
    Script,
    Contact,
}

/// How the data of one entity or record is translated.
#[derive(Clone, Copy, Default)]
pub(super) struct Options<'a> {
    /// The entity's or record's new name, if its name changes.
    pub name: Option<&'a str>,
    /// Whether the other devices become this one too. This device signs all events again, so a
    /// rule that compares a device with its event's author needs that.
    pub merges_devices: bool,
}

/// `data` as CBOR whose shape is not known.
pub(super) fn untyped(data: &impl Serialize) -> Value {
    cbor::decode_own(&cbor::encode(data)).expect("what was just encoded is CBOR")
}

pub(super) fn parse(bytes: &[u8]) -> Result<Value> {
    Ok(cbor::decode_own(bytes).map_err(meshnode_store::Error::from)?)
}

impl Translation {
    pub fn entity(&self, id: EntityId) -> EntityId {
        self.entities.get(&id).copied().unwrap_or(id)
    }

    pub fn name(&self, named: Named, name: &str) -> Option<&String> {
        self.names.get(&(named, name.to_lowercase()))
    }

    pub fn apply(&self, value: &mut Value, options: Options) {
        match value {
            Value::Bytes(bytes) => self.apply_to_bytes(bytes, options),
            Value::Array(items) => self.apply_to_list(items, options),
            Value::Map(fields) => self.apply_to_map(fields, options),
            Value::Tag(_, inner) => self.apply(inner, options),
            _ => {}
        }
    }

    /// What replaces a text that refers to something: a link, a grant or a project's mark.
    pub fn reference(&self, text: &str) -> Option<String> {
        if let Some(name) = text.strip_prefix("contact:") {
            return Some(format!("contact:{}", self.name(Named::Contact, name)?.to_lowercase()));
        }
        if let Some(mark) = text.strip_prefix("folder:") {
            let folder = mark.strip_prefix(&self.former_device.short())?;
            return Some(format!("folder:{}{folder}", self.device.short()));
        }
        Some(self.entities.get(&text.parse().ok()?)?.to_string())
    }

    fn apply_to_bytes(&self, bytes: &mut [u8], options: Options) {
        if let Ok(id) = bytes.try_into() {
            bytes.copy_from_slice(&self.entity(EntityId(id)).0);
        } else if let Ok(id) = bytes.try_into() {
            let is_merged = options.merges_devices && self.other_devices.contains(&PublicKey(id));
            if PublicKey(id) == self.former_device || is_merged {
                bytes.copy_from_slice(&self.device.0);
            } else if let Some(event) = self.events.get(&EventId(id)) {
                bytes.copy_from_slice(&event.0);
            }
        }
    }

    fn apply_to_list(&self, items: &mut [Value], options: Options) {
        let was_sorted_set = items.iter().all(Value::is_text)
            && items.is_sorted_by(|first, second| first.as_text() < second.as_text());
        for item in items.iter_mut() {
            match item.as_text().and_then(|text| self.reference(text)) {
                Some(reference) => *item = reference.into(),
                None => self.apply(item, options),
            }
        }
        if was_sorted_set {
            items.sort_by(|first, second| first.as_text().cmp(&second.as_text()));
        }
    }

    fn apply_to_map(&self, fields: &mut [(Value, Value)], options: Options) {
        let is_a_contact = fields.contains(&("sort".into(), "contact".into()));
        for (key, value) in fields {
            let replacement = match (key.as_text(), value.as_text()) {
                (Some("agent"), Some(name)) => self.name(Named::Agent, name).cloned(),
                (Some("script"), Some(name)) => self.name(Named::Script, name).cloned(),
                (Some("name"), Some(name)) if is_a_contact => {
                    self.name(Named::Contact, name).map(|name| name.to_lowercase())
                }
                (Some("name"), Some(_)) => options.name.map(str::to_owned),
                (Some("context"), Some(context)) => self.reference(context),
                _ => None,
            };
            match replacement {
                Some(text) => *value = text.into(),
                None => self.apply(value, options),
            }
            self.apply(key, options);
        }
    }
}
