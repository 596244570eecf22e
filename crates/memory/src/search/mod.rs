//! Ranked search by words, in any script, and by meaning when the model is there.
//!
//! A search selects its `candidates`, scores them by their words (`bm25`) and their `meaning`,
//! reads the query's `cues`, and combines all of that in `rank`.

mod bm25;
mod candidates;
mod cues;
mod dates;
mod meaning;
mod query;
mod rank;

use candidates::Candidates;
use jiff::tz::TimeZone;
pub use meaning::{Meaning, embed_backlog};
pub use rank::{Explanation, WordScore};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Error, Filter, Reader, Record, Result};

/// The longest query.
pub const MAX_QUERY_BYTES: usize = 8 << 10;

/// What to search for.
#[derive(Debug, Clone)]
pub struct Query {
    /// The words to look for. No character is query syntax.
    pub text: String,
    /// The most results to give.
    pub limit: u32,
    /// Which memories to search.
    pub filter: Filter,
    /// Gives the time zone of the dates in the text. It is called only if there are any.
    pub zone: fn() -> TimeZone,
    /// Whether to say why each result ranked.
    pub explains: bool,
}

impl Query {
    /// A search of everything in view.
    pub fn new(text: &str, limit: u32) -> Self {
        Self {
            text: text.to_owned(),
            limit,
            filter: Filter::default(),
            zone: || TimeZone::UTC,
            explains: false,
        }
    }
}

/// A search result.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Hit {
    /// The memory.
    #[serde(flatten)]
    pub record: Record,
    /// Higher is better. Scores of different searches do not compare.
    pub score: f64,
    /// Why it has that score, if the query asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Explanation>,
}

/// The best memories for `query` that are neither forgotten nor superseded, best first.
pub fn search(reader: &Reader, query: &Query, meaning: Option<&mut Meaning>) -> Result<Vec<Hit>> {
    Ok(search_and_count(reader, query, meaning)?.0)
}

/// Like [`search`], and also gives how many more memories match.
pub fn search_and_count(
    reader: &Reader,
    query: &Query,
    meaning: Option<&mut Meaning>,
) -> Result<(Vec<Hit>, usize)> {
    if query.text.len() > MAX_QUERY_BYTES {
        return Err(Error::QueryTooLong);
    }
    let candidates = Candidates::select(reader, &query.filter)?;
    let ranking = rank::rank(reader, &candidates, query, meaning)?;
    let left_out = ranking.matches - ranking.best.len();
    let mut hits = Vec::new();
    for rank::Ranked { row, score, explanation } in ranking.best {
        if let Some(entry) = reader.at(row)? {
            hits.push(Hit {
                record: reader.record(entry)?,
                score: rank::shown(score),
                explanation,
            });
        }
    }
    Ok((hits, left_out))
}
