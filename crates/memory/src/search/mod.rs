//! Ranked search by words, in any script, and by meaning when the model is there.

mod dates;
mod meaning;
mod query;
mod rank;
mod shelf;

use jiff::tz::TimeZone;
pub use meaning::{Meaning, embed_backlog};
pub use rank::{Explanation, WordScore};
use serde::Serialize;

use crate::{Error, Filter, Reader, Record, Result};

/// The longest query.
pub const MAX_QUERY_BYTES: usize = 8 << 10;

/// What to search for.
#[derive(Debug, Clone)]
pub struct Query {
    /// Only ever words, never syntax.
    pub text: String,
    /// The most results to give.
    pub limit: u32,
    /// Which memories to search.
    pub filter: Filter,
    /// Where the days that the text names begin. It is asked only if there are any.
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
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Hit {
    /// The memory.
    #[serde(flatten)]
    pub record: Record,
    /// Higher is better. Scores of different searches do not compare.
    pub score: f64,
    /// Why, if that was asked.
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
    let (shelf, mut hits) = (shelf::Shelf::of(reader, &query.filter)?, Vec::new());
    let ranking = rank::best(reader, &shelf, query, meaning)?;
    let left_out = ranking.matches - ranking.best.len();
    for (row, score, explanation) in ranking.best {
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
