//! Terms: the hashes of words and keys under which the index lists a memory.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    irregular, stop_words,
    tokens::{Class, tokenize},
};
use crate::{Field, Kind, Memory, model::exact};

/// 48 bits of the hash of a stem, and 16 of the hash of one of its spellings. A search takes
/// every spelling, and puts "universe" above "university" when that is what was typed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Term(pub(super) u64);

/// The low bits of a term, which tell the spellings of one stem apart.
const SPELLING_BITS: u32 = 16;
const SPELLING_MASK: u64 = (1 << SPELLING_BITS) - 1;

// The first bytes of what is hashed for a term that is no word. None of them occurs in UTF-8.
const KEY_SPACE: u8 = 0xff;
const SAMENESS_SPACE: u8 = 0xfe;
const FORGOTTEN_SPACE: u8 = 0xfd;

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
        Self((xxh3_64(stem.as_bytes()) & !SPELLING_MASK) | (spelling & SPELLING_MASK))
    }

    /// The term of a whole name or id that a `field` holds.
    pub fn of_key(field: Field, key: &str) -> Self {
        Self::in_space([KEY_SPACE, field as u8], &plain(key))
    }

    /// The term of `name` in a `space`, whose first byte is in no UTF-8. A seed would not do: for
    /// a short name, another seed gives the hash of another name.
    fn in_space(space: [u8; 2], name: &str) -> Self {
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
        Self::in_space([FORGOTTEN_SPACE, 0], &bare)
    }

    /// The term of [`Term::name_of`].
    pub fn of_sameness(memory: &Memory) -> Self {
        Self::in_space([SAMENESS_SPACE, memory.kind as u8], &Self::name_of(memory))
    }

    /// The hash of the stem, which all spellings of a word share.
    pub fn stem(self) -> u64 {
        self.0 >> SPELLING_BITS
    }
}

/// `text` without its differences of letter case, spacing and Unicode form.
pub(crate) fn plain(text: &str) -> String {
    let is_tidy = text.is_ascii() && !text.bytes().any(|byte| byte < b' ') && !text.contains("  ");
    if is_tidy {
        return text.trim_ascii().to_ascii_lowercase();
    }
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ").to_lowercase().nfc().collect()
}

/// Gives `emit` each token of `text`, and each two that are joined by a mark, as in `BX-20417`.
/// That puts a memory with the whole above one with both parts far apart, and has `wifi` find
/// `Wi-Fi`.
pub(crate) fn words(text: &str, mut emit: impl FnMut(&str, Class)) {
    // Between tokens, this holds the last word.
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
            if is_number {
                joined.push(' ');
            }
            joined.push_str(token);
            emit(&joined, Class::Joined);
        }
        joined.clear();
        joined.push_str(token);
    });
}

#[test]
fn short_words_keys_and_names_share_no_term() {
    let names: Vec<_> = ('a'..='z').flat_map(|c| [format!("{c}"), format!("an{c}")]).collect();
    let mut terms: Vec<_> = names.iter().map(|name| Term::of_word(name).stem()).collect();
    terms.sort();
    terms.dedup();
    for name in &names {
        terms.extend(Field::ALL.iter().map(|&field| Term::of_key(field, name).stem()));
        terms.extend([Kind::Note, Kind::Trust, Kind::Belief].map(|kind| {
            let stack = meshnode_proto::EntityId([0; 16]);
            let fields = [(Field::Text, name.as_str().into())];
            Term::of_sameness(&Memory::new(stack, kind, Default::default(), fields.into())).stem()
        }));
    }
    assert_eq!(std::collections::BTreeSet::from_iter(&terms).len(), terms.len());
}
