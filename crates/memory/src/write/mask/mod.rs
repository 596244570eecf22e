//! Masking credentials. What is signed goes to every device and backup, so this comes first.
//!
//! Each finder knows one family of forms, and gives the places of the secrets that it sees. None
//! compiles a pattern, and each looks at a bounded stretch around a clue. So masking needs no
//! set-up, and its time is linear in the text.
//!
//! A password told in a sentence is kept, since that is how people ask for one to be remembered.

mod commands;
mod documents;
mod headers;
mod names;
mod phrases;
mod private_keys;
mod settings;
mod shapes;
mod tables;
#[cfg(test)]
mod tests;
mod tokens;
mod urls;
mod values;
mod vendors;

use std::{collections::BTreeSet, ops::Range};

/// A credential in a text.
#[derive(Clone)]
struct Secret {
    place: Range<usize>,
    /// What the mark that replaces it calls it.
    kind: &'static str,
    /// Whether its own form proves it to be one. Otherwise only the words around it suggest so.
    is_certain: bool,
}

impl Secret {
    fn certain(place: Range<usize>, kind: &'static str) -> Self {
        Self { place, kind, is_certain: true }
    }

    fn likely(place: Range<usize>, kind: &'static str) -> Self {
        Self { place, kind, is_certain: false }
    }
}

/// Where two finders see a secret at the same place, the earlier one names its kind.
const FINDERS: [fn(&str, &mut Vec<Secret>); 9] = [
    private_keys::find,
    phrases::find,
    tokens::find,
    urls::find,
    headers::find,
    commands::find,
    settings::find,
    documents::find,
    tables::find,
];

/// Up to `length` bytes of `text`, from `start` on.
fn after(text: &str, start: usize, length: usize) -> &str {
    &text[start..text.floor_char_boundary(start + length)]
}

/// Up to `length` bytes of `text`, which end at `end`.
fn before(text: &str, end: usize, length: usize) -> &str {
    &text[text.ceil_char_boundary(end.saturating_sub(length))..end]
}

/// The place in `text` of `part`, which must be a slice of it.
fn place_of(part: &str, text: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// The start of `text`, for as long as its characters are `wanted`.
fn leading(text: &str, wanted: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !wanted(c)).unwrap_or(text.len())]
}

/// The end of `text`, for as long as its characters are `wanted`.
fn trailing(text: &str, wanted: impl Fn(char) -> bool) -> &str {
    &text[text.trim_end_matches(wanted).len()..]
}

/// Whether `word` is in `list`, which has spaces between its words. Letter case is ignored.
fn is_among(word: &str, list: &str) -> bool {
    list.as_bytes().split(|&byte| byte == b' ').any(|one| one.eq_ignore_ascii_case(word.as_bytes()))
}

/// `text` with a mark in the place of each of the `secrets`, which are in order of their starts.
/// Secrets that overlap share one mark. The marks' kinds are added to `kinds`.
fn replaced(text: &str, secrets: &[Secret], kinds: &mut BTreeSet<&'static str>) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut end = 0;
    for secret in secrets {
        if secret.place.start >= end {
            masked.extend([&text[end..secret.place.start], "[masked ", secret.kind, "]"]);
            kinds.insert(secret.kind);
        }
        end = end.max(secret.place.end);
    }
    masked + &text[end..]
}

/// Masks the credentials in `text`, and adds their kinds to `found`.
pub fn mask(text: &mut String, found: &mut BTreeSet<&'static str>) {
    mask_reversibly(text, found);
}

/// Masks the credentials in each of `texts`, and says whether there were any.
pub fn mask_all<'a>(texts: impl IntoIterator<Item = &'a mut String>) -> bool {
    let mut found = BTreeSet::new();
    for text in texts {
        mask(text, &mut found);
    }
    !found.is_empty()
}

/// Like [`mask`]. If some match was uncertain, it returns the text with only the certain ones masked.
pub(crate) fn mask_reversibly(
    text: &mut String,
    found: &mut BTreeSet<&'static str>,
) -> Option<String> {
    let mut secrets = Vec::new();
    for find in FINDERS {
        find(text, &mut secrets);
    }
    if secrets.is_empty() {
        return None;
    }
    secrets.sort_by_key(|secret| secret.place.start);
    let masked = replaced(text, &secrets, found);
    secrets.retain(|secret| secret.is_certain);
    let original = replaced(text, &secrets, &mut BTreeSet::new());
    *text = masked;
    (original != *text).then_some(original)
}
