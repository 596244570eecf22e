//! Secrets in tables: a cell beside the name of a secret, or in the column below one.

use super::{
    Secret,
    names::{self, Name},
    place_of,
    shapes::is_password_like,
    values::{Syntax, Value},
};

/// What stands between cells. Commas and semicolons count only below a heading.
const SEPARATORS: [char; 5] = ['|', '│', '\t', ',', ';'];
/// A longer cell is no name.
const MAX_NAME_BYTES: usize = 48;

/// A row whose cells name the columns below it.
struct Heading {
    separator: char,
    columns: Vec<Option<Name>>,
}

fn cells(line: &str, separator: char) -> Vec<&str> {
    let row = line.trim();
    let row = if matches!(separator, '|' | '│') { row.trim_matches(separator) } else { row };
    row.split(separator).map(str::trim).collect()
}

/// Whether `line` is the rule below a heading.
fn is_rule(line: &str) -> bool {
    line.contains(['-', '─']) && !line.contains(char::is_alphanumeric)
}

fn name_in(cell: &str) -> Option<Name> {
    let label = names::without_closers(cell.trim_end_matches(':'));
    let is_short = cell.len() <= MAX_NAME_BYTES && !cell.contains(['=', '{', '/']);
    if is_short { names::of_qualified_label(label) } else { None }
}

/// The secret that fills `cell`. A plain word counts only where nothing else would be expected.
fn secret_in(cell: &str, name: Name, takes_plain_word: bool, text: &str) -> Option<Secret> {
    let cell = cell.trim_matches(['`', '"']);
    let cell = cell.strip_prefix("**").and_then(|inner| inner.strip_suffix("**")).unwrap_or(cell);
    if cell.contains(char::is_whitespace) {
        return None;
    }
    let place = place_of(cell, text);
    let value = Value::at(&text[..place.end], place.start);
    let is_secret = value.is_secret(name, Syntax::Open)
        && (takes_plain_word || name != Name::Password || is_password_like(value.text));
    is_secret.then(|| Secret::likely(place, "secret"))
}

pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    let mut heading: Option<Heading> = None;
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        if is_rule(line) {
            continue;
        }
        if let Some(Heading { separator, columns }) = &heading {
            let row = cells(line, *separator);
            if row.len() == columns.len() {
                for (cell, name) in row.into_iter().zip(columns) {
                    found.extend(name.and_then(|name| secret_in(cell, name, true, text)));
                }
            } else {
                heading = None;
            }
        }
        let Some(separator) = SEPARATORS.into_iter().find(|c| line.trim().contains(*c)) else {
            continue;
        };
        // Prose and code have a space after a comma, and CSV has none.
        let is_csv = matches!(separator, ',' | ';');
        if is_csv && (line.contains(", ") || line.trim_end().ends_with([',', ';'])) {
            continue;
        }
        // A row of CSV matters only as a heading, which needs a row below it.
        if is_csv && lines.peek().is_none() {
            continue;
        }
        let row = cells(line, separator);
        let names = Vec::from_iter(row.iter().map(|cell| name_in(cell)));
        if names.iter().all(Option::is_none) {
            continue;
        }
        let is_ruled = lines.peek().is_some_and(|next| is_rule(next));
        let count = found.len();
        if !is_csv {
            let takes_plain_word =
                row.len() == 2 && !is_ruled && line.trim().starts_with(separator);
            for (name, cell) in names.iter().zip(&row[1..]) {
                found.extend(name.and_then(|name| secret_in(cell, name, takes_plain_word, text)));
            }
        }
        let could_be_heading = is_ruled || is_csv || separator == '\t';
        if heading.is_none() && could_be_heading && found.len() == count {
            heading = Some(Heading { separator, columns: names });
        }
    }
}
