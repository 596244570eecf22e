//! Making text safe and readable on a terminal.

use std::fmt::Write;

use jiff::tz::TimeZone;
use meshnode_memory::timestamp;
use meshnode_proto::Time;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Characters that a terminal acts on, or that reorder the text around them.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line, with every active character spelt out.
pub(super) fn inert(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe
}

/// Like [`inert`], but keeping line ends and tabs.
pub(super) fn inert_lines(text: &str) -> String {
    let line = |line: &str| line.split('\t').map(inert).collect::<Vec<_>>().join("\t");
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// JSON with the active characters that JSON allows raw escaped too.
pub(super) fn inert_json(json: String) -> String {
    let is_raw = |c: char| c >= '\x7f' && is_active(c);
    if !json.contains(is_raw) {
        return json;
    }
    json.chars().fold(String::new(), |mut safe, c| {
        let _ = if is_raw(c) { write!(safe, "\\u{:04x}", c as u32) } else { safe.write_char(c) };
        safe
    })
}

/// `text` cut to `width` columns, between whole characters.
pub(super) fn cut(text: &str, width: usize) -> String {
    if text.len() <= width || text.width() <= width {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = |cluster: &&str| {
        used += cluster.width();
        used < width
    };
    text.graphemes(true).take_while(fits).chain((width > 0).then_some("…")).collect()
}

/// A table's cell, with a dash where there is nothing to show.
pub(super) fn or_dash(cell: impl Into<Option<String>>) -> String {
    cell.into().filter(|cell| !cell.is_empty()).unwrap_or_else(|| "-".to_owned())
}

/// `1,234`.
pub(super) fn number(n: u64) -> String {
    let digits = n.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 event`, `2 memories`.
pub(super) fn count(n: u64, one: &str) -> String {
    match one.strip_suffix("ry") {
        _ if n == 1 => format!("1 {one}"),
        Some(stem) => format!("{} {stem}ries", number(n)),
        None => format!("{} {one}s", number(n)),
    }
}

/// In the local time zone, to the minute.
pub(super) fn local(time: Time) -> String {
    timestamp::instant(time)
        .to_zoned_datetime(TimeZone::system())
        .strftime("%Y-%m-%d %H:%M")
        .to_string()
}

/// `3 minutes`, unless it is less than one.
fn between(first: Time, last: Time) -> Option<String> {
    Some(match last.0.saturating_sub(first.0).max(0) as u64 / 60_000 {
        0 => return None,
        minutes @ ..120 => count(minutes, "minute"),
        minutes @ ..2880 => count(minutes / 60, "hour"),
        minutes => count(minutes / 1440, "day"),
    })
}

/// `3 minutes ago`.
pub(super) fn ago(time: Time, now: Time) -> String {
    between(time, now).map_or("just now".to_owned(), |span| format!("{span} ago"))
}

/// `in 3 minutes`.
pub(super) fn hence(time: Time, now: Time) -> String {
    between(now, time.plus(1000)).map_or("within a minute".to_owned(), |span| format!("in {span}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cutting_at_every_length_keeps_whole_characters() {
        let cuts: Vec<_> = (0..=7).map(|width| cut("ab👨‍👩‍👧cd", width)).collect();
        assert_eq!(cuts, ["", "…", "a…", "ab…", "ab…", "ab👨‍👩‍👧…", "ab👨‍👩‍👧cd", "ab👨‍👩‍👧cd"]);
    }

    #[test]
    fn active_characters_are_spelt_out() {
        assert_eq!(inert("a\x1b[2J\r\n\u{9b}\u{202e}é"), r"a\u{1b}[2J\r\n\u{9b}\u{202e}é");
        assert_eq!(inert_lines("a\tb\r\nc\rd"), "a\tb\nc\\rd");
        assert_eq!(inert_json("\"\x7f\u{9b}é\"\n".into()), "\"\\u007f\\u009bé\"\n");
    }

    #[test]
    fn counts_read_as_english() {
        assert_eq!(
            [count(1, "memory"), count(2760, "memory"), count(0, "day")],
            ["1 memory", "2,760 memories", "0 days"]
        );
    }
}
