//! The JSON Schemas of memories as they are given out, made from the table of [fields](Field).

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value as Json, json};

use crate::{Field, Kind, Record, Shape, Tier};

/// The properties that a stored memory always has in JSON, even when they are not set.
const ALWAYS_THERE: [&str; 8] =
    ["id", "kind", "text", "tags", "importance", "time", "forgotten", "stack"];

/// The schema of what [`Field::to_json`] gives.
fn of_field(field: Field) -> Json {
    let mut schema = match field.shape() {
        Shape::Text(_) => json!({ "type": "string" }),
        Shape::Choice(words) => json!({ "type": "string", "enum": words }),
        Shape::Fraction => json!({ "type": "number", "minimum": 0, "maximum": 1 }),
        Shape::Signed => json!({ "type": "number", "minimum": -1, "maximum": 1 }),
        Shape::Integer(most) => json!({ "type": "integer", "minimum": 0, "maximum": most }),
        Shape::Count => json!({ "type": "integer", "minimum": 0 }),
        Shape::Flag => json!({ "type": "boolean" }),
        Shape::Time => time(),
        Shape::Steps | Shape::Names | Shape::Sentences | Shape::Links => strings(),
    };
    schema["description"] = field.help().into();
    schema
}

fn time() -> Json {
    json!({ "type": "string", "format": "date-time" })
}

fn strings() -> Json {
    json!({ "type": "array", "items": { "type": "string" } })
}

/// The schema of one version of a field: its value under its name, or null if it was emptied.
pub fn of_version(_: &mut SchemaGenerator) -> Schema {
    let mut properties = Map::new();
    for &field in Field::ALL {
        let schema = json!({ "anyOf": [of_field(field), { "type": "null" }] });
        properties.insert(field.name().to_owned(), schema);
    }
    json_schema!({ "type": "object", "properties": properties })
}

/// Stands for [`of_version`], so that a document of schemas has it only once.
struct FieldVersion;

impl JsonSchema for FieldVersion {
    fn schema_name() -> Cow<'static, str> {
        "FieldVersion".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        of_version(generator)
    }
}

/// The properties that a record and a line of an export share.
fn stored_properties(generator: &mut SchemaGenerator) -> Json {
    let mut properties = json!({
        "id": { "type": "string", "description": "Its id" },
        "kind": generator.subschema_for::<Kind>(),
        "time": time(),
        "said": { "type": "array", "items": time(), "description": "Each time that it was said, if more than once" },
        "stack": { "type": "string", "description": "Its stack's name" },
        "conflicts": {
            "type": "array",
            "items": generator.subschema_for::<FieldVersion>(),
            "description": "The values that other devices wrote at the same time",
        },
    });
    for &field in Field::ALL {
        properties[field.name()] = of_field(field);
    }
    properties
}

fn object(mut properties: Json, more: Json, also_required: &[&str]) -> Schema {
    if let (Json::Object(properties), Json::Object(more)) = (&mut properties, more) {
        properties.extend(more);
    }
    let required = [&ALWAYS_THERE, also_required].concat();
    json_schema!({ "type": "object", "properties": properties, "required": required })
}

impl JsonSchema for Record {
    fn schema_name() -> Cow<'static, str> {
        "Record".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut stored = stored_properties(generator);
        if let Json::Object(stored) = &mut stored {
            stored.shift_remove(Field::Position.name());
        }
        let worked_out = json!({
            "confidence": { "type": "number", "description": "How sure it is now, after decay" },
            "stated_confidence": { "type": "number", "description": "How sure it was said to be" },
            "agent": { "type": "string", "description": "Its agent, where several agents' memories are given together" },
            "tier": { "type": "string", "enum": Tier::ALL.map(Tier::name), "description": "How settled it is" },
            "strength": { "type": "number", "description": "Starts at 1, and falls while nobody opens it" },
            "expired": { "type": "boolean", "description": "It was temporary, and its time is up" },
            "external": { "type": "boolean", "description": "It came from outside, such as the web" },
            "trust": {
                "type": "object",
                "additionalProperties": { "type": "number" },
                "description": "For a trust assessment, each domain's score after drift",
            },
        });
        object(stored, worked_out, &["confidence", "tier", "strength"])
    }
}

/// The schema of what [`export::line`](crate::export::line) gives.
pub fn of_export_line(generator: &mut SchemaGenerator) -> Schema {
    let agent = json!({
        "type": ["object", "null"],
        "properties": { "name": { "type": "string" }, "default": { "type": "boolean" } },
    });
    let link = json!({
        "type": "object",
        "properties": { "stack": { "type": "string" }, "origin": { "type": "string" }, "agent": agent },
    });
    let for_import = json!({
        "links": {
            "type": "object",
            "additionalProperties": link,
            "description": "How another household knows each memory that it links to",
        },
        "agent": agent,
        "projects": strings(),
        "lent_to": strings(),
        "origin": { "type": "string", "description": "Its id in the household where it was first saved" },
        "meshnode": { "type": "integer", "description": "The version of the format" },
    });
    object(stored_properties(generator), for_import, &["origin", "meshnode"])
}

#[test]
fn a_record_s_schema_has_every_field_that_is_given_out() {
    let schema = schemars::schema_for!(Record).to_value();
    let properties = &schema["properties"];
    for &field in Field::ALL {
        assert_eq!(properties.get(field.name()).is_some(), field != Field::Position, "{field}");
    }
    for name in schema["required"].as_array().unwrap() {
        assert!(properties.get(name.as_str().unwrap()).is_some(), "{name}");
    }
    assert_eq!(properties["result"]["enum"], json!(["success", "partial", "failure"]));
}
