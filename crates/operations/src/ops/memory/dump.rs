//! Giving out every memory, to read.

use std::io;

use meshnode_error::{Error, Result};
use meshnode_memory::{Record, export::TiesByStack};
use meshnode_session::{Authority, Checked, Effect, Operation, scope};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Which;

/// How many memories a page has by default.
const PAGE_LIMIT: usize = 100;

/// Gives every memory, forgotten ones too, of every agent and stack unless some are named: the most settled
/// kind first, and the oldest of each first.
pub struct Dump<'a> {
    /// Which memories to give.
    pub which: Which,
    /// Is given each memory in turn.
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
            reader.each_by_kind(&filter, |entry| {
                let record = with_agent(reader.record(entry)?, &ties);
                (self.sink)(record).map_err(Error::from)
            })
        })
    }
}

/// Gives one page of a [`Dump`].
#[derive(Deserialize, JsonSchema)]
pub(super) struct DumpPage {
    #[serde(flatten)]
    which: Which,
    /// How many to pass over first
    #[serde(default)]
    skip: usize,
    /// The most to give
    #[serde(default = "page_limit")]
    limit: usize,
}

fn page_limit() -> usize {
    PAGE_LIMIT
}

impl Operation for DumpPage {
    const AUTHORITY: Authority = Dump::AUTHORITY;
    const EFFECT: Effect = Dump::EFFECT;
    type Output = Vec<Record>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Record>> {
        let mut page = Vec::new();
        let mut seen = 0;
        let sink = &mut |record| {
            if seen >= self.skip && page.len() < self.limit {
                page.push(record);
            }
            seen += 1;
            Ok(())
        };
        session.call(Dump { which: self.which, sink })?;
        session.leave_out(seen.saturating_sub(self.skip) - page.len());
        Ok(page)
    }
}
