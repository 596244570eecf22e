//! The JSON Schema of an operation's input, derived from its type and kept short.
//!
//! Models pay for every word of a tool's schema, so this keeps only each property's type, choices,
//! description and default. A property may also have the keys of our own below, which
//! [`input`](super::input) reads and which are never published. Set them with
//! `#[schemars(extend("x-alias" = "tag"))]`.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value as Json, json};

use super::Object;

/// Another name that the property may be given by: that of its flag, where the two differ.
pub(super) const ALIAS: &str = "x-alias";
/// Set to true where an empty string is a value. Elsewhere it leaves the property out.
pub(super) const KEEPS_EMPTY: &str = "x-keeps-empty";
/// Set to true on a list whose items may be given in one string, with commas between.
pub(super) const SPLITS_AT_COMMAS: &str = "x-commas";
/// Set to true on a path, which must be absolute.
pub(super) const IS_PATH: &str = "x-path";

/// The most that an unsigned integer can be. This one is set here, from the field's type.
pub(super) const UNSIGNED_MAX: &str = "x-unsigned-max";

const OWN_KEYS: [&str; 5] = [ALIAS, KEEPS_EMPTY, SPLITS_AT_COMMAS, IS_PATH, UNSIGNED_MAX];

/// A field's doc comment is also its flag's help. These parts of it are about typing a command.
const ABOUT_TYPING: [&str; 3] = ["; may be repeated", "; `-` reads standard input", "--"];

/// The schema of the input `I`, with our own keys.
pub(super) fn of_input<I: JsonSchema>() -> Object {
    let mut settings = SchemaSettings::draft2020_12();
    settings.inline_subschemas = true;
    let derived = settings.into_generator().into_root_schema_for::<I>().to_value();

    let mut properties = Object::new();
    for (name, property) in derived["properties"].as_object().into_iter().flatten() {
        properties.insert(name.clone(), shortened(property));
    }
    let mut schema = Object::new();
    schema.insert("type".to_owned(), "object".into());
    schema.insert("properties".to_owned(), properties.into());
    if let Some(required) = derived.get("required") {
        schema.insert("required".to_owned(), required.clone());
    }
    schema
}

fn shortened(property: &Json) -> Json {
    let mut short = type_and_choices(property);
    if let Some(description) = property["description"].as_str() {
        let mut description = description.replace('\n', " ");
        for words in ABOUT_TYPING {
            description = description.replace(words, "");
        }
        // Help text has no full stop either.
        short["description"] = description.trim_end_matches('.').into();
    }
    let default = &property["default"];
    let goes_without_saying = [Json::Null, json!(false), json!([]), json!("")].contains(default);
    if !goes_without_saying {
        short["default"] = default.clone();
    }
    match property["format"].as_str() {
        Some("uint32") => short[UNSIGNED_MAX] = u32::MAX.into(),
        Some("uint" | "uint64") => short[UNSIGNED_MAX] = u64::MAX.into(),
        _ => {}
    }
    for key in OWN_KEYS {
        if let Some(value) = property.get(key) {
            short[key] = value.clone();
        }
    }
    short
}

/// The one type of `property`, and its choices. That it may be null goes without saying.
fn type_and_choices(property: &Json) -> Json {
    // An optional enum is "any of" the enum and null.
    if let Some(first) = property["anyOf"].get(0) {
        return type_and_choices(first);
    }
    // An enum whose variants have doc comments is "one of" them.
    if let Some(variants) = property["oneOf"].as_array() {
        let choices: Vec<_> = variants.iter().flat_map(choices_of).collect();
        return json!({ "type": "string", "enum": choices });
    }
    let types = &property["type"];
    let mut short = json!({ "type": types.get(0).unwrap_or(types) });
    let choices = choices_of(property);
    if !choices.is_empty() {
        short["enum"] = choices.into();
    }
    if let Some(items) = property.get("items") {
        short["items"] = type_and_choices(items);
    }
    short
}

fn choices_of(schema: &Json) -> Vec<Json> {
    let listed = schema["enum"].as_array().into_iter().flatten();
    listed.chain(schema.get("const")).filter(|choice| !choice.is_null()).cloned().collect()
}

/// `schema` as callers see it: without our own keys, and with the properties that are shown.
pub(super) fn published(schema: &Object, is_shown: impl Fn(&str) -> bool) -> Object {
    let mut schema = schema.clone();
    if let Some(Json::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, _| is_shown(name));
        for property in properties.values_mut().filter_map(Json::as_object_mut) {
            property.retain(|key, _| !OWN_KEYS.contains(&key.as_str()));
        }
    }
    schema
}
