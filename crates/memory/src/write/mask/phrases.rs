//! Recovery phrases: meshnode's own, and wallets'. Both are words of the English BIP-39 list.

use std::collections::BTreeSet;

use bip39::{Language, Mnemonic};

use super::{Secret, place_of};

const KIND: &str = "recovery phrase";
/// How many words a phrase may have.
const LENGTHS: [usize; 5] = [24, 21, 18, 15, 12];
const SHORTEST: usize = 12;
const LONGEST: usize = 24;
/// A run of listed words may have this many besides its phrase, as a label such as "seed phrase".
const MAX_LABEL_WORDS: usize = 3;
/// This many words in a row, nearly all listed, are taken for a phrase with mistakes.
const DAMAGED_LENGTH: usize = 22;
/// The most that may stand between two of its words, such as a line end and a number.
const MAX_GAP_BYTES: usize = 24;

/// Adds the recovery phrases in `text` to `found`.
pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    let mut run: Vec<&str> = Vec::new();
    for mut word in text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()) {
        let start = place_of(word, text).start;
        // In JSON, a word at the start of a line follows `\n`.
        if text[..start].ends_with('\\') && word.starts_with('n') {
            word = &word[1..];
        }
        if word.is_empty() {
            continue;
        }
        // The list's words have three to eight letters, and a mistyped one may have nine. That
        // ends most runs of prose before any word is looked up.
        let could_be_listed = (3..=9).contains(&word.len());
        let is_near =
            run.last().is_none_or(|last| is_separator(&text[place_of(last, text).end..start]));
        if !could_be_listed || !is_near {
            find_among(text, &run, found);
            run.clear();
        }
        if could_be_listed {
            run.push(word);
        }
    }
    find_among(text, &run, found);
}

/// Whether `gap` could stand between two words of a phrase. What joins words in code could not.
fn is_separator(gap: &str) -> bool {
    gap.len() <= MAX_GAP_BYTES && !gap.contains(['_', '=', '+', ';', '{', '}', '('])
}

/// Finds the phrases among `words`, which follow each other in `text`.
fn find_among(text: &str, words: &[&str], found: &mut Vec<Secret>) {
    if words.len() < SHORTEST {
        return;
    }
    let lower: Vec<_> = words.iter().map(|word| word.to_ascii_lowercase()).collect();
    let is_listed: Vec<_> =
        lower.iter().map(|word| Language::English.find_word(word).is_some()).collect();
    let place = |first: usize, count: usize| {
        place_of(words[first], text).start..place_of(words[first + count - 1], text).end
    };
    let distinct = |first: usize, count: usize| {
        lower[first..first + count].iter().collect::<BTreeSet<_>>().len()
    };

    let mut has_valid_phrase = false;
    let mut run_start = 0;
    for run in is_listed.chunk_by(|a, b| a == b) {
        let starts = run_start..run_start + run.len();
        run_start = starts.end;
        let is_run_listed = run[0];
        if !is_run_listed {
            continue;
        }
        for count in LENGTHS.into_iter().filter(|&count| count <= run.len()) {
            // One in 16 lists of twelve words has a good checksum, so a short phrase must fill its
            // run, but for a few words of its label.
            let fills_run = run.len() <= count + MAX_LABEL_WORDS;
            if !fills_run && count != LONGEST {
                continue;
            }
            let least_distinct = if fills_run { 2 } else { 16 };
            for first in starts.start..=starts.end - count {
                if distinct(first, count) >= least_distinct
                    && is_valid(&lower[first..first + count])
                {
                    has_valid_phrase = true;
                    let is_certain = count == LONGEST && fills_run;
                    found.push(Secret { place: place(first, count), kind: KIND, is_certain });
                }
            }
        }
    }
    if has_valid_phrase {
        return;
    }
    // With a word or two mistyped, missing or out of order, the rest still gives a phrase away.
    for (first, window) in is_listed.windows(DAMAGED_LENGTH).enumerate() {
        let unlisted = window.iter().filter(|is_listed| !**is_listed).count();
        let has_listed_ends = window[0] && window[DAMAGED_LENGTH - 1];
        if has_listed_ends && unlisted <= 2 && distinct(first, DAMAGED_LENGTH) >= 20 {
            found.push(Secret::likely(place(first, DAMAGED_LENGTH), KIND));
        }
    }
}

/// Whether `words` are a phrase with a good checksum.
fn is_valid(words: &[String]) -> bool {
    Mnemonic::parse_in_normalized(Language::English, &words.join(" ")).is_ok()
}
