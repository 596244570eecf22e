//! Characters that a model reads but a person does not see, or that reorder the text around them.

/// Whether `c` shows nothing. These are the controls, and Unicode's default-ignorable characters.
fn shows_nothing(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}'
            | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}'
            | '\u{e0000}'..='\u{e0fff}'
        )
}

/// Whether `c`, which stands at byte `at` of `text`, is invisible and serves no purpose there.
///
/// Emoji and scripts such as Persian need a single joiner or selector next to a visible character.
/// A run of them, or one among ASCII, can only hide something.
pub fn is_hidden(text: &str, at: usize, c: char) -> bool {
    if !shows_nothing(c) {
        return false;
    }
    let previous = text[..at].chars().next_back();
    let next = text[at + c.len_utf8()..].chars().next();
    let is_shaped = |c: Option<char>| c.is_some_and(|c| !c.is_ascii() && !shows_nothing(c));
    let is_needed = match c {
        // Variation selectors. U+20E3 is the keycap, whose selector follows a digit.
        '\u{fe0e}' | '\u{fe0f}' => is_shaped(previous) || next == Some('\u{20e3}'),
        // The zero-width non-joiner and joiner.
        '\u{200c}' | '\u{200d}' => {
            (is_shaped(previous) || previous == Some('\u{fe0f}')) && is_shaped(next)
        }
        _ => false,
    };
    !is_needed
}
