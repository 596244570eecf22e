//! English words too common to tell memories apart. They are indexed all the same, and are
//! searched for when a query has nothing else.

use std::sync::LazyLock;

/// Sorted. The single letters and stubs are what contractions split into.
#[rustfmt::skip]
const STOP_WORDS: &[&str] = &[
    "a", "about", "after", "all", "also", "am", "an", "and", "any", "are", "as", "at", "be",
    "because", "been", "being", "both", "but", "by", "can", "could", "d", "did", "didn", "do",
    "does", "doesn", "doing", "for", "from", "had", "has", "have", "having", "he", "her", "here",
    "hers", "him", "his", "how", "i", "if", "in", "into", "is", "isn", "it", "its", "just", "ll",
    "m", "me", "my", "no", "nor", "not", "of", "on", "or", "our", "ours", "re", "s", "she",
    "should", "so", "some", "such", "t", "than", "that", "the", "their", "theirs", "them", "then",
    "there", "these", "they", "this", "those", "to", "too", "us", "ve", "very", "was", "wasn",
    "we", "were", "what", "when", "where", "which", "while", "who", "whom", "whose", "why", "with",
    "would", "you", "your", "yours",
];

/// Every word of every text is looked up, and numbers compare faster than strings.
static PACKED: LazyLock<Vec<u64>> =
    LazyLock::new(|| STOP_WORDS.iter().copied().map(packed).collect());

/// The first eight bytes of `word` as a number, which sorts as the word does.
fn packed(word: &str) -> u64 {
    word.bytes().chain([0; 8]).take(8).fold(0, |packed, byte| (packed << 8) | u64::from(byte))
}

/// Whether `word`, in lower case, is a stop word.
pub(crate) fn contains(word: &str) -> bool {
    word.len() <= 8 && PACKED.binary_search(&packed(word)).is_ok()
}

#[test]
fn the_list_is_sorted() {
    assert!(STOP_WORDS.is_sorted() && STOP_WORDS.iter().all(|word| contains(word)));
}
