//! Making text safe and readable on a terminal.

use std::fmt::Write;

use jiff::tz::TimeZone;
use meshnode_memory::timestamp;
use meshnode_proto::{
    Time,
    millis::{DAY, HOUR, MINUTE, SECOND},
};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Whether `c` is *active*: a terminal acts on it, or it reorders the text around it.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Makes `text` safe to print on one line, by escaping every [active](is_active) character.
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

/// Escapes the active characters that a JSON serializer leaves as they are.
pub(super) fn inert_json(json: String) -> String {
    let is_raw = |c: char| c >= '\x7f' && is_active(c);
    if !json.contains(is_raw) {
        return json;
    }
    let mut safe = String::new();
    for c in json.chars() {
        if is_raw(c) {
            // Writing to a string cannot fail.
            let _ = write!(safe, "\\u{:04x}", c as u32);
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Cuts `text` to `width` columns, between whole characters. An ellipsis marks the cut.
pub(super) fn cut(text: &str, width: usize) -> String {
    if text.len() <= width || text.width() <= width {
        return text.to_owned();
    }
    let mut kept = String::new();
    let mut used = 0;
    for cluster in text.graphemes(true) {
        used += cluster.width();
        // The last column is for the ellipsis.
        if used >= width {
            break;
        }
        kept.push_str(cluster);
    }
    if width > 0 {
        kept.push('…');
    }
    kept
}

/// A table's cell, with a dash where there is nothing to show.
pub(super) fn or_dash(cell: impl Into<Option<String>>) -> String {
    cell.into().filter(|cell| !cell.is_empty()).unwrap_or_else(|| "-".to_owned())
}

/// Formats a number with commas, as in `1,234`.
pub(super) fn number(n: u64) -> String {
    let digits = n.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// Formats a number with its noun, as in `1 event` and `2 memories`.
pub(super) fn count(n: u64, singular: &str) -> String {
    if n == 1 {
        return format!("1 {singular}");
    }
    match singular.strip_suffix("ry") {
        Some(stem) => format!("{} {stem}ries", number(n)),
        None => format!("{} {singular}s", number(n)),
    }
}

/// Formats `time` in the local time zone, to the minute.
pub(super) fn local(time: Time) -> String {
    timestamp::instant(time)
        .to_zoned_datetime(TimeZone::system())
        .strftime("%Y-%m-%d %H:%M")
        .to_string()
}

/// Formats the time from `first` to `last`, as in `3 minutes`, unless it is less than a minute.
fn between(first: Time, last: Time) -> Option<String> {
    let span = last.0.saturating_sub(first.0);
    if span < MINUTE {
        None
    } else if span < 2 * HOUR {
        Some(count((span / MINUTE) as u64, "minute"))
    } else if span < 2 * DAY {
        Some(count((span / HOUR) as u64, "hour"))
    } else {
        Some(count((span / DAY) as u64, "day"))
    }
}

/// Formats a past time, as in `3 minutes ago`.
pub(super) fn ago(time: Time, now: Time) -> String {
    match between(time, now) {
        Some(span) => format!("{span} ago"),
        None => "just now".to_owned(),
    }
}

/// Formats a future time, as in `in 3 minutes`.
pub(super) fn hence(time: Time, now: Time) -> String {
    // The extra second keeps a time that was just set 3 minutes ahead from showing as 2.
    match between(now, time.plus(SECOND)) {
        Some(span) => format!("in {span}"),
        None => "within a minute".to_owned(),
    }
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
