//! Finding and reading memories.

use jiff::tz::TimeZone;
use meshnode_error::{Class, Explain, Result};
use meshnode_memory::{
    Error as MemoryError, Field, Record, Value,
    search::{self, Hit, Query},
};
use meshnode_proto::{IdPrefix, fold::Condition};
use meshnode_session::{Authority, Checked, Effect, Operation, When, sightings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Which, parsing};

/// How many results a search gives by default.
const SEARCH_LIMIT: u32 = 10;
/// How many memories a list has by default.
const LIST_LIMIT: u32 = 20;

fn search_limit() -> u32 {
    SEARCH_LIMIT
}

fn list_limit() -> u32 {
    LIST_LIMIT
}

/// Finds memories, best first.
#[derive(Debug, Default, Deserialize, JsonSchema, clap::Args)]
pub struct Search {
    /// Words or a question, in any language; there is no query syntax
    #[arg(allow_hyphen_values = true)]
    pub query: String,
    /// The most results to give
    #[arg(long, value_name = "N", default_value_t = SEARCH_LIMIT)]
    #[serde(default = "search_limit", deserialize_with = "parsing::limit")]
    pub limit: u32,
    /// Say why each result ranked
    #[arg(long)]
    #[serde(default)]
    pub explain: bool,
    /// Go by words alone, even if the embedding model is there
    #[arg(long)]
    #[serde(default)]
    pub words: bool,
    /// Search the memory as it was then, by words
    #[arg(long, value_name = "TIME|HASH")]
    pub at: Option<When>,
    /// Which memories to search.
    #[command(flatten)]
    #[serde(flatten)]
    pub which: Which,
}

impl Search {
    /// Finds the ten best memories for `query`.
    pub fn new(query: &str) -> Self {
        Self { query: query.to_owned(), limit: SEARCH_LIMIT, ..Self::default() }
    }
}

impl Operation for Search {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<Hit>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Hit>> {
        let filter = self.which.at(session.ambient.now());
        let query = Query {
            text: self.query,
            limit: self.limit,
            filter,
            zone: TimeZone::system,
            explains: self.explain,
        };
        // Vectors are kept only of the present.
        let uses_meaning = !self.words && self.at.is_none();
        let (hits, left_out) = session.with_meaning(uses_meaning, |session, meaning| {
            let request = session.scope_request();
            session.recall_at(request, self.at.as_ref(), None, |reader| {
                Ok(search::search_and_count(reader, &query, meaning)?)
            })
        })?;
        session.leave_out(left_out);
        if self.at.is_none() {
            session.note_shown(hits.iter().map(|hit| &hit.record), sightings::LISTED_BYTES);
        }
        Ok(hits)
    }
}

/// Lists memories, newest first.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct List {
    /// The most memories to give
    #[arg(long, value_name = "N", default_value_t = LIST_LIMIT)]
    #[serde(default = "list_limit", deserialize_with = "parsing::limit")]
    pub limit: u32,
    /// List the forgotten ones instead
    #[arg(long)]
    #[serde(default)]
    pub forgotten: bool,
    /// List the memory as it was then
    #[arg(long, value_name = "TIME|HASH")]
    pub at: Option<When>,
    /// Which memories to list.
    #[command(flatten)]
    #[serde(flatten)]
    pub which: Which,
}

impl Operation for List {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<Record>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Record>> {
        let limit = self.limit as usize;
        let request = session.scope_request();
        let (records, total) = session.recall_at(request, self.at.as_ref(), None, |reader| {
            let filter = self.which.at(reader.now);
            let newest = reader.newest(&filter, self.forgotten, limit)?;
            let records = reader.records(newest)?;
            let total = reader.count_chosen(&filter, self.forgotten)?;
            Ok((records, total))
        })?;
        session.leave_out(total.saturating_sub(limit));
        if self.at.is_none() {
            session.note_shown(&records, sightings::LISTED_BYTES);
        }
        Ok(records)
    }
}

/// Gives one memory in full. That counts towards its tier and strength.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Show {
    /// The memory's id, or its first digits
    pub id: IdPrefix,
    /// Do not count this as opening it
    #[arg(long)]
    #[serde(default)]
    pub peek: bool,
    /// Show it as it was then
    #[arg(long, value_name = "TIME|HASH")]
    pub at: Option<When>,
}

/// A memory in full.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Shown {
    /// Its fields.
    #[serde(flatten)]
    pub record: Record,
    /// Why it cannot be changed on this device, and may be out of date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only: Option<&'static str>,
}

impl Operation for Show {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::ReadsAndRecords;
    type Output = Shown;

    fn run(self, session: &mut Checked<Self>) -> Result<Shown> {
        let id = session.recall(|reader| reader.resolve(&self.id))?;
        if !self.peek && self.at.is_none() {
            // A removed device, or one with a full disk, still reads.
            let _ = session.author(|author| author.open(id));
        }
        let request = session.scope_request();
        let record =
            session.recall_at(request, self.at.as_ref(), Some(id), |reader| {
                match reader.find(&self.id) {
                    Err(MemoryError::NotFound(id)) if self.at.is_some() => {
                        Err(NotYetWritten(id).into())
                    }
                    found => Ok(reader.record(found?)?),
                }
            })?;
        if self.at.is_none() {
            session.note_shown([&record], sightings::SHOWN_BYTES);
        }
        let read_only = match record.entry.condition {
            Condition::Whole => None,
            Condition::Unknown => Some("a newer meshnode has changed it"),
            _ => Some("part of its history has not arrived yet"),
        };
        Ok(Shown { record, read_only })
    }

    fn record_nothing(&mut self) {
        self.peek = true;
    }
}

/// Like [`Show`], for a model that has been given only the start of a long text.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ShowFrom {
    #[serde(flatten)]
    show: Show,
    /// How many bytes of its text to pass over, to read on where it was cut
    skip: Option<usize>,
}

impl Operation for ShowFrom {
    const AUTHORITY: Authority = Show::AUTHORITY;
    const EFFECT: Effect = Show::EFFECT;
    type Output = Shown;

    fn run(self, session: &mut Checked<Self>) -> Result<Shown> {
        let mut shown = session.call(self.show)?;
        if let Some(skip) = self.skip
            && let Some(Value::Text(text)) = shown.record.entry.memory.fields.get_mut(&Field::Text)
        {
            text.drain(..text.floor_char_boundary(skip));
        }
        Ok(shown)
    }

    fn record_nothing(&mut self) {
        self.show.record_nothing();
    }
}

/// The memory was made later than the moment that was asked about.
#[derive(Debug, thiserror::Error)]
#[error("memory {0} did not exist at that time")]
struct NotYetWritten(IdPrefix);

impl Explain for NotYetWritten {
    fn class(&self) -> Class {
        Class::NotFound
    }

    fn hint(&self) -> Option<String> {
        Some("`meshnode history ID` shows when it was written".to_owned())
    }
}
