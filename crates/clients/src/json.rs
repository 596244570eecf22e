//! Settings in JSON, which may have comments. Only meshnode's own parts are touched.

use jsonc_parser::{
    ParseOptions,
    cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode},
};
use serde_json::{Value, json};

use super::{Client, SERVER, is_own_hook};

/// JavaScript writes half of a surrogate pair when it cuts a text, and the parser refuses that. So
/// such escapes are swapped for a harmless one meanwhile.
const SURROGATE: [&str; 2] = ["\\ud", "\\/\u{10fffd}"];

/// Runs `edit` on the object that `text` is. Gives the new text, unless it means the same.
fn edited(
    text: &str,
    edit: impl FnOnce(&CstObject) -> Result<(), String>,
) -> Result<Option<String>, String> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let root = CstRootNode::parse(&text.replace(SURROGATE[0], SURROGATE[1]), &options)
        .map_err(|why| why.to_string())?;
    let object = root.object_value_or_create().ok_or("it is not a JSON object")?;
    let before = object.to_serde_value();
    edit(&object)?;
    Ok((object.to_serde_value() != before)
        .then(|| root.to_string().replace(SURROGATE[1], SURROGATE[0])))
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(is_so) => CstInputValue::Bool(is_so),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.into_iter().map(|(name, value)| (name, input(value))).collect(),
        ),
    }
}

fn set(object: &CstObject, name: &str, value: Value) {
    match object.get(name) {
        Some(held) if held.to_serde_value().as_ref() == Some(&value) => {}
        Some(held) => held.set_value(input(value)),
        None => drop(object.append(name, input(value))),
    }
}

/// Fails if `name` is there twice, since a client reads the last and an edit goes to the first.
fn once(parent: &CstObject, name: &str) -> Result<(), String> {
    let names =
        parent.properties().into_iter().filter_map(|held| held.name()?.decoded_value().ok());
    match names.filter(|held| held == name).count() {
        0 | 1 => Ok(()),
        _ => Err(format!("it has {name:?} twice")),
    }
}

fn section(parent: &CstObject, name: &str) -> Result<CstObject, String> {
    once(parent, name)?;
    parent.object_value_or_create(name).ok_or_else(|| format!("its {name:?} is not an object"))
}

/// Removes the object or list called `name`, if it holds nothing, not even a comment.
fn prune(parent: &CstObject, name: &str) {
    let is_bare = |value: CstNode| value.to_string().chars().all(|c| "{}[], \t\r\n".contains(c));
    if let Some(held) = parent.get(name).filter(|held| held.value().is_some_and(is_bare)) {
        held.remove();
    }
}

/// Sets the server's `command`, and keeps whatever else its entry has. With none, removes it.
pub(super) fn with_server(
    text: &str,
    client: Client,
    command: Option<&[String]>,
) -> Result<Option<String>, String> {
    let key = if client == Client::VsCode { "servers" } else { "mcpServers" };
    edited(text, |root| {
        once(root, key)?;
        if let Some([program, args @ ..]) = command {
            let server = section(&section(root, key)?, SERVER)?;
            if !matches!(client, Client::ClaudeDesktop | Client::Gemini) {
                set(&server, "type", json!("stdio"));
            }
            set(&server, "command", json!(program));
            set(&server, "args", json!(args));
            ["url", "httpUrl"]
                .into_iter()
                .filter_map(|name| server.get(name))
                .for_each(|url| url.remove());
        } else if let Some(server) = root.object_value(key).and_then(|servers| servers.get(SERVER))
        {
            server.remove();
        }
        Ok(())
    })
}

/// Each of meshnode's hooks in a list, with the group that it is in, if any.
fn own_hooks(list: &CstArray, client: Client) -> Vec<(CstObject, Option<CstObject>)> {
    let objects =
        |list: &CstArray| Vec::from_iter(list.elements().iter().filter_map(CstNode::as_object));
    let hooks = objects(list).into_iter().flat_map(|item| match item.array_value("hooks") {
        Some(inner) => objects(&inner).into_iter().map(|hook| (hook, Some(item.clone()))).collect(),
        None => vec![(item, None)],
    });
    let command =
        |hook: &CstObject| hook.get("command")?.value()?.as_string_lit()?.decoded_value().ok();
    hooks
        .filter(|(hook, _)| command(hook).is_some_and(|command| is_own_hook(&command, client)))
        .collect()
}

/// Has each of the `events` run its one of the `commands`. With none, removes meshnode's hooks.
pub(super) fn with_hooks(
    text: &str,
    client: Client,
    events: [&str; 2],
    commands: &[String],
) -> Result<Option<String>, String> {
    edited(text, |root| {
        for (event, command) in events.into_iter().zip(commands) {
            if client == Client::Cursor && root.get("version").is_none() {
                set(root, "version", json!(1));
            }
            let hooks = section(root, "hooks")?;
            once(&hooks, event)?;
            let list = hooks.array_value_or_create(event);
            let list = list.ok_or_else(|| format!("its {event:?} is not a list"))?;
            let hook = json!({ "type": "command", "command": command });
            match (own_hooks(&list, client).first(), client) {
                (Some((held, _)), _) => set(held, "command", json!(command)),
                (None, Client::Cursor) => drop(list.append(input(json!({ "command": command })))),
                (None, Client::VsCode) => drop(list.append(input(hook))),
                (None, _) => drop(list.append(input(json!({ "hooks": [hook] })))),
            }
        }
        let Some(hooks) = root.object_value("hooks").filter(|_| commands.is_empty()) else {
            return Ok(());
        };
        for event in events {
            for (hook, group) in
                hooks.array_value(event).iter().flat_map(|list| own_hooks(list, client))
            {
                hook.remove();
                let is_empty = |group: &CstObject| {
                    group.array_value("hooks").is_some_and(|left| left.elements().is_empty())
                };
                group.filter(is_empty).into_iter().for_each(CstObject::remove);
                prune(&hooks, event);
            }
        }
        Ok(())
    })
}
