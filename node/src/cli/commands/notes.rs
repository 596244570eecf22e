use std::io;

use meshnode_memory::{Importance, export::Record, note::Changed};

use super::Done;
use crate::{
    Node,
    cli::{Ui, text, ui::fill_from_stdin},
    ops::{Edit, Forget, List, Recover, Remember, Search, Show},
};

/// Says `done` or `already` of the memory, by whether an event was needed.
pub(super) fn changed(ui: &mut Ui, changed: Changed, done: &str, already: &str) -> Done {
    ui.result(&changed, |ui, Changed { id, event }| {
        ui.say(if event.is_some() { done } else { already }.replace("ID", &id.short()))
    })
}

pub(super) fn remember(input: Remember, node: &mut Node, ui: &mut Ui) -> Done {
    changed(ui, node.call(input)?, "Remembered as ID.", "Already remembered as ID.")
}

pub(super) fn edit(mut input: Edit, node: &mut Node, ui: &mut Ui) -> Done {
    input
        .text
        .iter_mut()
        .try_for_each(|text| super::refuse_flag(text).and_then(|()| fill_from_stdin(text)))?;
    changed(ui, node.call(input)?, "Changed ID.", "ID already says that.")
}

pub(super) fn forget(input: Forget, node: &mut Node, ui: &mut Ui) -> Done {
    changed(
        ui,
        node.call(input)?,
        "Forgot ID. `meshnode recover ID` brings it back.",
        "ID was already forgotten.",
    )
}

pub(super) fn recover(input: Recover, node: &mut Node, ui: &mut Ui) -> Done {
    changed(ui, node.call(input)?, "Recovered ID.", "ID was not forgotten.")
}

fn table<'a>(
    ui: &mut Ui,
    memories: impl ExactSizeIterator<Item = &'a Record>,
    if_none: &str,
) -> io::Result<()> {
    if memories.len() == 0 {
        ui.note(if_none);
    }
    let row = |memory: &Record| {
        let words: Vec<_> = memory.text.split_whitespace().collect();
        [memory.id.short(), text::local(memory.time), words.join(" ")]
    };
    ui.table(["ID", "TIME", "TEXT"], memories.map(row))
}

pub(super) fn search(input: Search, node: &mut Node, ui: &mut Ui) -> Done {
    ui.result(&node.call(input)?, |ui, found| {
        table(ui, found.iter().map(|hit| &hit.memory), "No memory matches.")
    })
}

pub(super) fn list(input: List, node: &mut Node, ui: &mut Ui) -> Done {
    let if_none =
        if input.forgotten { "No memory is forgotten." } else { "There are no memories yet." };
    ui.result(&node.call(input)?, |ui, memories| table(ui, memories.iter(), if_none))
}

pub(super) fn show(input: Show, node: &mut Node, ui: &mut Ui) -> Done {
    ui.result(&node.call(input)?, |ui, shown| {
        let memory = &shown.memory;
        let when = |applies: bool, value: String| if applies { value } else { String::new() };
        ui.line(text::inert_lines(&memory.text))?;
        ui.line("")?;
        ui.fields(&[
            ("Id", memory.id.to_string()),
            ("Time", text::local(memory.time)),
            ("Tags", Vec::from_iter(memory.tags.iter().map(String::as_str)).join(", ")),
            (
                "Importance",
                when(memory.importance != Importance::default(), memory.importance.to_string()),
            ),
            ("Source", memory.source.clone().unwrap_or_default()),
            ("Thread", memory.thread.clone().unwrap_or_default()),
            ("Ref", memory.reference.clone().unwrap_or_default()),
            (
                "Forgotten",
                when(
                    memory.forgotten,
                    format!("yes; `meshnode recover {}` brings it back", memory.id.short()),
                ),
            ),
            (
                "Conflict",
                when(
                    !memory.conflicts.is_empty(),
                    "two devices changed it at once; see `meshnode conflicts`".into(),
                ),
            ),
            ("Read-only", shown.read_only.unwrap_or_default().to_owned()),
        ])
    })
}
