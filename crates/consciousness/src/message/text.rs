//! Masking and cutting the texts that are kept with a message.

use super::{MAX_TEXT_BYTES, rules::MAX_TROUBLE_BYTES};
use crate::masking::mask;

/// A text as it is kept.
pub(crate) fn kept_text(mut text: String) -> String {
    mask(&mut text);
    text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
    text
}

/// An account of what went wrong, as it is kept.
pub fn trouble(why: &str) -> String {
    let why = kept_text(why.to_owned());
    why[..why.floor_char_boundary(MAX_TROUBLE_BYTES)].to_owned()
}

#[test]
fn a_trouble_is_cut_between_characters() {
    assert_eq!(trouble(&"€ ".repeat(300)), "€ ".repeat(250));
    assert_eq!(trouble(&format!("a {}", "€ ".repeat(300))).len(), 998);
}
