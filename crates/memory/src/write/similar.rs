//! Pointing out paraphrases. They are never merged: "Ines lives in Leeds" and "Ines lives in
//! Porto" are as alike as any two.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::EntityId;
use meshnode_store::Row;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Field, Memory, Reader, Result,
    index::{self, Term, stop_words},
};

/// Candidates are found by this many of a text's longest words, which tend to be its rarest.
const MAX_CLUES: usize = 5;
/// The most memories that are read and compared.
const MAX_CANDIDATES: usize = 12;
const MAX_SHOWN: usize = 3;
/// Longer texts are documents, not facts.
const MAX_BYTES: usize = 2 << 10;

/// A memory that shares most of its words with a new one.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Similar {
    /// Its id.
    pub id: EntityId,
    /// Its text.
    pub text: String,
}

/// A word of a text. Words sort by their length first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Word {
    length: usize,
    term: Term,
}

/// The words of `text` that are no stop words, by their stems.
fn words_by_stem(text: &str) -> BTreeMap<u64, Word> {
    let mut words = BTreeMap::new();
    index::words(text, |word, _| {
        if !stop_words::contains(word) {
            let term = Term::of_word(word);
            words.insert(term.stem(), Word { length: word.len(), term });
        }
    });
    words
}

impl Reader<'_> {
    /// The rows that hold at least half of the longest of `words`. Those with the most come first.
    fn rows_sharing(&self, words: &BTreeMap<u64, Word>) -> Result<Vec<Row>> {
        let by_length: BTreeSet<&Word> = words.values().collect();
        let clue_count = words.len().min(MAX_CLUES);
        let mut hits = Vec::new();
        for clue in by_length.into_iter().rev().take(clue_count) {
            self.postings(clue.term, |posting| hits.push(posting.row))?;
        }
        hits.sort();
        let mut counted = Vec::new();
        for hits_of_row in hits.chunk_by(|a, b| a == b) {
            if 2 * hits_of_row.len() >= clue_count {
                counted.push((hits_of_row.len(), hits_of_row[0]));
            }
        }
        counted.sort_unstable();
        Ok(counted.into_iter().rev().take(MAX_CANDIDATES).map(|(_, row)| row).collect())
    }

    /// The memories of the kind of `new` whose words are mostly the same as its words.
    pub(super) fn similar_to(&self, new: &Memory) -> Result<Vec<Similar>> {
        if !new.kind.is_timeless() || new.kind.is_named() || new.text().len() > MAX_BYTES {
            return Ok(Vec::new());
        }
        let own = words_by_stem(new.text());
        let mut similar = Vec::new();
        for other in self.all_at(self.rows_sharing(&own)?)? {
            let text = other.memory.text();
            let is_comparable = other.memory.kind == new.kind
                && !other.memory.has(Field::Forgotten)
                && self.lens.stacks.contains(&other.memory.stack)
                && text.len() <= 2 * MAX_BYTES;
            if !is_comparable {
                continue;
            }
            let theirs = words_by_stem(text);
            let shared = theirs.keys().filter(|stem| own.contains_key(stem)).count();
            let in_either = own.len() + theirs.len() - shared;
            if 2 * shared >= in_either {
                similar.push(Similar { id: other.id, text: text.to_owned() });
            }
        }
        similar.truncate(MAX_SHOWN);
        Ok(similar)
    }
}
