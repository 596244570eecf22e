//! What the index files a memory under.

use std::borrow::Cow;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    irregular, stop_words,
    tokens::{Class, tokenize},
};
use crate::{Field, Kind, Memory};

/// 48 bits of the hash of a stem, and 16 of the hash of one of its spellings. A search takes
/// every spelling, and puts "universe" above "university" when that is what was typed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Term(pub(super) u64);

/// Longer than any English word.
const MAX_STEMMED_BYTES: usize = 32;

impl Term {
    /// The term of a token, or of two that are joined.
    pub fn of_word(word: &str) -> Self {
        let spelling = xxh3_64(word.as_bytes());
        let is_english =
            word.len() <= MAX_STEMMED_BYTES && word.bytes().all(|b| b.is_ascii_lowercase());
        // "doing" is too common to count, and "dos" should not be taken for it.
        if !is_english || stop_words::contains(word) {
            return Self(spelling);
        }
        let stem = Stemmer::create(Algorithm::English).stem(irregular::base(word));
        let stem = if stop_words::contains(&stem) { word } else { &stem };
        Self(xxh3_64(stem.as_bytes()) & !0xffff | spelling & 0xffff)
    }

    /// The term of a whole name or id that a `field` holds.
    pub fn of_key(field: Field, key: &str) -> Self {
        Self::among([0xff, field as u8], &plain(key))
    }

    /// The term of `name` in a `space`, whose first byte is in no UTF-8. A seed would not do: for
    /// a short name, another seed gives the hash of another name.
    fn among(space: [u8; 2], name: &str) -> Self {
        Self(xxh3_64(&[&space, name.as_bytes()].concat()))
    }

    /// What two memories of one kind have in common if they are the same.
    pub fn name_of(memory: &Memory) -> String {
        let text = memory.text();
        match memory.kind {
            Kind::Narrative => memory.sort().unwrap_or_default().to_owned(),
            kind if kind.is_named() => plain(text.trim_end().trim_end_matches(['.', '。'])),
            _ => exact(text).into_owned(),
        }
    }

    /// The term that a forgotten memory is filed under. Only the words of its `text` count.
    pub fn of_forgotten(text: &str) -> Self {
        let mut bare = String::new();
        tokenize(text, |token, _, _| bare.extend([token, " "]));
        Self::among([0xfd, 0], &bare)
    }

    /// The term of [`Term::name_of`].
    pub fn of_sameness(memory: &Memory) -> Self {
        Self::among([0xfe, memory.kind as u8], &Self::name_of(memory))
    }

    /// What all of its spellings share.
    pub fn stem(self) -> u64 {
        self.0 >> 16
    }
}

/// `text` without its differences of letter case, spacing and Unicode form.
pub(crate) fn plain(text: &str) -> String {
    let is_tidy = text.is_ascii() && !text.bytes().any(|byte| byte < b' ') && !text.contains("  ");
    if is_tidy {
        return text.trim_ascii().to_ascii_lowercase();
    }
    Vec::from_iter(text.split_whitespace()).join(" ").to_lowercase().nfc().collect()
}

/// `text` without what cannot be seen: white space at its end, and its Unicode form.
pub(crate) fn exact(text: &str) -> Cow<'_, str> {
    let text = text.trim_end();
    if text.is_ascii() { text.into() } else { text.nfc().collect::<String>().into() }
}

/// Gives `emit` each token of `text`, and each two that are joined by a mark, as in `BX-20417`.
/// That puts a memory with the whole above one with both parts far apart, and has `wifi` find
/// `Wi-Fi`.
pub(crate) fn words(text: &str, mut emit: impl FnMut(&str, Class)) {
    let mut joined = String::new();
    tokenize(text, |token, class, is_joined| {
        emit(token, class);
        if class != Class::Word {
            return;
        }
        if is_joined && !stop_words::contains(token) {
            // 1.5 is not 15.
            let is_number =
                joined.ends_with(char::is_numeric) && token.starts_with(char::is_numeric);
            joined.extend([if is_number { " " } else { "" }, token]);
            emit(&joined, Class::Joined);
        }
        joined.clear();
        joined.push_str(token);
    });
}

#[test]
fn short_words_keys_and_names_share_no_term() {
    let names = Vec::from_iter(('a'..='z').flat_map(|c| [format!("{c}"), format!("an{c}")]));
    let mut terms = Vec::from_iter(names.iter().map(|name| Term::of_word(name).stem()));
    terms.sort();
    terms.dedup();
    for name in &names {
        terms.extend(Field::ALL.iter().map(|&field| Term::of_key(field, name).stem()));
        terms.extend([Kind::Note, Kind::Trust, Kind::Belief].map(|kind| {
            let (stack, fields) =
                (meshnode_proto::EntityId([0; 16]), [(Field::Text, name.as_str().into())]);
            Term::of_sameness(&Memory::new(stack, kind, Default::default(), fields.into())).stem()
        }));
    }
    assert_eq!(std::collections::BTreeSet::from_iter(&terms).len(), terms.len());
}
