//! Reading an operation's input from JSON.
//!
//! Models and query strings are loose with types: they send 5 as `"5"` or `5.0`, a list as one
//! string, and `""` for what they do not need. So each value is first brought to the type that the
//! input's [schema](super::schema) gives it, and only then does serde read the whole.

use std::{fmt::Display, path::Path};

use meshnode_error::{Noun, UnknownName};
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned, value::MapDeserializer},
};
use serde_json::{Number, Value as Json};

use super::{
    InputError, Object,
    schema::{ALIAS, IS_PATH, KEEPS_EMPTY, SPLITS_AT_COMMAS, UNSIGNED_MAX},
};

/// No operation takes a longer list, so one is refused before anything is made of its items.
const MAX_ITEMS: usize = 10_000;

type Result<T> = std::result::Result<T, InputError>;

/// Reads an `I`, whose schema is `schema`, from `given`.
pub(super) fn read<I: DeserializeOwned>(schema: &Object, given: Object) -> Result<I> {
    let required: Vec<&str> = match schema.get("required") {
        Some(Json::Array(names)) => names.iter().filter_map(Json::as_str).collect(),
        _ => Vec::new(),
    };
    let input = normalized(&schema["properties"], &required, given)?;
    deserialize(&input).map_err(|error| {
        let why = error.inner().to_string();
        let property = match error.path().iter().next() {
            Some(property) => property.to_string(),
            None => find_invalid(input, &required, &why, |input| {
                deserialize::<I>(input).err().map(|error| error.inner().to_string())
            }),
        };
        match listed_choices(&schema["properties"][&property]) {
            Some(choices) => wrong_form(&property, &format!("one of: {choices}")),
            None => InputError::Invalid { property, why },
        }
    })
}

/// The words that a property or its items may be, with commas between, if its schema lists them.
fn listed_choices(property: &Json) -> Option<String> {
    let choices = property.get("items").unwrap_or(property)["enum"].as_array()?;
    let words: Vec<&str> = choices.iter().filter_map(Json::as_str).collect();
    Some(words.join(", "))
}

fn deserialize<I: DeserializeOwned>(
    input: &Object,
) -> std::result::Result<I, serde_path_to_error::Error<serde_json::Error>> {
    let properties = input.iter().map(|(name, value)| (name.as_str(), value));
    serde_path_to_error::deserialize(MapDeserializer::new(properties))
}

/// The property that makes `input` fail with the message `why`.
///
/// serde loses track of the path inside a flattened struct. So optional properties are taken out,
/// one by one, until the failure changes.
fn find_invalid(
    mut input: Object,
    required: &[&str],
    why: &str,
    failure_of: impl Fn(&Object) -> Option<String>,
) -> String {
    let optional: Vec<String> =
        input.keys().filter(|name| !required.contains(&name.as_str())).cloned().collect();
    for name in optional {
        input.shift_remove(&name);
        if failure_of(&input).as_deref() != Some(why) {
            return name;
        }
    }
    required.join(" or ")
}

/// `given`, with each property under its own name and of its own type.
fn normalized(properties: &Json, required: &[&str], given: Object) -> Result<Object> {
    // A model that has guessed another name for the text is better told the right one.
    for &name in required {
        let is_named = |key: &String| names_property(key, name, &properties[name]);
        if !given.keys().any(is_named) {
            return Err(InputError::Missing(name.to_owned()));
        }
    }
    let mut input = Object::new();
    for (name, value) in given {
        let (name, property) = find_property(properties, name)?;
        let keeps_empty = required.contains(&name) || property[KEEPS_EMPTY] == true;
        let value = match value {
            Json::Null => None,
            value if property["type"] == "array" => Some(list(name, property, value, keeps_empty)?),
            Json::String(text) if text.is_empty() && !keeps_empty => None,
            value => Some(scalar(name, property, value)?),
        };
        let Some(value) = value else { continue };
        if property[IS_PATH] == true {
            check_absolute(name, &value)?;
        }
        match (input.get_mut(name), value) {
            // A list may be given under its name and under its alias.
            (Some(Json::Array(items)), Json::Array(more)) => items.extend(more),
            (Some(_), _) => return Err(wrong_form(name, "given only once")),
            (None, value) => {
                input.insert(name.to_owned(), value);
            }
        }
    }
    for &name in required {
        if input.get(name).is_none_or(|value| value.as_array().is_some_and(Vec::is_empty)) {
            return Err(InputError::Missing(name.to_owned()));
        }
    }
    Ok(input)
}

/// The name and schema of the property that `given` names, perhaps as its flag is spelt.
fn find_property(properties: &Json, given: String) -> Result<(&str, &Json)> {
    let all = || properties.as_object().into_iter().flatten();
    let spelt = given.replace('-', "_");
    let found = all()
        .find(|(name, _)| **name == spelt)
        .or_else(|| all().find(|(_, property)| property[ALIAS] == spelt));
    match found {
        Some((name, property)) => Ok((name, property)),
        None => Err(InputError::UnknownProperty(UnknownName {
            what: Noun::new("property"),
            name: given,
            known: all().map(|(name, _)| name.clone()).collect(),
        })),
    }
}

/// Whether `key` is the `name` or the alias of `property`.
fn names_property(key: &str, name: &str, property: &Json) -> bool {
    let spelt = key.replace('-', "_");
    spelt == name || property[ALIAS] == spelt
}

fn wrong_form(name: &str, expected: &str) -> InputError {
    InputError::WrongForm { property: name.to_owned(), expected: expected.to_owned() }
}

fn list(name: &str, property: &Json, value: Json, keeps_empty: bool) -> Result<Json> {
    let items = match value {
        Json::Array(items) => items,
        Json::String(text) => match serde_json::from_str(&text) {
            Ok(items) => items,
            Err(_) if property[SPLITS_AT_COMMAS] == true => {
                text.split(',').map(|item| item.trim().into()).collect()
            }
            Err(_) => vec![text.into()],
        },
        one => vec![one],
    };
    if items.len() > MAX_ITEMS {
        return Err(wrong_form(name, &format!("a list of at most {MAX_ITEMS} items")));
    }
    if items.iter().any(|item| item.is_array() || item.is_object() || item.is_null()) {
        return Err(wrong_form(name, "a list of strings"));
    }
    let kept = items.into_iter().filter(|item| keeps_empty || item != "");
    kept.map(|item| scalar(name, &property["items"], item)).collect()
}

/// `value` as the string, number or boolean that `schema` asks for.
fn scalar(name: &str, schema: &Json, value: Json) -> Result<Json> {
    let text = match value {
        Json::String(text) => text,
        // Some clients send 5 as 5.0.
        Json::Number(number) => number.to_string().trim_end_matches(".0").to_owned(),
        Json::Bool(flag) => flag.to_string(),
        _ => return Err(wrong_form(name, "one string, number or boolean")),
    };
    match schema["type"].as_str() {
        Some("boolean") => match text.to_lowercase().as_str() {
            "true" => Ok(true.into()),
            "false" | "" => Ok(false.into()),
            _ => Err(wrong_form(name, "true or false")),
        },
        // What is no number stays a string, for the field's own type to read or to refuse.
        Some("integer" | "number") => match text.trim().parse() {
            Ok(number) => in_range(name, schema, number),
            Err(_) => Ok(text.into()),
        },
        _ => Ok(in_the_case_of_its_choice(schema, text)),
    }
}

/// Refuses a whole number that its field's type cannot hold, in plainer words than serde's.
fn in_range(name: &str, schema: &Json, number: Number) -> Result<Json> {
    if let Some(most) = schema[UNSIGNED_MAX].as_u64()
        && !number.is_f64()
        && number.as_u64().is_none_or(|number| number > most)
    {
        let why = format!("{number} is not in 0..={most}");
        return Err(InputError::Invalid { property: name.to_owned(), why });
    }
    Ok(number.into())
}

/// `text` as the schema spells it, if it is one of the schema's choices in any letter case.
fn in_the_case_of_its_choice(schema: &Json, text: String) -> Json {
    let mut choices = schema["enum"].as_array().into_iter().flatten().filter_map(Json::as_str);
    match choices.find(|choice| choice.eq_ignore_ascii_case(&text)) {
        Some(choice) => choice.into(),
        None => text.into(),
    }
}

/// A relative path is refused, since the caller's working folder is not this process's.
fn check_absolute(name: &str, value: &Json) -> Result<()> {
    let paths = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    if paths.iter().filter_map(Json::as_str).any(|path| Path::new(path).is_relative()) {
        return Err(wrong_form(name, "an absolute path"));
    }
    Ok(())
}

/// For `deserialize_with`: reads a string or a number with `parse`, as the field's flag does.
pub(crate) fn parsed<'de, D: Deserializer<'de>, T, E: Display>(
    from: D,
    parse: impl FnOnce(&str) -> std::result::Result<T, E>,
) -> std::result::Result<T, D::Error> {
    let text = match Json::deserialize(from)? {
        Json::String(text) => text,
        other => other.to_string(),
    };
    parse(&text).map_err(de::Error::custom)
}

/// Fails if more than one of these properties is given. Each comes with whether it is.
pub(crate) fn at_most_one(properties: &[(&'static str, bool)]) -> Result<()> {
    let mut given = properties.iter().filter(|(_, is_given)| *is_given).map(|(name, _)| *name);
    match (given.next(), given.next()) {
        (Some(first), Some(second)) => Err(InputError::Conflict { first, second }),
        _ => Ok(()),
    }
}

/// Fails if only one of two properties is given. Each comes with whether it is.
pub(crate) fn both_or_neither(first: (&str, bool), second: (&str, bool)) -> Result<()> {
    match (first, second) {
        ((_, true), (missing, false)) | ((missing, false), (_, true)) => {
            Err(InputError::Missing(missing.to_owned()))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use schemars::JsonSchema;
    use serde_json::json;

    use super::*;
    use crate::entry::schema;

    #[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
    struct Filters {
        #[serde(default)]
        #[schemars(extend("x-alias" = "tag", "x-commas" = true))]
        tags: Vec<String>,
        depth: Option<u8>,
        #[schemars(extend("x-keeps-empty" = true))]
        about: Option<String>,
    }

    #[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
    struct Input {
        text: String,
        limit: Option<u32>,
        #[serde(default)]
        dry_run: bool,
        #[schemars(extend("x-path" = true))]
        folder: Option<String>,
        #[serde(flatten)]
        filters: Filters,
    }

    fn read(given: Json) -> std::result::Result<Input, String> {
        let Json::Object(given) = given else { panic!("the input is an object") };
        super::read(&schema::of_input::<Input>(), given).map_err(|error| error.to_string())
    }

    #[test]
    fn loose_types_are_read_as_they_were_meant() {
        let input = read(json!({ "text": 7, "limit": "5", "dry-run": "TRUE", "depth": 2.0 }));
        let filters = Filters { depth: Some(2), ..Filters::default() };
        let text = "7".to_owned();
        assert_eq!(input, Ok(Input { text, limit: Some(5), dry_run: true, folder: None, filters }));
        for tags in [json!("a, b"), json!("[\"a\", \"b\"]"), json!(["a", "", "b"])] {
            assert_eq!(read(json!({ "text": "", "tag": tags })).unwrap().filters.tags, ["a", "b"]);
        }
    }

    #[test]
    fn an_empty_string_leaves_a_property_out_unless_it_is_a_value() {
        let input = read(json!({ "text": "", "limit": "", "folder": "", "about": "" })).unwrap();
        assert_eq!((input.limit, input.folder), (None, None));
        assert_eq!(input.filters.about.as_deref(), Some(""));
    }

    #[test]
    fn a_refusal_names_the_property() {
        for (given, start) in [
            (json!({ "text": null }), "\"text\" is required"),
            (json!({ "text": "", "limit": -1 }), "\"limit\" is not valid"),
            (
                json!({ "text": "", "tags": "a", "depth": "deep", "limit": 1 }),
                "\"depth\" is not valid",
            ),
            (json!({ "text": "", "folder": "here" }), "\"folder\" must be an absolute path"),
            (
                json!({ "text": "", "tags": vec!["a"; 10_001] }),
                "\"tags\" must be a list of at most",
            ),
            (json!({ "text": {} }), "\"text\" must be one string, number or boolean"),
            (json!({ "text": "", "txet": "" }), "no property is named \"txet\""),
        ] {
            let message = read(given).unwrap_err();
            assert!(message.starts_with(start), "{message}");
        }
    }
}
