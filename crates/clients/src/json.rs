//! Settings in JSON, which may have comments. Only meshnode's own parts are touched.

use jsonc_parser::{
    ParseOptions,
    cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode},
};
use serde_json::{Value, json};

use crate::{Client, SERVER, launch::is_own_hook};

/// The start of a surrogate's escape. JavaScript writes half of a pair when it cuts a text, and the
/// parser refuses that. So it is swapped for [`SURROGATE_STAND_IN`] during an edit.
const SURROGATE: &str = "\\ud";
const SURROGATE_STAND_IN: &str = "\\/\u{10fffd}";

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
    let root = CstRootNode::parse(&text.replace(SURROGATE, SURROGATE_STAND_IN), &options)
        .map_err(|why| why.to_string())?;
    let object = root.object_value_or_create().ok_or("it is not a JSON object")?;
    let before = object.to_serde_value();
    edit(&object)?;
    if object.to_serde_value() == before {
        return Ok(None);
    }
    Ok(Some(root.to_string().replace(SURROGATE_STAND_IN, SURROGATE)))
}

fn to_cst(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(to_cst).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.into_iter().map(|(name, value)| (name, to_cst(value))).collect(),
        ),
    }
}

/// Sets a property, and leaves its text alone if it has that value already.
fn set(object: &CstObject, name: &str, value: Value) {
    match object.get(name) {
        Some(property) if property.to_serde_value().as_ref() == Some(&value) => {}
        Some(property) => property.set_value(to_cst(value)),
        None => {
            object.append(name, to_cst(value));
        }
    }
}

/// Fails if `name` is there twice, since a client reads the last and an edit goes to the first.
fn check_unique(parent: &CstObject, name: &str) -> Result<(), String> {
    let names = parent
        .properties()
        .into_iter()
        .filter_map(|property| property.name()?.decoded_value().ok());
    match names.filter(|other| other == name).count() {
        0 | 1 => Ok(()),
        _ => Err(format!("it has {name:?} twice")),
    }
}

/// The object called `name`, which is added if it is not there.
fn section(parent: &CstObject, name: &str) -> Result<CstObject, String> {
    check_unique(parent, name)?;
    parent.object_value_or_create(name).ok_or_else(|| format!("its {name:?} is not an object"))
}

/// Removes the object or list called `name`, if it holds nothing, not even a comment.
fn prune(parent: &CstObject, name: &str) {
    let is_bare = |value: CstNode| value.to_string().chars().all(|c| "{}[], \t\r\n".contains(c));
    if let Some(property) =
        parent.get(name).filter(|property| property.value().is_some_and(is_bare))
    {
        property.remove();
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
        check_unique(root, key)?;
        if let Some([program, args @ ..]) = command {
            let server = section(&section(root, key)?, SERVER)?;
            if !matches!(client, Client::ClaudeDesktop | Client::Gemini) {
                set(&server, "type", json!("stdio"));
            }
            set(&server, "command", json!(program));
            set(&server, "args", json!(args));
            // The entry may have been for the daemon's HTTP server until now.
            for name in ["url", "httpUrl"] {
                if let Some(url) = server.get(name) {
                    url.remove();
                }
            }
        } else if let Some(servers) = root.object_value(key)
            && let Some(server) = servers.get(SERVER)
        {
            server.remove();
        }
        Ok(())
    })
}

/// A hook in a client's settings.
struct Hook {
    object: CstObject,
    /// The object whose `hooks` list it, in clients that group their hooks.
    group: Option<CstObject>,
}

impl Hook {
    fn command(&self) -> Option<String> {
        let value = self.object.get("command")?.value()?;
        value.as_string_lit()?.decoded_value().ok()
    }

    /// Removes the hook, and its group if that has no other.
    fn remove(self) {
        self.object.remove();
        if let Some(group) = self.group
            && group.array_value("hooks").is_some_and(|left| left.elements().is_empty())
        {
            group.remove();
        }
    }
}

fn objects_in(list: &CstArray) -> Vec<CstObject> {
    list.elements().iter().filter_map(CstNode::as_object).collect()
}

/// meshnode's hooks in the list of one event.
fn own_hooks(list: &CstArray, client: Client) -> Vec<Hook> {
    let mut hooks = Vec::new();
    for item in objects_in(list) {
        if let Some(grouped) = item.array_value("hooks") {
            for object in objects_in(&grouped) {
                hooks.push(Hook { object, group: Some(item.clone()) });
            }
        } else {
            hooks.push(Hook { object: item, group: None });
        }
    }
    hooks.retain(|hook| hook.command().is_some_and(|command| is_own_hook(&command, client)));
    hooks
}

/// Has each of the `events` run its one of the `commands`. With none, removes meshnode's hooks.
pub(super) fn with_hooks(
    text: &str,
    client: Client,
    events: [&str; 2],
    commands: &[String],
) -> Result<Option<String>, String> {
    edited(text, |root| {
        if commands.is_empty() {
            remove_hooks(root, client, events);
        }
        for (event, command) in events.into_iter().zip(commands) {
            set_hook(root, client, event, command)?;
        }
        Ok(())
    })
}

fn set_hook(root: &CstObject, client: Client, event: &str, command: &str) -> Result<(), String> {
    if client == Client::Cursor && root.get("version").is_none() {
        set(root, "version", json!(1));
    }
    let hooks = section(root, "hooks")?;
    check_unique(&hooks, event)?;
    let list = hooks.array_value_or_create(event);
    let list = list.ok_or_else(|| format!("its {event:?} is not a list"))?;
    if let Some(hook) = own_hooks(&list, client).first() {
        set(&hook.object, "command", json!(command));
        return Ok(());
    }
    let item = match client {
        Client::Cursor => json!({ "command": command }),
        Client::VsCode => json!({ "type": "command", "command": command }),
        _ => json!({ "hooks": [{ "type": "command", "command": command }] }),
    };
    list.append(to_cst(item));
    Ok(())
}

fn remove_hooks(root: &CstObject, client: Client, events: [&str; 2]) {
    let Some(hooks) = root.object_value("hooks") else { return };
    for event in events {
        let Some(list) = hooks.array_value(event) else { continue };
        for hook in own_hooks(&list, client) {
            hook.remove();
            prune(&hooks, event);
        }
    }
}

#[test]
fn hooks_come_and_go_without_disturbing_the_user_s() {
    let events = ["SessionStart", "PreCompact"];
    let commands = ["start", "compact"].map(|hook| format!("meshnode --home /h hook {hook} codex"));
    let edit = |text: &str, commands| with_hooks(text, Client::Codex, events, commands).unwrap();
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();

    let original = r#"{ "hooks": { "SessionStart": [{ "hooks": [{ "command": "date" }] }] } }"#;
    let connected = edit(original, &commands).unwrap();
    assert_eq!(parse(&connected)["hooks"]["PreCompact"][0]["hooks"][0]["command"], commands[1]);
    assert_eq!(edit(&connected, &commands), None);
    assert_eq!(parse(&edit(&connected, &[]).unwrap()), parse(original));
}
