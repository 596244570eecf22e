//! The plain format, and meshnode's export, which adds every other field to it.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use meshnode_proto::{EntityId, Time, is_valid_name};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::{
    fields::Fields,
    importer::{Draft, Importer, Lifetime, SourceLink, origin},
};
use crate::{Field, Invalid, Kind, Shape, Value, Values, Written, export, timestamp};

/// Reads a record in the plain format. `repeats` counts the lines of threads that were seen so far.
pub(super) fn draft(
    importer: &mut Importer,
    fields: &mut Fields,
    repeats: &mut BTreeMap<EntityId, u32>,
) -> Result<Draft, String> {
    let mut values = Values::from([(Field::Text, Value::Text(fields.required("text")?))]);
    let tags = tags(fields)?;
    let time = take_time(fields)?;
    let (max_tags, _) = Shape::Names.max_items();
    if tags.texts().len() > max_tags {
        return Err(Invalid::TooMany(Field::Tags).to_string());
    }
    if !tags.texts().is_empty() {
        values.insert(Field::Tags, tags);
    }
    for field in [Field::Importance, Field::Source, Field::Thread, Field::Ref, Field::Forgotten] {
        take_value(fields, field, &mut values)?;
    }
    // Unknown fields count too: they may be all that tells two records apart.
    let unread: Vec<_> =
        fields.unread().iter().map(|(name, value)| (name, value.to_string())).collect();
    let is_turn = values.contains_key(&Field::Thread) && !values.contains_key(&Field::Ref);
    let mut draft = importer.masked_note(values, time, |memory| {
        let [source, thread, reference] =
            [Field::Source, Field::Thread, Field::Ref].map(|field| memory.word(field));
        let tags = memory.items(Field::Tags);
        let importance = memory.millionths(Field::Importance);
        let forgotten = memory.has(Field::Forgotten);
        origin(&(
            "plain",
            memory.text(),
            tags,
            importance,
            time,
            source,
            thread,
            reference,
            forgotten,
            &unread,
        ))
    });
    // A line that a thread repeats is a record of its own, told apart by how many came before it.
    if is_turn {
        let earlier = *repeats.entry(draft.origin).and_modify(|count| *count += 1).or_default();
        if earlier > 0 {
            draft.origin = origin(&(draft.origin, earlier));
            draft.unmasked_origin = draft.unmasked_origin.map(|whole| origin(&(whole, earlier)));
        }
    }
    Ok(draft)
}

/// Reads a line that [`export::line`] wrote.
pub(super) fn exported(fields: &mut Fields) -> Result<Draft, String> {
    if let Some(format) = typed::<u64>(fields, "meshnode")?
        && format > export::FORMAT
    {
        return Err(format!("it is in export format {format}, which needs a newer meshnode"));
    }
    let kind = match fields.text("kind")? {
        Some(kind) => kind
            .parse()
            .map_err(|_| format!("this meshnode does not know memories of kind {kind:?}"))?,
        None => Kind::default(),
    };
    let created = take_time(fields)?;
    let mut values = Values::new();
    for &field in Field::ALL {
        take_value(fields, field, &mut values)?;
    }
    // An export spells out the default, which is not a choice.
    if values.get(&Field::Importance) == Some(&Value::fraction(0.5)) {
        values.remove(&Field::Importance);
    }
    let id = typed(fields, "id")?;
    let origin =
        typed(fields, "origin")?.or(id).ok_or("it is marked as an export, but has no id")?;

    let mut draft = Draft::new(kind, values, created, origin);
    draft.lifetime = Lifetime::Exported;
    draft.stack = fields.text("stack")?;
    draft.ties = take_ties(fields)?;
    for said in typed::<Vec<Json>>(fields, "said")?.unwrap_or_default() {
        draft.memory.restated.insert(time(said)?);
    }
    draft.memory.restated.remove(&draft.memory.time);
    draft.memory.rivals = take_conflicts(fields)?;
    take_links(fields, &mut draft)?;
    Ok(draft)
}

fn take_ties(fields: &mut Fields) -> Result<export::Ties, String> {
    let ties = export::Ties {
        owner: typed(fields, "agent")?,
        projects: typed(fields, "projects")?.unwrap_or_default(),
        lent_to: typed(fields, "lent_to")?.unwrap_or_default(),
    };
    let owner = ties.owner.iter().map(|owner| &owner.name);
    if let Some(name) = owner.chain(&ties.lent_to).find(|name| !is_valid_name(name)) {
        return Err(format!("{name:?} cannot be the name of an agent"));
    }
    Ok(ties)
}

/// Takes the rival values of the fields that were changed on two devices at once.
fn take_conflicts(fields: &mut Fields) -> Result<Vec<Written>, String> {
    let conflicts: Vec<BTreeMap<String, Json>> = typed(fields, "conflicts")?.unwrap_or_default();
    let mut rivals = Vec::new();
    for (name, json) in conflicts.into_iter().flatten() {
        let field = Field::named(&name)
            .ok_or_else(|| format!("it has a conflict in an unknown field, {name:?}"))?;
        let value = field.read_json(&json).map_err(|why| why.to_string())?;
        rivals.push(Written(field, value, 0));
    }
    Ok(rivals)
}

/// Moves each link whose target the export describes into `draft.links`, since that target has
/// another id here. Any other link keeps the id that it had.
fn take_links(fields: &mut Fields, draft: &mut Draft) -> Result<(), String> {
    let targets: BTreeMap<String, export::Target> = typed(fields, "links")?.unwrap_or_default();
    for target in targets.values() {
        if let Some(agent) = &target.agent {
            draft.linked_owners.insert(target.origin, agent.clone());
        }
    }
    for &field in Field::ALL.iter().filter(|field| field.shape() == Shape::Links) {
        let mut dangling = Vec::new();
        for id in draft.memory.items(field) {
            match targets.get(id) {
                Some(target) => draft.links.push(SourceLink {
                    field,
                    stack: Some(target.stack.clone()),
                    origin: target.origin,
                }),
                None => dangling.push(id),
            }
        }
        draft.memory.put(field, Some(field.list(dangling)));
    }
    Ok(())
}

/// Moves the value of `field`, if there is one, from `fields` to `values`.
fn take_value(fields: &mut Fields, field: Field, values: &mut Values) -> Result<(), String> {
    if let Some(json) = fields.take(field.name())
        && let Some(value) = field.read_json(&json).map_err(|why| why.to_string())?
    {
        values.insert(field, value);
    }
    Ok(())
}

fn take_time(fields: &mut Fields) -> Result<Option<Time>, String> {
    fields.take("time").map(time).transpose()
}

/// Takes the field `name`, and deserializes it.
fn typed<T: DeserializeOwned>(fields: &mut Fields, name: &str) -> Result<Option<T>, String> {
    let value = fields.take(name).map(serde_json::from_value).transpose();
    value.map_err(|error| format!("its {name:?} is not valid: {error}"))
}

/// Takes the tags, which are a list, a list in a JSON string, or one text with commas.
fn tags(fields: &mut Fields) -> Result<Value, String> {
    let is_list = fields.peek("tags").is_some_and(Json::is_array);
    let tags = fields.texts("tags")?;
    Ok(match &tags[..] {
        [text] if !is_list => match serde_json::from_str::<Vec<String>>(text) {
            Ok(quoted_list) => Field::Tags.list(quoted_list),
            Err(_) => Field::Tags.list(text.split(',')),
        },
        _ => Field::Tags.list(tags),
    })
}

/// Reads a time, written out or as a Unix time. One with no offset is taken as UTC, so that every
/// device reads a file alike.
pub(super) fn time(value: Json) -> Result<Time, String> {
    let time = if let Some(text) = value.as_str() {
        let written = || timestamp::parse(text, &TimeZone::UTC);
        match text.trim().parse() {
            // Digits that are no Unix time may still be a date, such as 20260508.
            Ok(number) => timestamp::from_unix(number).or_else(|_| written()),
            Err(_) => written(),
        }
    } else if let Some(number) = value.as_f64() {
        timestamp::from_unix(number)
    } else {
        return Err("its \"time\" is not text or a number".to_owned());
    };
    time.map_err(|bad| bad.to_string())
}
