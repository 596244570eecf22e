//! What a query says besides its words: whose memories it wants, and from when.

use std::ops::Range;

use meshnode_proto::Time;

use super::{Query, candidates::Candidates, dates};
use crate::{
    Field, Reader, Result,
    index::{Term, plain},
};

/// Names of sources are looked for among this many of the query's first words.
const MAX_NAME_STARTS: usize = 64;
/// The openings, besides "when", of a question about time.
const ASKING_WHEN: [&str; 5] = ["how long", "what year", "what month", "what day", "what date"];

/// The cues in one query.
pub(super) struct Cues {
    /// For each candidate, whether the query names its source.
    pub is_source_named: Vec<bool>,
    /// The query without those names, which would drown its meaning.
    pub text_without_names: String,
    /// The days, months or years that the query names.
    pub periods: Vec<Range<Time>>,
    /// Whether the query asks when something was.
    pub asks_when: bool,
}

impl Cues {
    pub fn find(reader: &Reader, candidates: &Candidates, query: &Query) -> Result<Self> {
        let typed: Vec<&str> = query.text.split_whitespace().collect();
        let bare: Vec<String> = typed.iter().map(|word| bare_word(word)).collect();

        let mut is_source_named = vec![false; candidates.items.len()];
        let mut is_name = vec![false; typed.len()];
        for start in 0..bare.len().min(MAX_NAME_STARTS) {
            // A name has one word or two.
            for span in [start..start + 1, start..start + 2] {
                let Some(name) = bare.get(span.clone()) else { continue };
                for row in reader.rows_with(Term::of_key(Field::Source, &name.join(" ")))? {
                    if let Some(index) = candidates.index_of(row) {
                        is_source_named[index] = true;
                        is_name[span.clone()].fill(true);
                    }
                }
            }
        }

        let mut other_words = Vec::new();
        for (word, is_name) in typed.into_iter().zip(is_name) {
            if !is_name {
                other_words.push(word);
            }
        }
        let text_without_names =
            if other_words.is_empty() { query.text.clone() } else { other_words.join(" ") };
        let opening = bare[..bare.len().min(2)].join(" ");
        Ok(Self {
            is_source_named,
            text_without_names,
            periods: dates::periods_in(&query.text, &candidates.times, reader.now, query.zone),
            asks_when: opening.starts_with("when ") || ASKING_WHEN.contains(&opening.as_str()),
        })
    }
}

/// `word` in lower case, without the punctuation around it or a possessive ending.
fn bare_word(word: &str) -> String {
    let word = plain(word.trim_matches(|c: char| !c.is_alphanumeric()));
    word.trim_end_matches("'s").trim_end_matches("’s").to_owned()
}
