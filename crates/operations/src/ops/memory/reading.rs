//! Finding and reading memories.

use std::io;

use jiff::tz::TimeZone;
use meshnode_error::{Error, Result};
use meshnode_memory::{
    Error as MemoryError, Filter, Kind, Record,
    export::TiesByStack,
    search::{self, Hit, Query},
};
use meshnode_proto::{IdPrefix, fold::Condition};
use meshnode_session::{Authority, Checked, Effect, Operation, When, scope, sightings};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Legacy, ops::Which};

/// Finds memories, best first.
#[derive(Debug, Default, clap::Args)]
pub struct Search {
    /// Words or a question, in any language; there is no query syntax
    #[arg(allow_hyphen_values = true)]
    pub query: String,
    /// The most results to give
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub limit: u32,
    /// Say why each result ranked
    #[arg(long)]
    pub explain: bool,
    /// Go by words alone, even if the embedding model is there
    #[arg(long)]
    pub words: bool,
    /// Search the memory as it was then, by words
    #[arg(long, value_name = "TIME|HASH")]
    pub at: Option<When>,
    /// Which memories to search.
    #[command(flatten)]
    pub which: Which,
}

impl Search {
    /// Finds the ten best memories for `query`.
    pub fn new(query: &str) -> Self {
        Self { query: query.to_owned(), limit: 10, ..Self::default() }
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
        let (hits, left_out) =
            session.with_meaning(!self.words && self.at.is_none(), |session, meaning| {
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
#[derive(Debug, clap::Args)]
pub struct List {
    /// The most memories to give
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub limit: u32,
    /// List the forgotten ones instead
    #[arg(long)]
    pub forgotten: bool,
    /// List the memory as it was then
    #[arg(long, value_name = "TIME|HASH")]
    pub at: Option<When>,
    /// Which memories to list.
    #[command(flatten)]
    pub which: Which,
}

impl Operation for List {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<Record>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Record>> {
        let request = session.scope_request();
        let (records, total) = session.recall_at(request, self.at.as_ref(), None, |reader| {
            let which = self.which.at(reader.now);
            let newest = reader.newest(&which, self.forgotten, self.limit as usize)?;
            Ok((reader.records(newest)?, reader.count_chosen(&which, self.forgotten)?))
        })?;
        session.leave_out(total.saturating_sub(self.limit as usize));
        if self.at.is_none() {
            session.note_shown(&records, sightings::LISTED_BYTES);
        }
        Ok(records)
    }
}

/// Gives one memory in full. That counts towards its tier and strength.
#[derive(Debug, clap::Args)]
pub struct Show {
    /// The memory's id, or its first digits
    pub id: IdPrefix,
    /// Do not count this as opening it
    #[arg(long)]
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
                        Err(Legacy::NotYet(id).into())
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

/// Gives every memory, forgotten ones too, of every agent and stack unless some are named: the most settled
/// kind first, and the oldest of each first.
pub struct Dump<'a> {
    /// Which memories to give.
    pub which: Which,
    /// Takes each.
    pub sink: &'a mut dyn FnMut(Record) -> io::Result<()>,
}

/// `record` with its agent's name, unless that is the default agent.
pub(crate) fn with_agent(record: Record, ties: &TiesByStack) -> Record {
    let owner = ties.get(&record.entry.memory.stack).and_then(|ties| ties.owner.as_ref());
    let agent = owner.filter(|owner| !owner.is_default).map(|owner| owner.name.clone());
    Record { agent, ..record }
}

impl Operation for Dump<'_> {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = ();

    fn run(self, session: &mut Checked<Self>) -> Result<()> {
        let ties = session.read(scope::ties)?;
        let request = session.scope_request().widened();
        session.recall_at(request, None, None, |reader| {
            let filter = self.which.at(reader.now);
            let mut kinds = Kind::ALL
                .into_iter()
                .rev()
                .filter(|kind| filter.kinds.is_empty() || filter.kinds.contains(kind));
            kinds.try_for_each(|kind| {
                reader.each(&Filter { kinds: vec![kind], ..filter.clone() }, |entry| {
                    (self.sink)(with_agent(reader.record(entry)?, &ties)).map_err(Error::from)
                })
            })
        })
    }
}
