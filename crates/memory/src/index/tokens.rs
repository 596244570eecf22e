//! Cutting text into tokens, the same way for memories and for queries.

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};
use unicode_segmentation::UnicodeSegmentation;

/// What a token stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    /// A run of letters and digits, in lower case and without accents.
    Word,
    /// A word with its `+` or `#` signs, like `c++`.
    Signed,
    /// Two words that a mark joins, with a space in its place.
    Joined,
    /// One letter of a script that is written without spaces.
    Letter,
    /// Two such letters side by side.
    Pair,
    /// An emoji or other picture.
    Picture,
    /// An ASCII symbol that is not everyday punctuation.
    Symbol,
}

pub(crate) fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3005}'..='\u{3007}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// Whether `c` is of a script that is written without spaces between words.
///
/// Korean has spaces, but its particles attach to words, so it is cut the same way.
fn is_unspaced(c: char) -> bool {
    is_ideograph(c)
        || matches!(c,
            '\u{0e00}'..='\u{0fff}' // Thai, Lao, Tibetan
            | '\u{1000}'..='\u{109f}' // Myanmar
            | '\u{1100}'..='\u{11ff}' | '\u{ac00}'..='\u{d7ff}' // Hangul
            | '\u{1780}'..='\u{17ff}' // Khmer
            | '\u{1950}'..='\u{1aaf}' // Tai scripts
            | '\u{1b00}'..='\u{1b7f}' | '\u{a980}'..='\u{a9df}' // Balinese, Javanese
            | '\u{3040}'..='\u{31ff}' // kana, Bopomofo
            | '\u{a000}'..='\u{a48f}' // Yi
        )
}

/// Whether `c` is a mark that people leave out when they type, or cannot be seen.
fn is_ignored(c: char) -> bool {
    matches!(c,
        '\u{0300}'..='\u{036f}' // Latin, Greek and Cyrillic accents
        | '\u{0591}'..='\u{05bd}' | '\u{05bf}' | '\u{05c1}' | '\u{05c2}' | '\u{05c7}' // Hebrew points
        | '\u{0640}' | '\u{064b}'..='\u{065f}' | '\u{0670}' // Arabic tatweel and vowels
        | '\u{fe00}'..='\u{fe0f}' | '\u{1f3fb}'..='\u{1f3ff}' // variation selectors, skin tones
        | '\u{00ad}' | '\u{200c}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}'
    )
}

/// Removes the differences of case, accent and compatibility form.
fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let mut folded = String::with_capacity(text.len());
    // Decomposing ™ would glue "tm" to the word before it.
    let spaced = text.chars().map(|c| if matches!(c, '™' | '℠') { ' ' } else { c });
    for c in spaced.nfkd().flat_map(char::to_lowercase).filter(|&c| !is_ignored(c)) {
        match c {
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' => folded.push('d'),
            'ı' => folded.push('i'),
            'ς' => folded.push('σ'),
            _ => folded.push(c),
        }
    }
    folded
}

fn is_in_word(c: char) -> bool {
    if c.is_ascii() {
        c.is_ascii_alphanumeric()
    } else {
        (c.is_alphanumeric() || is_combining_mark(c) || c == '\u{200d}') && !is_unspaced(c)
    }
}

fn is_punctuation(c: char) -> bool {
    c.is_whitespace()
        || c.is_control()
        || ".,!?:;'\"-()_¡¿«»·،؛؟।".contains(c)
        || matches!(c, '\u{2000}'..='\u{206f}' | '\u{3000}'..='\u{303f}' | '\u{30fb}' | '\u{0f0b}'..='\u{0f12}')
}

/// The grapheme cluster that `text` starts with, which must not be ASCII.
fn first_cluster(text: &str) -> &str {
    let cluster = text.graphemes(true).next().unwrap_or(text);
    // A cluster can take in the ASCII that follows it, which is a token of its own.
    match cluster.find(|c: char| c.is_ascii()) {
        Some(end) => &cluster[..end],
        None => cluster,
    }
}

/// What lies between the last word and the present character.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Gap {
    Empty,
    /// One punctuation mark, which joins two words, as in `wi-fi`.
    OneMark,
    /// Anything else, or there is no last word.
    Wide,
}

/// Gives `emit` each token of `text`, its class, and whether it is a word that one punctuation mark
/// joins to the word before.
pub(super) fn tokenize(text: &str, mut emit: impl FnMut(&str, Class, bool)) {
    let folded = fold(text);
    let mut rest = folded.as_str();
    let mut previous_letter: Option<&str> = None;
    let mut gap = Gap::Wide;
    while let Some(first) = rest.chars().next() {
        let letter_before = previous_letter.take();
        let is_joined = gap == Gap::OneMark;
        let is_mark = first.is_ascii_punctuation() || first == '’';
        gap = if gap == Gap::Empty && is_mark { Gap::OneMark } else { Gap::Wide };
        // The first two tests only spare the commonest characters the slower third.
        let is_skipped = first == ' ' || (!first.is_ascii_alphanumeric() && is_punctuation(first));
        let length = if is_skipped {
            first.len_utf8()
        } else if is_in_word(first) {
            let end = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len());
            gap = Gap::Empty;
            emit(&rest[..end], Class::Word, is_joined);
            let signs = rest[end..].bytes().take_while(|byte| b"+#".contains(byte)).count();
            if (1..=2).contains(&signs) {
                emit(&rest[..end + signs], Class::Signed, false);
            }
            end
        } else if first.is_ascii() {
            emit(&format!("§{:x}", first as u8), Class::Symbol, false);
            1
        } else {
            let cluster = first_cluster(rest);
            if is_unspaced(first) {
                emit(cluster, Class::Letter, false);
                if let Some(before) = letter_before {
                    emit(&[before, cluster].concat(), Class::Pair, false);
                }
                previous_letter = Some(cluster);
            } else {
                emit(cluster, Class::Picture, false);
            }
            cluster.len()
        };
        rest = &rest[length..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(text: &str) -> String {
        let mut tokens = Vec::new();
        tokenize(text, |token, _, _| tokens.push(token.to_owned()));
        tokens.join(" ")
    }

    #[test]
    fn case_accents_and_widths_fold_away() {
        assert_eq!(
            tokens("Crème CRE\u{300}ME Straße ＮＡＳ Łódź İzmir"),
            "creme creme strasse nas lodz izmir"
        );
    }

    #[test]
    fn unspaced_scripts_give_letters_and_pairs() {
        assert_eq!(tokens("修好nas了。北京"), "修 好 修好 nas 了 北 京 北京");
    }

    #[test]
    fn signs_symbols_and_pictures_are_kept() {
        assert_eq!(tokens("C++ \"x\" * 👍🏽👨‍👩‍👧"), "c c++ §2b §2b x §2a 👍 👨‍👩‍👧");
    }
}
