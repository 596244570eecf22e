//! The tools with which a model acts outside its memory.
//!
//! A [`Toolbox`] holds them for one message, and asks for consent. The tools themselves ask for none.

mod consent;
mod files;
mod installing;
mod plugin;
mod toolbox;
pub mod web;

pub use consent::ConsentRequest;
pub use files::{Access, FileTool, Project};
pub use installing::PluginError;
use meshnode_inference::Tool;
pub use plugin::Plugin;
use serde_json::{Map, Value as Json, json};
pub use toolbox::Toolbox;

/// A result whose failure is a sentence for a model or a person.
pub type ToolResult<T = String> = Result<T, String>;

/// The most that a model is given of one result.
const MAX_RESULT_BYTES: usize = 24_000;

/// Turns any error into the sentence of a [`ToolResult`].
fn error_text(why: impl ToString) -> String {
    why.to_string()
}

/// Describes a tool whose properties have these `names`. All are strings, and all but `skip` are required.
pub fn described(name: &str, about: &str, names: &[&str]) -> Tool {
    let properties: Map<String, Json> =
        names.iter().map(|name| (name.to_string(), json!({ "type": "string" }))).collect();
    let required: Vec<_> = names.iter().filter(|name| **name != "skip").collect();
    let parameters = [
        ("type", json!("object")),
        ("properties", properties.into()),
        ("required", json!(required)),
    ];
    Tool {
        name: name.to_owned(),
        description: about.to_owned(),
        parameters: parameters.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
    }
}

/// The text called `name` in a tool's `input`.
pub fn text_in<'a>(input: &'a Map<String, Json>, name: &str) -> ToolResult<&'a str> {
    input.get(name).and_then(Json::as_str).ok_or_else(|| format!("`{name}` must be a text"))
}

/// The offset that a tool's `skip` property gives. Models write it as a number or as a string.
fn skipped_bytes(skip: Option<&Json>) -> usize {
    let number = match skip {
        Some(Json::Number(number)) => number.as_u64(),
        Some(Json::String(text)) => text.parse().ok(),
        _ => None,
    };
    number.unwrap_or(0) as usize
}

/// Formats a tool's result for a model, from the byte `skip` on, with its credentials masked.
pub fn result(outcome: ToolResult, skip: Option<&Json>) -> String {
    let (label, mut text) = match outcome {
        Ok(text) => ("text", text),
        Err(why) => ("error", why),
    };
    meshnode_memory::mask(&mut text, &mut Default::default());
    let start = text.floor_char_boundary(skipped_bytes(skip));
    let end = text.floor_char_boundary(start + MAX_RESULT_BYTES);
    let mut result = json!({ label: &text[start..end] });
    if end < text.len() {
        let left = text.len() - end;
        let hint = format!("{left} more bytes; a tool that takes `skip` gives them for {end}");
        result["cut"] = hint.into();
    }
    meshnode_memory::quote::without_markup(&result.to_string())
}
