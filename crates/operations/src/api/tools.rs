//! Which operations are offered to a model as tools, and with which properties.

use meshnode_clients::{ToolSet, Tools};

use super::{Entry, Object};

/// Properties that only the owner may give, so that a model is not shown them.
const OWNER_ONLY: [&str; 5] = ["at", "local", "unmasked", "force", "out"];

/// The operations in the sets of `tools`.
pub fn offered(tools: &Tools) -> impl Iterator<Item = &'static Entry> {
    super::table().iter().filter(|entry| entry.set.is_some_and(|set| tools.has(set)))
}

/// The tool called `name`, or else the words that tell a model why there is none.
pub fn find(tools: &Tools, name: &str) -> Result<&'static Entry, String> {
    let Ok(entry) = super::find(name) else {
        let names: Vec<_> = offered(tools).map(|entry| entry.name).collect();
        return Err(format!("there is no such tool; choose from: {}", names.join(", ")));
    };
    match entry.set {
        Some(set) if tools.has(set) => Ok(entry),
        Some(set) => Err(format!("{name} is off; the user can add it with --tools {}", set.name())),
        None => Err(format!("only the user can use {name}, at the command line")),
    }
}

/// The JSON Schema of the input of `entry`, as a tool.
pub fn schema(tools: &Tools, entry: &Entry) -> Object {
    match entry.usual {
        Some(usual) if !tools.has(ToolSet::Fields) => entry.schema(|name| usual.contains(&name)),
        _ => entry.schema(|name| !OWNER_ONLY.contains(&name)),
    }
}
