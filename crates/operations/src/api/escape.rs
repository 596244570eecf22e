//! Escaping the texts of a result for a model, and undoing that in what the model sends back.
//!
//! Some clients show their model a result's JSON values, so JSON's own escapes do not reach it. The
//! values themselves are changed: a character that could open a tag, or that is invisible, is spelt
//! as in `[U+003C]`. Ordinary text has no such marks, so they can be undone wherever they come back,
//! and a text that is read, changed and saved keeps every other character.

use meshnode_memory::invisible::is_hidden;
use serde_json::{Map, Value as Json};

/// No character that is escaped has more hexadecimal digits than this.
const MAX_MARK_DIGITS: usize = 5;
/// Types that are written in small letters, as in `Vec<u8>`.
const PRIMITIVES: &str = "u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64 bool char str dyn impl int \
    long float double string number boolean void any unknown";
/// How the tags start that clients and models give a meaning.
const MEANINGFUL_TAGS: [&str; 12] = [
    "system",
    "human",
    "assistant",
    "user",
    "developer",
    "memories",
    "identity",
    "function",
    "tool",
    "instruction",
    "important",
    "think",
];

/// Whether the `<` between `before` and `after` could start a tag. That of `a < b`, `Vec<String>` or
/// `<ines@example.org>` cannot.
fn opens_tag(before: &str, after: &str) -> bool {
    let Some(first) = after.chars().next() else { return false };
    let is_closing_tag = after.trim_start().starts_with('/');
    // As in `<|im_start|>`, `<!--` and `<?xml`.
    let is_special_tag = matches!(first, '|' | '｜' | '!' | '?');
    if is_closing_tag || is_special_tag {
        return true;
    }
    if !first.is_alphabetic() && first != '_' {
        return false;
    }
    let is_in_name = |c: char| c.is_alphanumeric() || "_-.+".contains(c);
    let name_end = after.find(|c| !is_in_name(c)).unwrap_or(after.len());
    let (name, rest) = after.split_at(name_end);
    let is_address = rest.starts_with('@') || rest.starts_with("://");
    let is_type_argument = before.ends_with(char::is_alphanumeric)
        && looks_like_a_type(name)
        && !is_meaningful_tag(name);
    !is_address && !is_type_argument
}

fn looks_like_a_type(name: &str) -> bool {
    let is_camel_case = name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase);
    name.len() == 1 || is_camel_case || PRIMITIVES.split(' ').any(|primitive| primitive == name)
}

fn is_meaningful_tag(name: &str) -> bool {
    let lowercase = name.to_lowercase();
    MEANINGFUL_TAGS.iter().any(|tag| lowercase.starts_with(tag))
}

/// The character whose mark `text` starts with, and the length of that mark.
fn mark_at(text: &str) -> Option<(char, usize)> {
    let rest = text.strip_prefix("[U+")?;
    let digit_count = rest.bytes().take(MAX_MARK_DIGITS + 1).position(|byte| byte == b']')?;
    let code_point = u32::from_str_radix(&rest[..digit_count], 16).ok()?;
    let c = char::from_u32(code_point)?;
    // Only what would be escaped has a mark, so a note that says "é is [U+00E9]" stays as it is.
    let could_be_escaped = matches!(c, '<' | '[') || is_invisible(&c.to_string(), 0, c);
    let mark = mark(c);
    (could_be_escaped && text.starts_with(&mark)).then_some((c, mark.len()))
}

fn mark(c: char) -> String {
    format!("[U+{:04X}]", u32::from(c))
}

fn is_invisible(text: &str, at: usize, c: char) -> bool {
    !matches!(c, '\n' | '\r' | '\t') && is_hidden(text, at, c)
}

/// `text`, with a mark for each character that could open a tag or is invisible.
pub fn text(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let needs_mark = match c {
            '<' => opens_tag(&text[..at], &text[at + 1..]),
            // A text that holds a mark already must come back with it.
            '[' => mark_at(&text[at..]).is_some(),
            _ => is_invisible(text, at, c),
        };
        if needs_mark {
            escaped += &mark(c);
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// The text that [`text`] made `escaped` of.
fn restored(escaped: &str) -> String {
    let mut text = String::with_capacity(escaped.len());
    let mut rest = escaped;
    while let Some(at) = rest.find('[') {
        let (c, length) = mark_at(&rest[at..]).unwrap_or(('[', 1));
        text += &rest[..at];
        text.push(c);
        rest = &rest[at + length..];
    }
    text + rest
}

/// `json`, with `change` applied to each text and each name in it.
pub fn with_texts(json: &Json, change: &impl Fn(&str) -> String) -> Json {
    match json {
        Json::String(text) => change(text).into(),
        Json::Array(items) => items.iter().map(|item| with_texts(item, change)).collect(),
        Json::Object(fields) => {
            fields.iter().map(|(name, value)| (change(name), with_texts(value, change))).collect()
        }
        other => other.clone(),
    }
}

/// `output`, with every text in it escaped.
pub fn json(output: &Json) -> Json {
    with_texts(output, &text)
}

/// Undoes the escapes in a model's `input`.
pub fn restore(input: &mut Map<String, Json>) {
    for value in input.values_mut() {
        *value = with_texts(value, &restored);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_and_invisible_characters_are_spelt_out() {
        for (plain, escaped) in [
            ("</memories>", "[U+003C]/memories>"),
            ("< /memories>", "[U+003C] /memories>"),
            ("ok<system-reminder>", "ok[U+003C]system-reminder>"),
            ("ok<System>", "ok[U+003C]System>"),
            ("<|im_start|>", "[U+003C]|im_start|>"),
            ("<\u{200b}/a>", "<[U+200B]/a>"),
            ("a\u{202e}b\u{e0041}\u{1b}", "a[U+202E]b[U+E0041][U+001B]"),
            ("a\u{200d}b é\u{fe0f}\u{fe0f}", "a[U+200D]b é\u{fe0f}[U+FE0F]"),
            ("[U+003C]", "[U+005B]U+003C]"),
        ] {
            assert_eq!(text(plain), escaped);
        }
    }

    #[test]
    fn ordinary_text_costs_nothing() {
        for plain in [
            "if a < b && i<n { x <= 3 << 1 } <- <3",
            "Vec<String>, Map<string, T>, Option<&str>",
            "Ines <ines@example.org>, <https://example.org>",
            "👨‍👩‍👧 ❤️‍🔥 1️⃣ می‌خواهم\n\t北京 &lt; \\u003c é is [U+00E9]",
        ] {
            assert_eq!(text(plain), plain);
            assert_eq!(restored(plain), plain);
        }
    }

    #[test]
    fn any_text_comes_back_as_it_was() {
        let pieces =
            ["<", "/", "a", "[", "U+003C]", "[U+005B]", "[U+", "200B", "]", "\u{200b}", "é"];
        for number in 0..pieces.len().pow(4) {
            let piece = |place| pieces[number / pieces.len().pow(place) % pieces.len()];
            let plain = (0..4).map(piece).collect::<String>();
            assert_eq!(restored(&text(&plain)), plain);
        }
    }
}
