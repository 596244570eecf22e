//! Checking real outputs, and the types that clients declare, against the OpenAPI document.
//!
//! This knows only the part of JSON Schema that the document uses for shapes: types, choices,
//! properties, items, references and combinations. Each check gives a list of what is wrong.

use serde_json::{Value, json};

/// The OpenAPI document.
pub struct Schemas(pub Value);

/// The items of `list`, or none if it is no list.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The types that `schema` itself names.
fn types_of(schema: &Value) -> Vec<&str> {
    match &schema["type"] {
        Value::String(only) => vec![only],
        several => items(several).iter().filter_map(Value::as_str).collect(),
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn is_among(name: &str, types: &[&str]) -> bool {
    types.contains(&name) || name == "integer" && types.contains(&"number")
}

impl Schemas {
    /// The schema of what the operation called `name` gives.
    pub fn output(&self, name: &str) -> &Value {
        let responses = &self.0["paths"][format!("/api/v1/{name}")]["post"]["responses"];
        let schema = &responses["200"]["content"]["application/json"]["schema"];
        assert!(!schema.is_null(), "there is no operation {name}");
        schema
    }

    /// The schema of what any operation gives when it fails.
    pub fn failure(&self) -> &Value {
        &self.0["components"]["responses"]["failure"]["content"]["application/json"]["schema"]
    }

    /// The schema that `schema` refers to, if it is a reference.
    fn target(&self, schema: &Value) -> Option<&Value> {
        let pointer = schema["$ref"].as_str()?.trim_start_matches('#');
        Some(self.0.pointer(pointer).expect(pointer))
    }

    /// The ways in which `value`, which is called `at`, does not fit `schema`.
    pub fn check_value(&self, at: &str, value: &Value, schema: &Value) -> Vec<String> {
        let mut problems = Vec::new();
        let types = types_of(schema);
        if !types.is_empty() && !is_among(type_of(value), &types) {
            problems.push(format!("{at} is {value}, and should be {}", types.join(" or ")));
        }
        let is_unlisted = schema.get("enum").is_some_and(|choices| !items(choices).contains(value));
        if is_unlisted || schema.get("const").is_some_and(|only| only != value) {
            problems.push(format!("{at} is {value}, which is not one of its choices"));
        }
        for part in items(&schema["allOf"]).iter().chain(self.target(schema)) {
            problems.extend(self.check_value(at, value, part));
        }
        for alternatives in [&schema["anyOf"], &schema["oneOf"]] {
            let check = |alternative| self.check_value(at, value, alternative);
            let closest = items(alternatives).iter().map(check).min_by_key(Vec::len);
            problems.extend(closest.unwrap_or_default());
        }
        for (index, item) in items(value).iter().enumerate() {
            let schema = schema["prefixItems"].get(index).unwrap_or(&schema["items"]);
            problems.extend(self.check_value(&format!("{at}[{index}]"), item, schema));
        }
        if let Some(fields) = value.as_object() {
            for name in items(&schema["required"]).iter().filter_map(Value::as_str) {
                if !fields.contains_key(name) {
                    problems.push(format!("{at}.{name} is missing"));
                }
            }
            for (name, field) in fields {
                let schema =
                    schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
                problems.extend(self.check_value(&format!("{at}.{name}"), field, schema));
            }
        }
        problems
    }

    /// The ways in which a client is wrong that has these `expected` schemas, by operation.
    pub fn check_client(&self, expected: &Value) -> Vec<String> {
        let mut problems = Vec::new();
        for (name, expected) in expected.as_object().unwrap() {
            problems.extend(self.check_type(name, expected, self.output(name)));
        }
        problems
    }

    /// `schema`, and all schemas that it refers to or combines.
    fn parts<'a>(&'a self, schema: &'a Value) -> Vec<&'a Value> {
        let combined = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|key| items(&schema[key]));
        let mut parts = vec![schema];
        for part in combined.chain(self.target(schema)) {
            parts.extend(self.parts(part));
        }
        parts
    }

    /// The ways in which a client that reads `at` as `expected` is wrong, if it is really `given`.
    fn check_type(&self, at: &str, expected: &Value, given: &Value) -> Vec<String> {
        let expected = self.parts(expected);
        let given = self.parts(given);
        let expected_types: Vec<&str> = expected.iter().flat_map(|part| types_of(part)).collect();
        let given_types: Vec<&str> = given.iter().flat_map(|part| types_of(part)).collect();
        if expected_types.is_empty() {
            return Vec::new();
        }
        if given_types.is_empty() {
            return vec![format!("{at} has no type in the document")];
        }
        if let Some(other) = given_types.iter().find(|name| !is_among(name, &expected_types)) {
            return vec![format!("{at} may be {other}")];
        }
        let mut problems = Vec::new();
        for expected in expected {
            for given_items in given.iter().filter_map(|part| part.get("items")) {
                problems.extend(self.check_type(
                    &format!("{at}[]"),
                    &expected["items"],
                    given_items,
                ));
            }
            problems.extend(self.check_properties(at, expected, &given));
        }
        problems
    }

    fn check_properties(&self, at: &str, expected: &Value, given: &[&Value]) -> Vec<String> {
        let mut problems = Vec::new();
        for (name, property) in expected["properties"].as_object().into_iter().flatten() {
            let at = format!("{at}.{name}");
            let requires_it = |schema: &Value| items(&schema["required"]).contains(&json!(name));
            let Some(found) = given.iter().find_map(|part| part["properties"].get(name)) else {
                problems.push(format!("{at} is not in the document"));
                continue;
            };
            if requires_it(expected) && !given.iter().any(|part| requires_it(part)) {
                problems.push(format!("{at} may be missing"));
            }
            problems.extend(self.check_type(&at, property, found));
        }
        problems
    }
}

#[test]
fn the_checks_find_a_renamed_field_and_a_changed_type() {
    let schemas = Schemas(json!({ "Hit": {
        "type": "object",
        "required": ["text"],
        "properties": { "text": { "type": ["string", "null"] }, "score": { "type": "number" } },
    } }));
    let hits = json!({ "type": "array", "items": { "$ref": "#/Hit" } });
    let values = json!([{ "text": null, "score": 1 }, { "body": "a" }, { "text": 7 }]);
    assert_eq!(
        schemas.check_value("hits", &values, &hits),
        ["hits[1].text is missing", "hits[2].text is 7, and should be string or null"]
    );

    let expected = json!({ "type": "array", "items": {
        "type": "object",
        "required": ["score"],
        "properties": {
            "body": { "type": "string" },
            "score": { "type": "number" },
            "text": { "type": "string" },
        },
    } });
    assert_eq!(
        schemas.check_type("hits", &expected, &hits),
        [
            "hits[].body is not in the document",
            "hits[].score may be missing",
            "hits[].text may be null"
        ]
    );
}
