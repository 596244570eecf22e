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

/// Whether a plain word is taken for a password. It is only where nothing else would be expected.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PlainWord {
    Counts,
    IsIgnored,
}

/// The secret that fills `cell`, which `name` announces.
fn secret_in(cell: &str, name: Name, plain_word: PlainWord, text: &str) -> Option<Secret> {
    let cell = cell.trim_matches(['`', '"']);
    let cell = cell.strip_prefix("**").and_then(|inner| inner.strip_suffix("**")).unwrap_or(cell);
    if cell.contains(char::is_whitespace) {
        return None;
    }
    let place = place_of(cell, text);
    let value = Value::at(&text[..place.end], place.start);
    let is_secret = value.is_secret(name, Syntax::Open)
        && (plain_word == PlainWord::Counts
            || name != Name::Password
            || is_password_like(value.text));
    is_secret.then(|| Secret::likely(place, "secret"))
}

/// Adds the secrets in the tables of `text` to `found`.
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
                    if let Some(name) = *name {
                        found.extend(secret_in(cell, name, PlainWord::Counts, text));
                    }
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
        let names: Vec<_> = row.iter().map(|cell| name_in(cell)).collect();
        if names.iter().all(Option::is_none) {
            continue;
        }
        let is_ruled = lines.peek().is_some_and(|next| is_rule(next));
        let found_before = found.len();
        if !is_csv {
            let is_name_and_value =
                row.len() == 2 && !is_ruled && line.trim().starts_with(separator);
            let plain_word =
                if is_name_and_value { PlainWord::Counts } else { PlainWord::IsIgnored };
            for (name, cell) in names.iter().zip(&row[1..]) {
                if let Some(name) = *name {
                    found.extend(secret_in(cell, name, plain_word, text));
                }
            }
        }
        let could_be_heading = is_ruled || is_csv || separator == '\t';
        if heading.is_none() && could_be_heading && found.len() == found_before {
            heading = Some(Heading { separator, columns: names });
        }
    }
}
