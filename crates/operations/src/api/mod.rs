//! The operations by name, with JSON in and out. MCP, HTTP and `meshnode call` all use this table.

pub mod escape;
pub mod results;
pub mod tools;

use std::sync::LazyLock;

pub use meshnode_clients::Tools;
use meshnode_error::{Error, Noun, Result, UnknownName};
pub use meshnode_session::Effect;
use serde_json::{Value as Json, json};

pub use crate::entry::{Answer, Entry, InputError, Object};
use crate::ops;

/// Every operation, but for those that make a home or handle its keys.
pub fn table() -> &'static [Entry] {
    static TABLE: LazyLock<Vec<Entry>> = LazyLock::new(ops::entries);
    &TABLE
}

/// The operation called `name`.
pub fn find(name: &str) -> Result<&'static Entry> {
    if let Some(entry) = table().iter().find(|entry| entry.name == name) {
        return Ok(entry);
    }
    let known = table().iter().map(|entry| entry.name.to_owned()).collect();
    Err(UnknownName { what: Noun::new("operation"), name: name.to_owned(), known }.into())
}

/// A failure, as HTTP and `meshnode call` give it.
pub fn failure(error: &Error) -> Json {
    json!({
        "error": { "kind": error.class().name(), "message": error.to_string(), "hint": error.hint() }
    })
}

#[cfg(test)]
mod tests {
    use meshnode_session::Authority;

    use super::*;

    #[test]
    fn agents_are_offered_exactly_the_operations_that_they_may_call() {
        for entry in table() {
            let is_for_agents = entry.declared.authority == Authority::Agent;
            assert_eq!(entry.set.is_some(), is_for_agents, "{}", entry.name);
        }
    }

    #[test]
    fn every_property_has_a_type_and_a_description() {
        for entry in table() {
            let schema = entry.schema(|_| true);
            let properties = schema["properties"].as_object().unwrap();
            for (name, property) in properties {
                assert!(property["type"].is_string(), "{}.{name}", entry.name);
                assert!(property["description"].is_string(), "{}.{name}", entry.name);
            }
            for name in entry.usual.unwrap_or_default() {
                assert!(properties.contains_key(*name), "{}.{name}", entry.name);
            }
        }
    }
}
