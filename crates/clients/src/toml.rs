//! Codex's settings, which are TOML. Only meshnode's own table is touched.

use toml_edit::{
    Array, DocumentMut, Item, Table, TableLike, Value,
    visit_mut::{self, VisitMut},
};

use super::SERVER;

const KEY: &str = "mcp_servers";

fn section<'a>(parent: &'a mut dyn TableLike, name: &str) -> Result<&'a mut dyn TableLike, String> {
    if !parent.contains_key(name) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(name, Item::Table(table));
    }
    parent
        .get_mut(name)
        .and_then(Item::as_table_like_mut)
        .ok_or_else(|| format!("its {name:?} is not a table"))
}

/// Sets a value, and keeps the comments around it.
fn set(table: &mut dyn TableLike, name: &str, mut new: Value) {
    match table.get_mut(name).and_then(Item::as_value_mut) {
        Some(old) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        None => drop(table.insert(name, Item::Value(new))),
    }
}

/// The comments above a table that was removed from `place`, which go to the table after it.
struct Comments {
    text: String,
    place: Option<isize>,
}

impl VisitMut for Comments {
    fn visit_table_mut(&mut self, table: &mut Table) {
        if !self.text.is_empty() && table.position() == self.place.map(|place| place + 1) {
            let own = table.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default();
            let both = format!("{}\n{own}", std::mem::take(&mut self.text));
            table.decor_mut().set_prefix(both);
        }
        visit_mut::visit_table_mut(self, table);
    }
}

/// Sets the server's `command`, and keeps whatever else its table has. With none, removes it.
pub(super) fn with_server(
    text: &str,
    command: Option<&[String]>,
) -> Result<Option<String>, String> {
    let mut document: DocumentMut = text.parse().map_err(|why: toml_edit::TomlError| {
        let line = why.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
        format!("{} on line {line}", why.message())
    })?;
    let before = document.to_string();
    if let Some([program, args @ ..]) = command {
        let is_new = document.get(KEY).and_then(|servers| servers.get(SERVER)).is_none();
        if is_new && !text.trim().is_empty() {
            // At the very end it parts no comment from its table. An inline table forbids that.
            let added =
                format!("{}\n\n{}", text.trim_end(), with_server("", command)?.unwrap_or_default());
            if added.parse::<DocumentMut>().is_ok() {
                return Ok(Some(with_line_ends_of(text, added)));
            }
        }
        let server = section(section(document.as_table_mut(), KEY)?, SERVER)?;
        if server.get("command").and_then(Item::as_str) != Some(program) {
            set(server, "command", program.into());
        }
        let held = server.get("args").and_then(Item::as_array);
        if !held.is_some_and(|held| {
            held.iter().map(|arg| arg.as_str()).eq(args.iter().map(|arg| Some(arg.as_str())))
        }) {
            set(server, "args", Array::from_iter(args).into());
        }
        server.remove("url");
    } else if let Some(removed) = document
        .get_mut(KEY)
        .and_then(Item::as_table_like_mut)
        .and_then(|servers| servers.remove(SERVER))
    {
        // Comments above the table may be about anything.
        let above = removed
            .as_table()
            .and_then(|table| table.decor().prefix()?.as_str())
            .unwrap_or_default();
        let place = removed.as_table().and_then(Table::position);
        let mut comments = Comments { text: above.trim_end().to_owned(), place };
        comments.visit_document_mut(&mut document);
        if !comments.text.is_empty() {
            let rest = document.trailing().as_str().unwrap_or_default();
            document.set_trailing(format!("{}\n{rest}", comments.text));
        }
    }
    Ok(Some(document.to_string())
        .filter(|new| *new != before)
        .map(|new| with_line_ends_of(text, new)))
}

fn with_line_ends_of(old: &str, new: String) -> String {
    if old.contains("\r\n") { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new }
}
