//! Reading another program's record into fields. What fits none is kept among its details.

use meshnode_proto::{EntityId, Time};
use serde_json::{Map, Value as Json};

use super::{
    Place,
    importer::{Draft, Importer, Lifetime},
    plain,
};
use crate::{Field, Invalid, Kind, Result, Value, Values};

/// One record of another program. Its columns are taken out one by one, and turned into `values`.
pub(super) struct Foreign {
    columns: Map<String, Json>,
    pub values: Values,
    details: Vec<String>,
    /// Why the record must be skipped, if it must.
    fault: Option<String>,
}

/// Whether `json` is null, false, zero or empty, which is how programs store an unset column.
fn says_nothing(json: &Json) -> bool {
    match json {
        Json::Null | Json::Bool(false) => true,
        Json::Number(number) => number.as_f64() == Some(0.0),
        Json::String(text) => ["", "[]", "{}", "null"].contains(&text.trim()),
        Json::Array(items) => items.is_empty(),
        Json::Object(fields) => fields.values().all(says_nothing),
        Json::Bool(true) => false,
    }
}

/// Writes `json` as plain text, without quotes or brackets.
pub(super) fn spelt(json: &Json) -> String {
    match json {
        Json::String(text) => text.clone(),
        Json::Array(items) => items.iter().map(spelt).collect::<Vec<_>>().join(", "),
        Json::Object(fields) => {
            let said = fields.iter().filter(|(_, value)| !says_nothing(value));
            let parts: Vec<_> =
                said.map(|(name, value)| format!("{name} {}", spelt(value))).collect();
            parts.join(", ")
        }
        other => other.to_string(),
    }
}

fn read_valid(field: Field, json: &Json) -> Result<Option<Value>, Invalid> {
    let value = field.read_json(json)?;
    if let Some(value) = &value {
        field.check(value)?;
    }
    Ok(value)
}

impl Foreign {
    pub fn new(columns: Map<String, Json>) -> Self {
        let columns =
            columns.into_iter().map(|(name, value)| (name.trim().to_lowercase(), value)).collect();
        Self { columns, values: Values::new(), details: Vec::new(), fault: None }
    }

    /// Takes all of the columns with these `names`, and returns the first that is not null or
    /// blank.
    pub fn take(&mut self, names: &[&str]) -> Option<Json> {
        let taken: Vec<_> =
            names.iter().filter_map(|name| self.columns.shift_remove(*name)).collect();
        taken.into_iter().find(|json| {
            !json.is_null() && json.as_str().is_none_or(|text| !text.trim().is_empty())
        })
    }

    /// Like [`Foreign::take`], for a list or an object that may be stored as JSON text.
    pub fn take_parsed(&mut self, names: &[&str]) -> Option<Json> {
        let json = self.take(names)?;
        Some(json.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(json))
    }

    /// Takes a list. Any other value is read as a list of one.
    pub fn take_list(&mut self, names: &[&str]) -> Vec<Json> {
        match self.take_parsed(names) {
            Some(Json::Array(items)) => items,
            other => other.into_iter().filter(|json| !says_nothing(json)).collect(),
        }
    }

    pub fn take_text(&mut self, names: &[&str]) -> Option<String> {
        self.take(names).as_ref().map(spelt)
    }

    pub fn take_flag(&mut self, names: &[&str]) -> bool {
        self.take(names).is_some_and(|json| !says_nothing(&json))
    }

    /// Takes a time. One that cannot be read stays among the details.
    pub fn take_time(&mut self, names: &[&str]) -> Option<Time> {
        let json = self.take(names)?;
        let time = plain::time(json.clone()).ok();
        if time.is_none() {
            self.detail(names[0], &json);
        }
        time
    }

    /// Moves the columns of a nested object up among the record's own columns.
    pub fn flatten(&mut self, name: &str) {
        match self.take(&[name]) {
            Some(Json::Object(inner)) => {
                for (name, value) in inner {
                    self.columns.entry(name.to_lowercase()).or_insert(value);
                }
            }
            Some(other) => self.detail(name, &other),
            None => {}
        }
    }

    /// Keeps a column that fits no field among the details.
    pub fn detail(&mut self, name: &str, json: &Json) {
        if !says_nothing(json) {
            self.details.push(format!("{name}: {}", spelt(json)));
        }
    }

    /// Sets `field` from `json`. A value that cannot be read is kept among the details, unless it
    /// is the text or a privacy field: then the record is skipped.
    pub fn set(&mut self, field: Field, json: &Json) {
        let is_essential =
            matches!(field, Field::Text | Field::Subjects | Field::Grants | Field::Consents);
        match read_valid(field, json) {
            Ok(Some(value)) => {
                self.values.insert(field, value);
            }
            Ok(None) => {}
            Err(why) if is_essential => self.fault = Some(why.to_string()),
            Err(_) => self.detail(field.name(), json),
        }
    }

    /// Sets each field of `table` from the first of its columns that has a value.
    pub fn set_from_columns(&mut self, table: &[(Field, &[&str])]) {
        for &(field, names) in table {
            let json =
                if field.shape().is_list() { self.take_parsed(names) } else { self.take(names) };
            let Some(json) = json else { continue };
            let is_neutral_emotion =
                matches!(field, Field::Valence | Field::Arousal) && says_nothing(&json);
            if !is_neutral_emotion {
                self.set(field, &json);
            }
        }
    }

    /// Drops a column that only has its program's default.
    pub fn drop_if(&mut self, name: &str, default: &str) {
        if self.columns.get(name).is_some_and(|json| json == default) {
            self.columns.shift_remove(name);
        }
    }

    /// The draft, with whatever was not taken among its details. `None` if it was skipped.
    pub fn finish(
        mut self,
        importer: &mut Importer,
        place: Place,
        kind: Kind,
        time: Option<Time>,
        origin: EntityId,
    ) -> Option<Draft> {
        for (name, json) in std::mem::take(&mut self.columns) {
            let parsed = json
                .as_str()
                .filter(|text| text.starts_with(['[', '{']))
                .and_then(|text| serde_json::from_str(text).ok());
            self.detail(&name, &parsed.unwrap_or(json));
        }
        if let Some(fault) = self.fault {
            importer.skip(place, fault);
            return None;
        }
        if !self.details.is_empty() {
            self.values.insert(Field::Details, Field::Details.list(&self.details));
        }
        self.values.entry(Field::SourceType).or_insert_with(|| "imported".into());
        let masking = importer.mask(&mut self.values);
        Some(Draft {
            place,
            lifetime: Lifetime::Foreign,
            masking,
            ..Draft::new(kind, self.values, time, origin)
        })
    }
}

/// Forgets a record that its program has deleted, if an earlier import brought it in.
pub(super) fn deleted(
    importer: &mut Importer,
    stack: Option<&str>,
    origin: EntityId,
) -> Result<()> {
    let draft =
        Draft::new(Kind::Note, [(Field::Text, Value::from("deleted"))].into(), None, origin);
    importer.add(Draft { lifetime: Lifetime::Deleted, stack: stack.map(str::to_owned), ..draft })
}
