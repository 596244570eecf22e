//! English words too common to tell memories apart. They are indexed all the same, and are
//! searched for when a query has nothing else.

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

pub(super) fn contains(word: &str) -> bool {
    STOP_WORDS.binary_search(&word).is_ok()
}

#[test]
fn the_list_is_sorted() {
    assert!(STOP_WORDS.is_sorted());
}
