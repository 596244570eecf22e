//! Codex's settings, which are TOML. Only meshnode's own table is touched.

use toml_edit::{
    Array, DocumentMut, Item, Table, TableLike, Value,
    visit_mut::{self, VisitMut},
};

use crate::SERVER;

const KEY: &str = "mcp_servers";

/// The table called `name`, which is added if it is not there.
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
        None => {
            table.insert(name, Item::Value(new));
        }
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
    let mut document = parse(text)?;
    let before = document.to_string();
    if let Some([program, args @ ..]) = command {
        let is_new = document.get(KEY).and_then(|servers| servers.get(SERVER)).is_none();
        if is_new && !text.trim().is_empty() {
            // At the very end it parts no comment from its table. An inline table forbids that.
            let table = with_server("", command)?.unwrap_or_default();
            let appended = format!("{}\n\n{table}", text.trim_end());
            if parse(&appended).is_ok() {
                return Ok(Some(with_line_ends_of(text, appended)));
            }
        }
        set_server(&mut document, program, args)?;
    } else {
        remove_server(&mut document);
    }
    let after = document.to_string();
    if after == before {
        return Ok(None);
    }
    Ok(Some(with_line_ends_of(text, after)))
}

fn parse(text: &str) -> Result<DocumentMut, String> {
    text.parse().map_err(|why: toml_edit::TomlError| {
        let line = why.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
        format!("{} on line {line}", why.message())
    })
}

/// Sets only the values that differ, so that the unchanged values keep their quotes and layout.
fn set_server(document: &mut DocumentMut, program: &str, args: &[String]) -> Result<(), String> {
    let server = section(section(document.as_table_mut(), KEY)?, SERVER)?;
    if server.get("command").and_then(Item::as_str) != Some(program) {
        set(server, "command", program.into());
    }
    let wanted = args.iter().map(|arg| Some(arg.as_str()));
    let old_args = server.get("args").and_then(Item::as_array);
    if !old_args.is_some_and(|old| old.iter().map(Value::as_str).eq(wanted)) {
        set(server, "args", args.iter().collect::<Array>().into());
    }
    server.remove("url");
    Ok(())
}

fn remove_server(document: &mut DocumentMut) {
    let Some(servers) = document.get_mut(KEY).and_then(Item::as_table_like_mut) else { return };
    let Some(Item::Table(removed)) = servers.remove(SERVER) else { return };
    // Comments above the table may be about anything, so they stay.
    let above = removed.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default();
    let mut comments = Comments { text: above.trim_end().to_owned(), place: removed.position() };
    comments.visit_document_mut(document);
    // No table followed it, so they go to the end of the file.
    if !comments.text.is_empty() {
        let rest = document.trailing().as_str().unwrap_or_default();
        document.set_trailing(format!("{}\n{rest}", comments.text));
    }
}

/// `new`, with Windows line ends if `old` has them.
fn with_line_ends_of(old: &str, new: String) -> String {
    if old.contains("\r\n") { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new }
}

#[test]
fn the_server_is_appended_once_and_can_be_removed() {
    let command = ["meshnode", "mcp"].map(String::from);
    let original = "# Mine.\nmodel = \"x\"\n";
    let connected = with_server(original, Some(&command)).unwrap().unwrap();
    assert!(connected.starts_with(original) && connected.contains("[mcp_servers.meshnode]"));
    assert_eq!(with_server(&connected, Some(&command)), Ok(None));
    assert_eq!(with_server(&connected, None).unwrap().unwrap().trim_end(), original.trim_end());
}
