//! A field's value: as stored, as typed, and in JSON.

use std::{collections::BTreeMap, fmt};

use jiff::tz::TimeZone;
use meshnode_proto::{IdPrefix, Time};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value as Json;

use super::{Field, Shape};
use crate::{Invalid, timestamp};

/// A fraction of 1, in the millionths that states hold.
pub(crate) const ONE: i64 = 1_000_000;

/// Some fields with their values.
pub type Values = BTreeMap<Field, Value>;

/// What a field holds. Its [`Shape`] says which of these, and what it means.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Value {
    /// A text or a choice.
    Text(String),
    /// A fraction, a count, a time, or 1 for a flag.
    Number(i64),
    /// Items, which in a set are sorted and distinct.
    List(Vec<String>),
}

/// The derived form would buffer every value first.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Value;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a text, a whole number or a list")
            }

            fn visit_str<E>(self, text: &str) -> Result<Value, E> {
                Ok(Value::Text(text.to_owned()))
            }

            fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
                Ok(Value::Number(number))
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Value, E> {
                number.try_into().map(Value::Number).map_err(E::custom)
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Value, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Value::List)
            }
        }

        from.deserialize_any(Visitor)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<Time> for Value {
    fn from(time: Time) -> Self {
        Self::Number(time.0)
    }
}

impl Value {
    /// A flag that is set.
    pub const SET: Self = Self::Number(1);

    /// A fraction.
    pub fn fraction(fraction: f64) -> Self {
        Self::Number((fraction * ONE as f64).round() as i64)
    }

    /// Its text, or each of its items.
    pub fn texts(&self) -> &[String] {
        match self {
            Self::Text(text) => std::slice::from_ref(text),
            Self::Number(_) => &[],
            Self::List(items) => items,
        }
    }
}

impl Field {
    /// A list of `items` without padding or blanks, and for a set, in order and without repeats.
    pub fn list(self, items: impl IntoIterator<Item = impl AsRef<str>>) -> Value {
        let items = items.into_iter().map(|item| item.as_ref().trim().to_owned());
        let mut items: Vec<_> = items.filter(|item| !item.is_empty()).collect();
        if self.shape().is_set() {
            items.sort();
            items.dedup();
        }
        Value::List(items)
    }

    /// Reads a value, or one item of a list, as a person writes it. A time with no offset is in
    /// `zone`.
    pub fn parse(self, typed: &str, zone: &TimeZone) -> Result<Value, Invalid> {
        let (word, bad) = (typed.trim(), || Invalid::Shape(self));
        // Below 1, a comma cannot be a thousands separator.
        let number =
            || word.replace(',', ".").parse::<f64>().ok().filter(|number| number.is_finite());
        let value = match self.shape() {
            Shape::Text(_) if self == Self::Text => typed.into(),
            Shape::Text(_) => word.into(),
            Shape::Choice(words) => {
                let word = word.to_lowercase().replace(['-', ' '], "_");
                let choice = words.iter().find(|choice| **choice == word);
                (*choice.ok_or_else(|| Invalid::NotAmong(self.name(), words.to_vec()))?).into()
            }
            Shape::Fraction | Shape::Signed => Value::fraction(number().ok_or_else(bad)?),
            Shape::Integer(_) | Shape::Count => Value::Number(match &*word.to_lowercase() {
                "low" if self == Self::Priority => 25,
                "medium" if self == Self::Priority => 50,
                "high" if self == Self::Priority => 75,
                "critical" if self == Self::Priority => 100,
                _ => word.strip_suffix(".0").unwrap_or(word).parse().map_err(|_| bad())?,
            }),
            Shape::Flag => Value::SET,
            Shape::Time => timestamp::parse(word, zone)?.into(),
            Shape::Links => self.list([word.parse::<IdPrefix>().map_err(|_| bad())?.to_string()]),
            Shape::Steps | Shape::Names | Shape::Sentences => self.list([word]),
        };
        self.check(&value).map(|()| value)
    }

    /// Reads a value from JSON. Nothing, an empty list and a flag that is not set give `None`.
    pub(crate) fn read_json(self, json: &Json) -> Result<Option<Value>, Invalid> {
        let spelt = |json: &Json| match json {
            Json::String(text) => Ok(text.clone()),
            Json::Number(number) => Ok(number.to_string()),
            _ => Err(Invalid::Shape(self)),
        };
        Ok(match (self.shape(), json) {
            (_, Json::Null) => None,
            (_, Json::String(text)) if text.trim_ascii().is_empty() => None,
            (Shape::Flag, Json::Bool(is_set)) => is_set.then_some(Value::SET),
            (Shape::Flag, _) => {
                (json.as_i64().ok_or(Invalid::Shape(self))? != 0).then_some(Value::SET)
            }
            (Shape::Count, _) if json.as_i64() == Some(0) => None,
            (shape, Json::Array(items)) if shape.is_list() => {
                let items = items.iter().filter(|item| !item.is_null()).map(spelt);
                Some(self.list(items.collect::<Result<Vec<_>, _>>()?))
                    .filter(|list| !list.texts().is_empty())
            }
            _ => Some(self.parse(&spelt(json)?, &TimeZone::UTC)?),
        })
    }

    /// How JSON shows a value.
    pub fn to_json(self, value: &Value) -> Json {
        match (self.shape(), value) {
            (Shape::Fraction | Shape::Signed, Value::Number(n)) => (*n as f64 / ONE as f64).into(),
            (Shape::Flag, _) => true.into(),
            (Shape::Time, Value::Number(n)) => timestamp::instant(Time(*n)).to_string().into(),
            (_, Value::Text(text)) => text.as_str().into(),
            (_, Value::Number(number)) => (*number).into(),
            (_, Value::List(items)) => items.as_slice().into(),
        }
    }

    /// A value in words.
    pub fn spell(self, value: &Value) -> String {
        match (self.shape(), self.to_json(value)) {
            (Shape::Names, _) => value.texts().join(", "),
            (Shape::Links, _) => {
                Vec::from_iter(value.texts().iter().map(|id| id.get(..12).unwrap_or(id))).join(", ")
            }
            (Shape::Flag, _) => "yes".to_owned(),
            (_, Json::Array(_)) => value.texts().join("; "),
            (_, Json::String(text)) => text,
            (_, number) => number.to_string(),
        }
    }

    /// Checks that `value` has this field's shape, within the limits of a state.
    pub(crate) fn check(self, value: &Value) -> Result<(), Invalid> {
        let shape = self.shape();
        let fits = match (shape, value) {
            (Shape::Text(_) | Shape::Choice(_), Value::Text(text))
                if text.trim_ascii().is_empty() =>
            {
                return Err(Invalid::Blank(self));
            }
            (Shape::Text(_) | Shape::Choice(_), Value::Text(_))
            | (Shape::Time, Value::Number(_)) => true,
            (Shape::Fraction, Value::Number(n)) => (0..=ONE).contains(n),
            (Shape::Signed, Value::Number(n)) => (-ONE..=ONE).contains(n),
            (Shape::Integer(most), Value::Number(n)) => (0..=most).contains(n),
            (Shape::Count, Value::Number(n)) => (0..=u32::MAX.into()).contains(n),
            (Shape::Flag, Value::Number(n)) => *n == 1,
            (_, Value::List(items)) if items.len() > shape.max_items().1 => {
                return Err(Invalid::TooMany(self));
            }
            (Shape::Steps, Value::List(_)) => true,
            (_, Value::List(items)) => shape.is_set() && items.is_sorted_by(|a, b| a < b),
            _ => false,
        };
        if value.texts().iter().any(|text| text.len() > shape.max_bytes()) {
            return Err(Invalid::TooLong(self));
        }
        if fits { Ok(()) } else { Err(Invalid::Shape(self)) }
    }
}
