//! The plain format, and meshnode's export, which adds every other field to it.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use meshnode_proto::{EntityId, Time, is_valid_name};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::{
    fields::Fields,
    importer::{Draft, Importer, Lifetime, origin},
};
use crate::{Field, Invalid, Shape, Value, Values, Written, export, timestamp};

pub(super) fn draft(
    importer: &mut Importer,
    fields: &mut Fields,
    repeats: &mut BTreeMap<EntityId, u32>,
) -> Result<Draft, String> {
    let mut values = Values::from([(Field::Text, Value::Text(fields.required("text")?))]);
    let (tags, time) = (tags(fields)?, fields.take("time").map(time).transpose()?);
    if tags.texts().len() > Shape::Names.max_items().0 {
        return Err(Invalid::TooMany(Field::Tags).to_string());
    }
    values.extend((!tags.texts().is_empty()).then_some((Field::Tags, tags)));
    for field in [Field::Importance, Field::Source, Field::Thread, Field::Ref, Field::Forgotten] {
        values.extend(value(fields, field)?);
    }
    // Unknown fields count too: they may be all that tells two records apart.
    let unread =
        Vec::from_iter(fields.unread().iter().map(|(name, value)| (name, value.to_string())));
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
    if is_turn {
        let earlier = *repeats.entry(draft.origin).and_modify(|count| *count += 1).or_default();
        if earlier > 0 {
            draft.origin = origin(&(draft.origin, earlier));
            draft.unmasked_origin = draft.unmasked_origin.map(|whole| origin(&(whole, earlier)));
        }
    }
    Ok(draft)
}

pub(super) fn exported(fields: &mut Fields) -> Result<Draft, String> {
    if let Some(newer) = typed::<u64>(fields, "meshnode")?.filter(|&format| format > export::FORMAT)
    {
        return Err(format!("it is in export format {newer}, which needs a newer meshnode"));
    }
    let kind = fields.text("kind")?.map(|kind| {
        kind.parse().map_err(|_| format!("this meshnode does not know memories of kind {kind:?}"))
    });
    let (kind, time) =
        (kind.transpose()?.unwrap_or_default(), fields.take("time").map(time).transpose()?);
    let mut values = Values::new();
    for &field in Field::ALL {
        values.extend(value(fields, field)?);
    }
    // An export spells out the default, which is not a choice.
    values.retain(|&field, value| field != Field::Importance || *value != Value::fraction(0.5));
    let id = typed(fields, "id")?;
    let origin =
        typed(fields, "origin")?.or(id).ok_or("it is marked as an export, but has no id")?;
    let mut draft = Draft {
        lifetime: Lifetime::Exported,
        stack: fields.text("stack")?,
        ..Draft::new(kind, values, time, origin)
    };
    draft.ties = export::Ties {
        owner: typed(fields, "agent")?,
        projects: typed(fields, "projects")?.unwrap_or_default(),
        lent_to: typed(fields, "lent_to")?.unwrap_or_default(),
    };
    let owner = draft.ties.owner.iter().map(|owner| &owner.name);
    if let Some(name) = owner.chain(&draft.ties.lent_to).find(|name| !is_valid_name(name)) {
        return Err(format!("{name:?} cannot be the name of an agent"));
    }
    for said in typed::<Vec<Json>>(fields, "said")?.unwrap_or_default() {
        draft.memory.restated.insert(self::time(said)?);
    }
    draft.memory.restated.remove(&draft.memory.time);
    for (name, json) in
        typed::<Vec<BTreeMap<String, Json>>>(fields, "conflicts")?.into_iter().flatten().flatten()
    {
        let field = Field::named(&name)
            .ok_or_else(|| format!("it has a conflict in an unknown field, {name:?}"))?;
        draft.memory.rivals.push(Written(
            field,
            field.read_json(&json).map_err(|why| why.to_string())?,
            0,
        ));
    }
    let targets: BTreeMap<String, export::Target> = typed(fields, "links")?.unwrap_or_default();
    let owners = targets.values().filter_map(|target| Some((target.origin, target.agent.clone()?)));
    draft.linked_owners = owners.collect();
    for &field in Field::ALL.iter().filter(|field| field.shape() == Shape::Links) {
        let (known, gone): (Vec<_>, Vec<_>) =
            draft.memory.items(field).iter().partition(|id| targets.contains_key(*id));
        draft.links.extend(
            known
                .into_iter()
                .map(|id| (field, Some(targets[id].stack.clone()), targets[id].origin)),
        );
        draft.memory.put(field, Some(field.list(gone)));
    }
    Ok(draft)
}

fn value(fields: &mut Fields, field: Field) -> Result<Option<(Field, Value)>, String> {
    let value = fields.take(field.name()).map(|json| field.read_json(&json)).transpose();
    Ok(value.map_err(|why| why.to_string())?.flatten().map(|value| (field, value)))
}

fn typed<T: DeserializeOwned>(fields: &mut Fields, name: &str) -> Result<Option<T>, String> {
    let value = fields.take(name).map(serde_json::from_value).transpose();
    value.map_err(|error| format!("its {name:?} is not valid: {error}"))
}

/// A list, or one text with commas between the tags.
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

/// A time with no offset is taken as UTC, so that every device reads a file alike.
pub(super) fn time(value: Json) -> Result<Time, String> {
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
