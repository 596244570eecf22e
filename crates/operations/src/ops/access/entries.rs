//! The names and descriptions under which this folder's operations are in the table.

use super::{AddToken, Connect, Connections, Disconnect, RemoveToken, Tokens};
use crate::entry::{Entry, Nothing};

/// This folder's part of the table. All of it is the owner's, so none is in a set of tools.
pub(crate) fn all() -> Vec<Entry> {
    vec![
        Entry::of::<Connect>("connect", "Set a client up to use this memory."),
        Entry::of::<Disconnect>("disconnect", "Take this memory out of a client's settings."),
        Entry::making(
            "connections",
            "List the clients and tokens of every device.",
            |Nothing {}| Connections,
        ),
        Entry::of::<AddToken>("token_add", "Make a token for this device's HTTP API."),
        Entry::making("tokens", "List this device's tokens.", |Nothing {}| Tokens),
        Entry::of::<RemoveToken>("token_remove", "Revoke a token."),
    ]
}

#[cfg(test)]
mod tests {
    use meshnode_session::{Caller, Config};
    use meshnode_store::Home;
    use serde_json::json;

    use super::*;

    fn entry(name: &str) -> Entry {
        all().into_iter().find(|entry| entry.name == name).unwrap()
    }

    #[test]
    fn connect_lists_its_properties_and_the_clients() {
        let schema = entry("connect").schema(|_| true);
        let properties = schema["properties"].as_object().unwrap();
        let names: Vec<_> = properties.keys().collect();
        assert_eq!(names, ["client", "project", "dry_run", "tools", "no_hooks"]);
        assert_eq!(schema["required"], json!(["client"]));
        assert_eq!(properties["client"]["enum"][3], "vscode");
    }

    #[test]
    fn an_empty_project_does_not_disconnect_the_user_s_own_settings() {
        let caller = Caller::owner("test", &Config::default());
        let mut session = crate::open_session(Home::new("unused"), Config::default(), caller);
        let input = json!({ "client": "cursor", "project": "", "dry_run": true });
        let input = input.as_object().unwrap().clone();
        let error = entry("disconnect").call(&mut session, input).unwrap_err();
        assert_eq!(error.to_string(), "\"project\" must be an absolute path");
    }
}
