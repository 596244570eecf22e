//! Ranked full-text search, in any script. A query is only ever words, never syntax.

mod stop_words;
mod tokens;

use std::collections::BTreeSet;

use meshnode_proto::EntityId;
use meshnode_store::{Row, View};
use tokens::{Class, tokenize};

use crate::{Error, Memory, Note, Result};

/// The longest query.
pub const MAX_QUERY_BYTES: usize = 8 << 10;

/// A search result.
#[derive(Debug, Clone, PartialEq)]
pub struct Hit {
    /// The memory.
    pub memory: Memory,
    /// Its BM25 score. Higher is better.
    pub score: f64,
}

/// A note's columns in the index, as tokens with spaces between.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Indexed {
    /// Every token of the text.
    pub words: String,
    /// Its English-looking words again, marked so that they are not stemmed. This puts the
    /// memory that says "universe" above those that say "university".
    pub spellings: String,
    /// The tokens of its tags and source.
    pub labels: String,
}

impl Indexed {
    /// Deleting from the index needs the very tokens that went in, so any change to how they
    /// are made, Unicode's tables included, must rebuild it.
    pub fn revision() -> String {
        let unicode = (
            char::UNICODE_VERSION,
            unicode_normalization::UNICODE_VERSION,
            unicode_segmentation::UNICODE_VERSION,
        );
        format!("1 {unicode:?}")
    }

    pub fn of(note: &Note) -> Self {
        let mut indexed = Self::default();
        tokenize(&note.text, |token, class| {
            indexed.words.extend([token, " "]);
            if has_spelling(token, class) {
                indexed.spellings.extend([token, "= "]);
            }
        });
        for label in note.tags.iter().chain(&note.source) {
            tokenize(label, |token, _| indexed.labels.extend([token, " "]));
        }
        indexed
    }
}

/// Whether the stemmer could give `token` the stem of another word.
fn has_spelling(token: &str, class: Class) -> bool {
    class == Class::Word
        && token.len() > 2
        && token.bytes().all(|b| b.is_ascii_lowercase())
        && !stop_words::contains(token)
}

/// The sets of terms to try in turn, until one finds something: what carries the query's
/// meaning, or else its common words, or else its symbols.
fn attempts(query: &str) -> [BTreeSet<String>; 2] {
    let [mut telling, mut common, mut symbols, mut letters] = [(); 4].map(|()| BTreeSet::new());
    for chunk in query.split_whitespace() {
        let (mut parts, mut pairs, mut singles) = (Vec::new(), 0, Vec::new());
        tokenize(chunk, |token, class| {
            match class {
                Class::Word if stop_words::contains(token) => common.insert(token.to_owned()),
                Class::Symbol => symbols.insert(token.to_owned()),
                Class::Letter => return singles.push(token.to_owned()),
                _ => telling.insert(token.to_owned()),
            };
            pairs += usize::from(class == Class::Pair);
            parts.extend((class == Class::Word).then(|| token.to_owned()));
            telling.extend(has_spelling(token, class).then(|| format!("{token}=")));
        });
        // `BX-20417` ranks above a memory with both parts far apart.
        if parts.len() > 1 && parts.iter().any(|part| !stop_words::contains(part)) {
            telling.insert(parts.join(" "));
        }
        // Two letters are one word, but a longer run may hold a word of one letter.
        match pairs {
            0 => telling.extend(singles),
            1 => {}
            _ => letters.extend(
                singles.into_iter().filter(|letter| letter.chars().all(tokens::is_ideograph)),
            ),
        }
    }
    let first = [telling, common, symbols].into_iter().find(|terms| !terms.is_empty());
    [first.unwrap_or_default(), letters]
}

/// The best `limit` memories of `stack` for `query`, best first. Forgotten ones are not indexed.
pub fn search(view: &View, stack: EntityId, query: &str, limit: u32) -> Result<Vec<Hit>> {
    if query.len() > MAX_QUERY_BYTES {
        return Err(Error::QueryTooLong);
    }
    for terms in attempts(query).iter().filter(|terms| !terms.is_empty()) {
        // No token holds a quote, so nothing that was typed can end one of these strings.
        let expression =
            terms.iter().map(|term| format!("\"{term}\"")).collect::<Vec<_>>().join(" OR ");
        let hits = ranked(view, stack, &expression, limit)?;
        if !hits.is_empty() {
            return Ok(hits);
        }
    }
    Ok(Vec::new())
}

fn ranked(view: &View, stack: EntityId, expression: &str, limit: u32) -> Result<Vec<Hit>> {
    let mut select = view.projections().prepare_cached(
        "SELECT rowid, bm25(note_index, 1.0, 0.2, 0.5) AS score FROM note_index
         WHERE note_index MATCH ? ORDER BY score, rowid DESC LIMIT ?",
    )?;
    let mut in_stack =
        view.projections().prepare_cached("SELECT 1 FROM notes WHERE n = ? AND stack = ?")?;
    // Joining every match to its stack would cost more than ranking it, so only the best are
    // looked up, and more are fetched if too many were of other stacks.
    let mut pool = u64::from(limit);
    loop {
        let (mut hits, mut matches) = (Vec::new(), 0);
        let mut rows = select.query((expression, pool))?;
        while hits.len() < limit as usize
            && let Some(row) = rows.next()?
        {
            let (row, score): (Row, f64) = (row.get(0)?, row.get(1)?);
            matches += 1;
            if in_stack.exists((row, stack.0))? {
                hits.push(Hit { memory: Memory::at(view, row)?, score: -score });
            }
        }
        if hits.len() == limit as usize || matches < pool {
            return Ok(hits);
        }
        pool *= 16;
    }
}
