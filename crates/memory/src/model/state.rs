//! A memory's state.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::{Domain, EntityId, ShortDigest, Time, cbor};
use serde::{Deserialize, Serialize};

use super::{Field, Kind, ONE, Value, Values};
use crate::Invalid;

/// The most losing values that a state keeps. Older ones are found in the history.
pub(crate) const MAX_RIVALS: usize = 8;
/// The most text in a state, so that it still fits one event.
const MAX_BYTES: usize = 11 << 20;
/// What each text counts for towards that limit, besides its own bytes.
const BYTES_PER_TEXT: usize = 4;

/// A field's value or lack of one, and the stamp of the edit that made it so. Two writes of one
/// value are not the same write.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Written(pub Field, pub Option<Value>, pub u32);

impl Written {
    pub(crate) fn field(&self) -> Field {
        self.0
    }

    /// The value, or `None` if the write cleared the field.
    pub(crate) fn value(&self) -> Option<&Value> {
        self.1.as_ref()
    }

    /// How an edit names a write that it replaces, without repeating its value.
    pub(crate) fn fingerprint(&self) -> ShortDigest {
        Domain::new("memory value").short_hash(&[&cbor::encode(self)])
    }
}

fn is_note(kind: &Kind) -> bool {
    *kind == Kind::Note
}

/// A memory of any kind.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Memory {
    /// The stack that it is in.
    pub stack: EntityId,
    /// Its kind.
    #[serde(default, skip_serializing_if = "is_note")]
    pub kind: Kind,
    /// When it was said: as imported, or else when it was written.
    pub time: Time,
    /// Its text, and whichever other fields are set.
    pub fields: Values,
    /// What it was imported as, so that no later import or export doubles it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<EntityId>,
    /// Values that lost to a concurrent write, until someone settles them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rivals: Vec<Written>,
    /// For each field that was edited, the stamp of that edit.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub stamps: BTreeMap<Field, u32>,
    /// The latest of the other times at which it was said.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub restated: BTreeSet<Time>,
}

impl Memory {
    /// A memory with these fields.
    pub fn new(stack: EntityId, kind: Kind, time: Time, fields: Values) -> Self {
        Self {
            stack,
            kind,
            time,
            fields,
            origin: None,
            rivals: Vec::new(),
            stamps: BTreeMap::new(),
            restated: BTreeSet::new(),
        }
    }

    /// What it says.
    pub fn text(&self) -> &str {
        self.word(Field::Text).unwrap_or_default()
    }

    /// The items of a list, or a text as a list of one.
    pub fn items(&self, field: Field) -> &[String] {
        self.fields.get(&field).map_or(&[], Value::texts)
    }

    /// The text or choice in `field`.
    pub fn word(&self, field: Field) -> Option<&str> {
        self.items(field).first().map(String::as_str)
    }

    /// The number in `field`, as it is stored.
    pub fn number(&self, field: Field) -> Option<i64> {
        if let Some(Value::Number(number)) = self.fields.get(&field) { Some(*number) } else { None }
    }

    /// The fraction in `field`, or its default.
    pub fn fraction(&self, field: Field) -> f64 {
        self.millionths(field) as f64 / ONE as f64
    }

    /// Like [`Memory::fraction`], as it is stored.
    pub(crate) fn millionths(&self, field: Field) -> i64 {
        self.number(field).unwrap_or(match field {
            Field::Confidence => ONE * 8 / 10,
            Field::Importance | Field::Intensity => ONE / 2,
            _ => 0,
        })
    }

    /// The time in `field`.
    pub fn moment(&self, field: Field) -> Option<Time> {
        self.number(field).map(Time)
    }

    /// Whether a field is set.
    pub fn has(&self, field: Field) -> bool {
        self.fields.contains_key(&field)
    }

    /// Every time at which it is known to have been said.
    pub fn times_said(&self) -> BTreeSet<Time> {
        self.restated.iter().copied().chain([self.time]).collect()
    }

    /// The latest time at which it was said.
    pub fn last_said(&self) -> Time {
        self.restated.last().map_or(self.time, |last| self.time.max(*last))
    }

    /// The entity that its `ref` names, if that is an id.
    pub fn reference(&self) -> Option<EntityId> {
        self.word(Field::Ref)?.parse().ok()
    }

    /// The id of the message that this memory records, if it records one.
    pub fn message(&self) -> Option<EntityId> {
        let is_note =
            self.has(Field::Thread) && self.items(Field::Tags).iter().any(|tag| tag == "message");
        if is_note { self.reference() } else { None }
    }

    /// Whether it has the local-only mark itself. A mark that is in conflict counts.
    pub(crate) fn is_marked_local_only(&self) -> bool {
        let is_a_mark =
            |rival: &Written| rival.field() == Field::LocalOnly && rival.value().is_some();
        self.has(Field::LocalOnly) || self.rivals.iter().any(is_a_mark)
    }

    /// The memories that a field links to.
    pub fn links(&self, field: Field) -> impl Iterator<Item = EntityId> {
        self.items(field).iter().flat_map(|id| id.parse())
    }

    /// Its `type`, or its kind's default one.
    pub fn sort(&self) -> Option<&str> {
        self.word(Field::Type).or(self.kind.types().first().copied())
    }

    /// Whether it came from outside, where anyone may have written it.
    pub fn is_external(&self) -> bool {
        self.word(Field::SourceType) == Some("external")
            || self.word(Field::Source).is_some_and(super::source::is_external)
    }

    /// Who it is shared with, in lower case. Until each of its subjects has agreed, that is at
    /// most the context that it was written in.
    pub fn audience(&self) -> impl Iterator<Item = String> {
        let lower = |field| self.items(field).iter().map(|name| name.to_lowercase());
        let has_consent = self.has(Field::Grants) && {
            let consents: BTreeSet<_> = lower(Field::Consents).collect();
            lower(Field::Subjects).all(|subject| consents.contains(&subject))
        };
        lower(Field::Grants)
            .filter(move |name| has_consent || self.word(Field::WrittenIn) == Some(name))
    }

    /// Records the privacy context that it is written in, and grants it to that context.
    pub(crate) fn mark_written_in(&mut self, context: &str) {
        let grants = self.items(Field::Grants).iter().map(String::as_str).chain([context]);
        self.put(Field::Grants, Some(Field::Grants.list(grants)));
        self.put(Field::WrittenIn, Some(context.into()));
    }

    /// The texts of all its fields that hold prose.
    pub(crate) fn prose(&self) -> impl Iterator<Item = &String> {
        self.fields
            .iter()
            .filter(|(field, _)| field.is_prose())
            .flat_map(|(_, value)| value.texts())
    }

    /// Each text that it says, but for its heading and what an import had no field for, which other
    /// memories may share.
    pub fn statements(&self) -> impl Iterator<Item = &String> {
        let is_own =
            |field: &Field| field.is_prose() && ![Field::Name, Field::Details].contains(field);
        self.fields
            .iter()
            .filter(move |(field, _)| is_own(field))
            .flat_map(|(_, value)| value.texts())
    }

    /// The texts that two memories must share to say the same thing.
    pub(crate) fn gist(&self) -> Vec<String> {
        let said = self.fields.iter().filter(|(field, _)| {
            (field.is_prose() && **field != Field::Details) || **field == Field::Subjects
        });
        said.flat_map(|(_, value)| value.texts())
            .map(|text| super::exact(text).into_owned())
            .collect()
    }

    /// Drops what was found out about its text, which is about to be replaced.
    pub(crate) fn clear_assessments(&mut self) {
        use Field::*;
        for field in [Confidence, Evidence, ContradictedBy, Contradictions] {
            self.fields.remove(&field);
            self.stamps.remove(&field);
            self.rivals.retain(|rival| rival.field() != field);
        }
    }

    /// The present write of `field`.
    pub(crate) fn present(&self, field: Field) -> Written {
        let value = self.fields.get(&field).cloned();
        let stamp = self.stamps.get(&field).copied().unwrap_or(0);
        Written(field, value, stamp)
    }

    /// Sets or clears a field. An empty list is no value.
    pub(crate) fn put(&mut self, field: Field, value: Option<Value>) {
        match value.filter(|value| *value != Value::List(Vec::new())) {
            Some(value) => self.fields.insert(field, value),
            None => self.fields.remove(&field),
        };
    }

    /// Every value that it holds: those of its fields, and then those of its rivals.
    pub(crate) fn values_with_rivals(&self) -> impl Iterator<Item = (Field, &Value)> {
        let own = self.fields.iter().map(|(&field, value)| (field, value));
        let rivals = self.rivals.iter().filter_map(|rival| Some((rival.field(), rival.value()?)));
        own.chain(rivals)
    }

    /// Checks the shapes and limits of the state.
    pub(crate) fn check(&self) -> Result<(), Invalid> {
        let mut bytes = 0;
        for (field, value) in self.values_with_rivals() {
            field.check(value)?;
            bytes += value.texts().iter().map(|text| text.len() + BYTES_PER_TEXT).sum::<usize>();
        }
        let clears_text = |rival: &Written| rival.field() == Field::Text && rival.value().is_none();
        if !self.has(Field::Text) || self.rivals.iter().any(clears_text) {
            return Err(Invalid::Blank(Field::Text));
        }
        if self.rivals.len() > MAX_RIVALS || bytes > MAX_BYTES {
            return Err(Invalid::TooLarge);
        }
        Ok(())
    }
}
