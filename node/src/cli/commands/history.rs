use serde_json::Value;

use super::Done;
use crate::{
    Node,
    cli::{Ui, text},
    ops::{History, HistoryEntry},
};

pub(super) fn run(input: History, node: &mut Node, ui: &mut Ui) -> Done {
    ui.result(&node.call(input)?, |ui, entries| {
        let row = |entry: &HistoryEntry| {
            let void = if entry.void { "(void) " } else { "" };
            let change = describe(&entry.rule, entry.change.as_ref());
            [
                entry.event.short(),
                text::local(entry.time),
                entry.device.clone(),
                format!("{void}{change}"),
            ]
        };
        ui.table(["EVENT", "TIME", "DEVICE", "CHANGE"], entries.iter().map(row))
    })
}

/// An event's payload in a few words.
pub(super) fn describe(rule: &str, payload: Option<&Value>) -> String {
    let words = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let Some(payload) = payload else {
        return if rule == "erase" {
            "erased".to_owned()
        } else {
            format!("{rule}, without its content")
        };
    };
    let items = |name: &str| payload[name].as_array().into_iter().flatten();
    match rule {
        "note.create" => format!("wrote: {}", words(&payload["text"])),
        "device.rename" => format!("renamed a device to {}", words(&payload["name"])),
        "note.forget" => "forgot".to_owned(),
        "note.recover" => "recovered".to_owned(),
        "note.edit" => {
            let tags = items("tag").map(|tag| format!("tagged {}", words(tag)));
            let untags = items("untag").map(|tag| format!("untagged {}", words(tag)));
            let values = items("set").rev().map(|value| match value["importance"].as_f64() {
                Some(millionths) => format!("set importance to {}", millionths / 1e6),
                None => format!("edited: {}", words(&value["text"])),
            });
            tags.chain(untags).chain(values).collect::<Vec<_>>().join("; ")
        }
        _ => format!("{rule}: {payload}"),
    }
}
