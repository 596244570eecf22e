//! The plain format, and the fields that meshnode's export adds to it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::tz::TimeZone;
use meshnode_proto::{EntityId, Time};
use meshnode_store::Kind;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Draft, fields::Fields};
use crate::{
    Invalid, Note, export,
    note::{MAX_TAGS, Written, clean_tags},
    timestamp,
};

pub(super) fn draft(
    fields: &mut Fields,
    mut note: Note,
    repeats: &mut BTreeMap<EntityId, u32>,
) -> Result<Draft, String> {
    let format = typed::<u64>(fields, "meshnode")?;
    if let Some(newer) = format.filter(|&format| format > export::FORMAT) {
        return Err(format!("it is in export format {newer}, which needs a newer meshnode"));
    }
    note.text = fields.required("text")?;
    note.tags = tags(fields)?;
    if let Some(importance) = fields.text("importance")? {
        note.importance = importance.parse().map_err(|why: Invalid| why.to_string())?;
    }
    let time = fields.take("time").map(time).transpose()?;
    note.time = time.unwrap_or_default();
    let mut label = |name| Ok::<_, String>(fields.text(name)?.map(|label| label.trim().to_owned()));
    (note.source, note.thread, note.reference) =
        (label("source")?, label("thread")?, label("ref")?);
    note.forgotten = typed(fields, "forgotten")?.unwrap_or_default();
    let undated = time.is_none();

    if format.is_some() {
        if let Some(kind) = fields.text("kind")?.filter(|kind| kind != Note::NAME) {
            return Err(format!("this meshnode does not know memories of kind {kind:?}"));
        }
        note.position = typed(fields, "position")?;
        let rivals: Vec<_> = typed(fields, "conflicts")?.unwrap_or_default();
        note.rivals = rivals.into_iter().map(|value| Written(value, 0)).collect();
        let id = typed(fields, "id")?;
        let origin =
            typed(fields, "origin")?.or(id).ok_or("it is marked as an export, but has no id")?;
        return Ok(Draft { line: 0, note, origin, undated, exported: true });
    }
    if note.tags.len() > MAX_TAGS {
        return Err(Invalid::TooManyTags.to_string());
    }
    // Unknown fields count too: they may be all that tells two records apart.
    let unread: Vec<_> =
        fields.unread().iter().map(|(name, value)| (name, value.to_string())).collect();
    let Note { text, tags, importance, source, thread, reference, forgotten, .. } = note.clone();
    let identity =
        ("plain", text, tags, importance, time, source, thread, reference, forgotten, unread);
    let mut draft = Draft { undated, ..Draft::new(note, &identity) };
    if draft.note.thread.is_some() && draft.note.reference.is_none() {
        let earlier = *repeats.entry(draft.origin).and_modify(|count| *count += 1).or_default();
        if earlier > 0 {
            draft = Draft { undated, ..Draft::new(draft.note, &(draft.origin, earlier)) };
        }
    }
    Ok(draft)
}

fn typed<T: DeserializeOwned>(fields: &mut Fields, name: &str) -> Result<Option<T>, String> {
    let value = fields.take(name).map(serde_json::from_value).transpose();
    value.map_err(|error| format!("its {name:?} is not valid: {error}"))
}

/// A list, or one text with commas between the tags.
fn tags(fields: &mut Fields) -> Result<BTreeSet<String>, String> {
    let is_list = fields.peek("tags").is_some_and(Value::is_array);
    let tags = fields.texts("tags")?;
    Ok(match &tags[..] {
        [text] if !is_list => match serde_json::from_str::<Vec<String>>(text) {
            Ok(quoted_list) => clean_tags(quoted_list),
            Err(_) => clean_tags(text.split(',')),
        },
        _ => clean_tags(tags),
    })
}

/// A time with no offset is taken as UTC, so that every device reads a file alike.
fn time(value: Value) -> Result<Time, String> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    let spelt = value.as_str().map(|text| timestamp::parse(text, &TimeZone::UTC));
    match (spelt, number) {
        (Some(Ok(time)), None) => Ok(time),
        (spelt, Some(number)) => {
            timestamp::from_unix(number).or_else(|bad| spelt.unwrap_or(Err(bad)))
        }
        (Some(Err(bad)), None) => Err(bad),
        (None, None) => return Err("its \"time\" is not text or a number".to_owned()),
    }
    .map_err(|bad| bad.to_string())
}
