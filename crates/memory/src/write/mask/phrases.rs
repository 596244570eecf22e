//! Recovery phrases: meshnode's own, and wallets'. Both are words of the English BIP-39 list.

use std::collections::BTreeSet;

use bip39::{Language, Mnemonic};

use super::{Secret, place_of};

const KIND: &str = "recovery phrase";
/// How many words a phrase may have.
const LENGTHS: [usize; 5] = [24, 21, 18, 15, 12];
/// The most that may stand between two of its words, such as a line end and a number.
const MAX_GAP_BYTES: usize = 24;

pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    let mut run: Vec<&str> = Vec::new();
    for mut word in text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()) {
        let start = place_of(word, text).start;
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
    if words.len() < 12 {
        return;
    }
    let lower = Vec::from_iter(words.iter().map(|word| word.to_ascii_lowercase()));
    let is_listed =
        Vec::from_iter(lower.iter().map(|word| Language::English.find_word(word).is_some()));
    let place = |first: usize, count: usize| {
        place_of(words[first], text).start..place_of(words[first + count - 1], text).end
    };
    let distinct =
        |first: usize, count: usize| BTreeSet::from_iter(&lower[first..first + count]).len();

    let mut has_valid_phrase = false;
    let mut run_start = 0;
    for run in is_listed.chunk_by(|a, b| a == b) {
        let starts = run_start..run_start + run.len();
        run_start = starts.end;
        // One in 16 lists of twelve words has a good checksum, so a short phrase must fill its
        // run, but for a few words of its label.
        let fits = |&count: &usize| count <= run.len() && (count == 24 || run.len() <= count + 3);
        for count in LENGTHS.into_iter().filter(fits).filter(|_| run[0]) {
            let least_distinct = if run.len() <= count + 3 { 2 } else { 16 };
            for first in starts.start..=starts.end - count {
                if distinct(first, count) >= least_distinct
                    && is_valid(&lower[first..first + count])
                {
                    has_valid_phrase = true;
                    let is_certain = count == 24 && run.len() <= count + 3;
                    found.push(Secret { place: place(first, count), kind: KIND, is_certain });
                }
            }
        }
    }
    if has_valid_phrase {
        return;
    }
    // With a word or two mistyped, missing or out of order, the rest still gives a phrase away.
    for (first, window) in is_listed.windows(22).enumerate() {
        let unlisted = window.iter().filter(|is_listed| !**is_listed).count();
        if window[0] && window[21] && unlisted <= 2 && distinct(first, 22) >= 20 {
            found.push(Secret::likely(place(first, 22), KIND));
        }
    }
}

fn is_valid(words: &[String]) -> bool {
    Mnemonic::parse_in_normalized(Language::English, &words.join(" ")).is_ok()
}
