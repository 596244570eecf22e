//! A field's value: as stored, as typed, and in JSON.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use jiff::tz::TimeZone;
use meshnode_proto::{IdPrefix, Time};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value as Json;
use unicode_normalization::UnicodeNormalization;

use super::{Field, Shape};
use crate::{Invalid, timestamp};

/// The number 1 as a stored fraction. States hold fractions in millionths.
pub(crate) const ONE: i64 = 1_000_000;

/// How many digits of an id are shown in a list of links.
const SHOWN_ID_DIGITS: usize = 12;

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

/// Written by hand, since the derived form would buffer every value first.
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

    /// The value that stores `fraction`.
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

fn parse_fraction(word: &str) -> Option<f64> {
    // Below 1, a comma cannot be a thousands separator.
    let number: f64 = word.replace(',', ".").parse().ok()?;
    number.is_finite().then_some(number)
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

    /// A list of links to the memories with these `ids`.
    pub fn links(self, ids: &[IdPrefix]) -> Value {
        self.list(ids.iter().map(IdPrefix::to_string))
    }

    /// Reads a value, or one item of a list, as a person writes it. A time with no offset is in
    /// `zone`.
    pub fn parse(self, typed: &str, zone: &TimeZone) -> Result<Value, Invalid> {
        let word = typed.trim();
        let wrong_shape = || Invalid::Shape(self);
        let value = match self.shape() {
            // A memory's own text keeps its white space.
            Shape::Text(_) if self == Self::Text => typed.into(),
            Shape::Text(_) => word.into(),
            Shape::Choice(choices) => self.parse_choice(word, choices)?.into(),
            Shape::Fraction | Shape::Signed => {
                Value::fraction(parse_fraction(word).ok_or_else(wrong_shape)?)
            }
            Shape::Integer(_) | Shape::Count => {
                Value::Number(self.parse_integer(word).ok_or_else(wrong_shape)?)
            }
            Shape::Flag => Value::SET,
            Shape::Time => timestamp::parse(word, zone)?.into(),
            Shape::Links => {
                let id: IdPrefix = word.parse().map_err(|_| wrong_shape())?;
                self.list([id.to_string()])
            }
            Shape::Steps | Shape::Names | Shape::Sentences => self.list([word]),
        };
        self.check(&value)?;
        Ok(value)
    }

    fn parse_choice(self, word: &str, choices: &[&'static str]) -> Result<&'static str, Invalid> {
        let word = word.to_lowercase().replace(['-', ' '], "_");
        let choice = choices.iter().copied().find(|choice| *choice == word);
        choice.ok_or_else(|| Invalid::NotAmong(self.name(), choices.to_vec()))
    }

    fn parse_integer(self, word: &str) -> Option<i64> {
        match word.to_lowercase().as_str() {
            "low" if self == Self::Priority => Some(25),
            "medium" if self == Self::Priority => Some(50),
            "high" if self == Self::Priority => Some(75),
            "critical" if self == Self::Priority => Some(100),
            _ => word.strip_suffix(".0").unwrap_or(word).parse().ok(),
        }
    }

    /// Reads a value from JSON. Null, a blank text, an empty list, a count of 0 and a flag that is
    /// not set all give `None`.
    pub(crate) fn read_json(self, json: &Json) -> Result<Option<Value>, Invalid> {
        let as_text = |json: &Json| match json {
            Json::String(text) => Ok(text.clone()),
            Json::Number(number) => Ok(number.to_string()),
            _ => Err(Invalid::Shape(self)),
        };
        Ok(match (self.shape(), json) {
            (_, Json::Null) => None,
            (_, Json::String(text)) if text.trim_ascii().is_empty() => None,
            (Shape::Flag, Json::Bool(is_set)) => is_set.then_some(Value::SET),
            (Shape::Flag, _) => {
                let number = json.as_i64().ok_or(Invalid::Shape(self))?;
                (number != 0).then_some(Value::SET)
            }
            (Shape::Count, _) if json.as_i64() == Some(0) => None,
            (shape, Json::Array(items)) if shape.is_list() => {
                let items = items.iter().filter(|item| !item.is_null());
                let texts = items.map(as_text).collect::<Result<Vec<_>, _>>()?;
                let list = self.list(texts);
                if list.texts().is_empty() { None } else { Some(list) }
            }
            _ => Some(self.parse(&as_text(json)?, &TimeZone::UTC)?),
        })
    }

    /// How a value is shown in JSON.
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

    /// How a value is shown to a person.
    pub fn spell(self, value: &Value) -> String {
        match (self.shape(), self.to_json(value)) {
            (Shape::Names, _) => value.texts().join(", "),
            (Shape::Links, _) => {
                let ids = value.texts().iter();
                let short_ids: Vec<_> =
                    ids.map(|id| id.get(..SHOWN_ID_DIGITS).unwrap_or(id)).collect();
                short_ids.join(", ")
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
            (_, Value::List(items)) if items.len() > shape.max_merged_items() => {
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

/// `text` without what cannot be seen: white space at its end, and its Unicode form.
pub(crate) fn exact(text: &str) -> Cow<'_, str> {
    let text = text.trim_end();
    if text.is_ascii() { text.into() } else { text.nfc().collect::<String>().into() }
}

/// Rounds to four decimals, so that a moment's decay does not show.
pub(crate) fn rounded(fraction: f64) -> f64 {
    (fraction * 1e4).round() / 1e4
}
