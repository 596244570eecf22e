//! What a note holds, and its limits.

use std::{collections::BTreeSet, fmt, str::FromStr};

use meshnode_proto::{Domain, EntityId, ShortDigest, Time, cbor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Invalid;

/// The longest text of a memory.
pub const MAX_TEXT_BYTES: usize = 1 << 20;
/// The most tags that one write may leave a memory with.
pub const MAX_TAGS: usize = 64;
/// The longest tag.
pub const MAX_TAG_BYTES: usize = 128;
/// The longest source, thread or ref.
pub const MAX_LABEL_BYTES: usize = 1024;
/// Concurrent writes may together pass [`MAX_TAGS`], up to this.
pub(super) const MAX_MERGED_TAGS: usize = 64 * MAX_TAGS;
/// Older losing values than these are only in the history.
pub(super) const MAX_RIVALS: usize = 8;

/// How much a memory matters, from 0 to 1. It is stored in millionths, and is a fraction in JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Importance(u32);

impl Importance {
    const ONE: u32 = 1_000_000;

    /// As a fraction.
    pub fn get(self) -> f64 {
        f64::from(self.0) / f64::from(Self::ONE)
    }

    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Default for Importance {
    fn default() -> Self {
        Self(Self::ONE / 2)
    }
}

impl TryFrom<f64> for Importance {
    type Error = Invalid;

    fn try_from(fraction: f64) -> Result<Self, Invalid> {
        let millionths = (fraction * f64::from(Self::ONE)).round() as u32;
        (0.0..=1.0).contains(&fraction).then_some(Self(millionths)).ok_or(Invalid::Importance)
    }
}

impl FromStr for Importance {
    type Err = Invalid;

    /// Takes a decimal comma too: below 1 it cannot be a thousands separator.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        text.trim().replace(',', ".").parse::<f64>().map_err(|_| Invalid::Importance)?.try_into()
    }
}

impl fmt::Display for Importance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

impl Serialize for Importance {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() { to.serialize_f64(self.get()) } else { to.serialize_u32(self.0) }
    }
}

impl<'de> Deserialize<'de> for Importance {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let fraction = if from.is_human_readable() {
            f64::deserialize(from)?
        } else {
            Self(u32::deserialize(from)?).get()
        };
        fraction.try_into().map_err(de::Error::custom)
    }
}

/// A value of one of the fields that two devices can disagree about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Value {
    /// The text.
    Text(String),
    /// The importance.
    Importance(Importance),
}

impl Value {
    /// The field's name.
    pub fn field(&self) -> &'static str {
        match self {
            Self::Text(_) => "text",
            Self::Importance(_) => "importance",
        }
    }

    pub(super) fn check(&self) -> Result<(), Invalid> {
        if let Self::Text(text) = self { check_text(text) } else { Ok(()) }
    }
}

/// A value, and which write set it. Two writes of one value are not the same write.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Written(pub Value, pub(crate) u32);

impl Written {
    /// How an edit names a write that it replaces, without repeating its value.
    pub(super) fn fingerprint(&self) -> ShortDigest {
        Domain::new("note value").short_hash(&[&cbor::encode(self)])
    }
}

fn are_unedited(stamps: &[u32; 2]) -> bool {
    *stamps == [0; 2]
}

/// A note's state. Fields at their defaults are left out of its encoding.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    /// The stack that it is in.
    pub stack: EntityId,
    /// What it says.
    pub text: String,
    /// When it was said: as imported, or else when it was written.
    pub time: Time,
    /// Its tags.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<String>,
    /// How much it matters.
    #[serde(default, skip_serializing_if = "Importance::is_default")]
    pub importance: Importance,
    /// Whether it is hidden from search and lists.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forgotten: bool,
    /// Who said it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The conversation that it is part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
    /// Its id where it came from.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "ref")]
    pub reference: Option<String>,
    /// Its place in the file that it was imported from, which orders a thread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<u32>,
    /// What it was imported as, so that no later import or export doubles it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<EntityId>,
    /// Values that lost to a concurrent write, until someone settles them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rivals: Vec<Written>,
    /// The stamps of the edits that set its text and its importance.
    #[serde(default, skip_serializing_if = "are_unedited")]
    pub stamps: [u32; 2],
}

impl Note {
    /// A note with nothing but its text.
    pub fn new(stack: EntityId, text: String, time: Time) -> Self {
        Self {
            stack,
            text,
            time,
            tags: BTreeSet::new(),
            importance: Importance::default(),
            forgotten: false,
            source: None,
            thread: None,
            reference: None,
            position: None,
            origin: None,
            rivals: Vec::new(),
            stamps: [0; 2],
        }
    }

    /// The present write of the field that `other` is a value of.
    pub(super) fn present(&self, other: &Value) -> Written {
        match other {
            Value::Text(_) => Written(Value::Text(self.text.clone()), self.stamps[0]),
            Value::Importance(_) => Written(Value::Importance(self.importance), self.stamps[1]),
        }
    }

    /// Checks the limits of the state. They count bytes, so no Unicode version can move them.
    pub(crate) fn check(&self) -> Result<(), Invalid> {
        check_text(&self.text)?;
        check_tags(&self.tags, MAX_MERGED_TAGS)?;
        for (name, label) in
            [("source", &self.source), ("thread", &self.thread), ("ref", &self.reference)]
        {
            if label.as_ref().is_some_and(|label| label.len() > MAX_LABEL_BYTES) {
                return Err(Invalid::LabelTooLong(name));
            }
        }
        if self.rivals.len() > MAX_RIVALS {
            return Err(Invalid::TooManyRivals);
        }
        self.rivals.iter().try_for_each(|rival| rival.0.check())
    }
}

fn check_text(text: &str) -> Result<(), Invalid> {
    if text.len() > MAX_TEXT_BYTES {
        Err(Invalid::TextTooLong)
    } else if text.trim_ascii().is_empty() {
        Err(Invalid::Blank)
    } else {
        Ok(())
    }
}

pub(crate) fn check_tags(tags: &BTreeSet<String>, most: usize) -> Result<(), Invalid> {
    if tags.len() > most {
        Err(Invalid::TooManyTags)
    } else if tags.iter().any(|tag| tag.len() > MAX_TAG_BYTES) {
        Err(Invalid::TagTooLong)
    } else {
        Ok(())
    }
}

/// Tags as they were typed, without padding, blanks or repeats.
pub fn clean_tags(tags: impl IntoIterator<Item = impl AsRef<str>>) -> BTreeSet<String> {
    tags.into_iter()
        .map(|tag| tag.as_ref().trim().to_owned())
        .filter(|tag| !tag.is_empty())
        .collect()
}
