//! Cutting a long answer into messages that a service takes.

use unicode_segmentation::UnicodeSegmentation;

/// Splits `text` into pieces of up to `limit` UTF-16 units. `limit` must be at least 2.
pub fn split(text: &str, limit: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let end = match first_byte_over(limit, rest) {
            Some(max_end) => best_break(rest, max_end),
            None => rest.len(),
        };
        let (piece, after) = rest.split_at(end);
        let piece = piece.trim_end();
        if !piece.is_empty() {
            pieces.push(piece);
        }
        // Only the gap itself is dropped, so that the next line keeps its indent.
        rest = after.strip_prefix(' ').unwrap_or(after).trim_start_matches('\n');
    }
    pieces
}

/// The byte offset of the first character of `text` that does not fit in `limit` UTF-16 units.
fn first_byte_over(limit: usize, text: &str) -> Option<usize> {
    let mut units = 0;
    text.find(|c: char| {
        units += c.len_utf16();
        units > limit
    })
}

/// Where to end a piece of at most `max_end` bytes: after a paragraph, a line, a word or a grapheme,
/// whichever is the first of those to leave the piece over half full.
fn best_break(text: &str, max_end: usize) -> usize {
    let [paragraph, line, word] = ["\n\n", "\n", " "].map(|gap| text[..max_end].rfind(gap));
    // Only the next character shows whether the last grapheme that fits is complete.
    let with_next = &text[..text.ceil_char_boundary(max_end + 1)];
    let grapheme = with_next.grapheme_indices(true).next_back().map(|(start, _)| start);
    let mut breaks = [paragraph, line, word, grapheme].into_iter().flatten();
    breaks.find(|end| *end > max_end / 2).unwrap_or(max_end)
}

#[test]
fn pieces_end_at_the_widest_gap_and_never_inside_a_character() {
    assert_eq!(
        split("one two three\n\n  four five six seven eight", 20),
        ["one two three", "  four five six", "seven eight"]
    );
    assert_eq!(split(&"🇵🇹".repeat(5), 10), ["🇵🇹🇵🇹", "🇵🇹🇵🇹", "🇵🇹"]);
}
