//! The fields of one JSON object, read as people write them.

use std::collections::BTreeMap;

use serde_json::Value;

/// The fields of a JSON object. Names are taken in any letter case, and a null or blank
/// value is no value.
pub(super) struct Fields(BTreeMap<String, Value>);

impl Fields {
    /// Fails if `object` is no object, or has one name in two letter cases.
    pub fn of(object: Value) -> Result<Self, String> {
        let Value::Object(object) = object else {
            return Err("it is not a JSON object".to_owned());
        };
        let mut fields = BTreeMap::new();
        for (name, value) in object {
            let is_blank =
                value.is_null() || value.as_str().is_some_and(|text| text.trim_ascii().is_empty());
            let name = name.trim().to_lowercase();
            if !is_blank && fields.insert(name.clone(), value).is_some() {
                return Err(format!("it has the field {name:?} twice"));
            }
        }
        Ok(Self(fields))
    }

    pub fn peek(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    pub fn take(&mut self, name: &str) -> Option<Value> {
        self.0.remove(name)
    }

    /// Takes a field that is text, or a number standing for text.
    pub fn text(&mut self, name: &str) -> Result<Option<String>, String> {
        self.take(name).map(|value| as_text(value, name)).transpose()
    }

    /// Takes a field that must be there.
    pub fn required(&mut self, name: &str) -> Result<String, String> {
        self.text(name)?.ok_or_else(|| format!("its {name:?} is missing or empty"))
    }

    /// Takes a field that is a list of texts. Anything else is read as a list of one.
    pub fn texts(&mut self, name: &str) -> Result<Vec<String>, String> {
        let items = match self.take(name) {
            Some(Value::Array(items)) => items,
            other => other.into_iter().collect(),
        };
        items.into_iter().filter(|item| !item.is_null()).map(|item| as_text(item, name)).collect()
    }

    /// The fields that nobody has taken.
    pub fn unread(&self) -> &BTreeMap<String, Value> {
        &self.0
    }
}

fn as_text(value: Value, name: &str) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(format!("its {name:?} is not text")),
    }
}
