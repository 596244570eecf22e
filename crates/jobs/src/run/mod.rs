//! The record of a job's runs.
//!
//! Each start and end is an event of a page, which holds 500 runs of one job on one device. With an
//! entity for each run, a job that ran every minute would slow all that goes through the entities,
//! such as `status`.

mod history;

pub use history::Lately;
use meshnode_proto::{DeviceId, EntityId, Header, Time, fold::Condition};
use meshnode_store::{AnyRule, Change, Dice, Kind, Row, Rule, Tables, Writer};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::Result;

const PAGE_RUNS: u32 = 500;
/// The most of a run's output that its closing event holds.
pub(crate) const TAIL_BYTES: usize = 2048;
/// The most runs of one job that are under way on one device.
pub(crate) const MAX_OPEN: usize = 16;

/// Why a run started.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Its slot came.
    Schedule,
    /// Its slot had been missed.
    CatchUp,
    /// Somebody asked for it.
    Request,
    /// The job is persistent.
    Persistent,
}

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It exited with 0.
    Succeeded,
    /// It exited otherwise, or could not be started.
    Failed,
    /// It took too long, and was stopped.
    TimedOut,
    /// It was stopped on request.
    Cancelled,
    /// The process that ran it stopped or died.
    Interrupted,
    /// It failed once too often, and is not started again.
    CrashLoop,
    /// It was never started.
    Skipped,
}

impl Outcome {
    /// Its name.
    pub fn name(self) -> &'static str {
        ["succeeded", "failed", "timed_out", "cancelled", "interrupted", "crash_loop", "skipped"]
            [self as usize]
    }
}

/// The end of a run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    /// See [`Outcome`].
    pub outcome: Outcome,
    /// Its exit status.
    pub code: Option<i32>,
    /// The signal that killed it.
    pub signal: Option<i32>,
    /// The end of its output, or else why there is none.
    pub tail: String,
    /// How much output there was.
    pub bytes: u64,
}

impl Ending {
    /// One with no process behind it.
    pub fn because(outcome: Outcome, why: impl ToString) -> Self {
        Self { outcome, code: None, signal: None, tail: why.to_string(), bytes: 0 }
    }

    fn example(dice: &mut Dice) -> Self {
        Self::because(Outcome::Failed, dice.word().repeat(dice.roll(3) as usize * 300))
    }
}

/// One run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// Its id.
    pub id: EntityId,
    /// Where it ran.
    pub device: DeviceId,
    /// Why.
    pub cause: Cause,
    /// The slot that it is for.
    pub slot: Option<Time>,
    /// When it started.
    pub started: Time,
    /// When and how it ended.
    pub ended: Option<(Time, Ending)>,
}

/// Some runs of one job on one device.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    /// The job.
    pub job: EntityId,
    device: DeviceId,
    count: u32,
    /// The last slot that a run was for.
    slot: Option<Time>,
    open: Vec<Run>,
    /// The last to end.
    last: Option<Run>,
}

impl Kind for Page {
    const NAME: &'static str = "run";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Start>(), AnyRule::of::<End>()]
    }

    fn tables() -> Tables {
        Tables {
            reset: "DROP TABLE IF EXISTS run_pages;
                    CREATE TABLE run_pages (entity INTEGER PRIMARY KEY, job BLOB, device BLOB, is_open INTEGER, has_last INTEGER, has_slot INTEGER);
                    CREATE INDEX run_pages_by_job ON run_pages (job, device, has_last, has_slot);
                    CREATE INDEX run_pages_open ON run_pages (job) WHERE is_open;",
            audits: &[("pages of runs", "SELECT * FROM run_pages ORDER BY 1")],
            revision: String::new(),
        }
    }

    fn project(
        db: &Connection,
        changes: impl Iterator<Item = meshnode_store::Result<Change<Self>>>,
    ) -> meshnode_store::Result<()> {
        for change in changes {
            match change? {
                Change { row, new: Some(page), .. } => db
                    .prepare_cached("REPLACE INTO run_pages VALUES (?, ?, ?, ?, ?, ?)")?
                    .execute((
                        row,
                        page.job.0,
                        page.device.0,
                        !page.open.is_empty(),
                        page.last.is_some(),
                        page.slot.is_some(),
                    )),
                Change { row, .. } => {
                    db.prepare_cached("DELETE FROM run_pages WHERE entity = ?")?.execute([row])
                }
            }?;
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Start {
    pub job: EntityId,
    pub run: EntityId,
    pub cause: Cause,
    pub slot: Option<Time>,
    /// Why it is skipped, if it is. That is also its end.
    pub skipped: Option<String>,
}

impl Start {
    fn run(self, header: &Header) -> Run {
        let ended = self.skipped.map(|why| (header.time, Ending::because(Outcome::Skipped, why)));
        Run {
            id: self.run,
            device: header.author,
            cause: self.cause,
            slot: self.slot,
            started: header.time,
            ended,
        }
    }

    /// Records it, on this device's last page of the job while that has room. Returns the page.
    pub fn commit(&self, writer: &mut Writer) -> Result<EntityId> {
        let sql = "SELECT max(entity) FROM run_pages WHERE job = ? AND device = ?";
        let row: Option<Row> = writer
            .projections()?
            .prepare_cached(sql)?
            .query_row((self.job.0, writer.device.0), |row| row.get(0))?;
        let last = row
            .map(|row| writer.entity_at(row))
            .transpose()?
            .filter(|it| it.fold.condition == Condition::Whole);
        let has_room = |page: Page| page.count < PAGE_RUNS && page.open.len() < MAX_OPEN;
        let last =
            last.filter(|entity| entity.state().is_ok_and(|page| page.is_some_and(has_room)));
        let page = last.map_or_else(|| writer.new_id(), |entity| entity.id);
        Ok(writer.commit(page, self).map(|_| page)?)
    }
}

impl Rule for Start {
    type State = Page;
    const NAME: &'static str = "run.start";

    fn apply(self, state: Option<Page>, header: &Header) -> Option<Page> {
        let (job, device) = (self.job, header.author);
        let mut page = state.unwrap_or(Page {
            job,
            device,
            count: 0,
            slot: None,
            open: Vec::new(),
            last: None,
        });
        let fits = page.open.len() < MAX_OPEN
            && self.skipped.as_ref().is_none_or(|why| why.len() <= TAIL_BYTES);
        let run = (fits && (page.job, page.device) == (job, device)).then(|| self.run(header))?;
        (page.count, page.slot) = (page.count.saturating_add(1), run.slot.or(page.slot));
        if run.ended.is_some() {
            page.last = Some(run)
        } else {
            page.open.push(run)
        }
        Some(page)
    }

    fn example(_: Option<&Page>, dice: &mut Dice) -> Self {
        let (run, slot) = (EntityId([dice.roll(3) as u8; 16]), dice.flip().then_some(Time(1)));
        Self {
            job: EntityId([0; 16]),
            run,
            cause: Cause::Schedule,
            slot,
            skipped: dice.flip().then(|| dice.word()),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct End {
    pub run: EntityId,
    pub ending: Ending,
}

impl Rule for End {
    type State = Page;
    const NAME: &'static str = "run.end";

    fn apply(self, state: Option<Page>, header: &Header) -> Option<Page> {
        let mut page = state
            .filter(|page| page.device == header.author && self.ending.tail.len() <= TAIL_BYTES)?;
        let run = page.open.remove(page.open.iter().position(|run| run.id == self.run)?);
        Some(Page { last: Some(Run { ended: Some((header.time, self.ending)), ..run }), ..page })
    }

    fn example(_: Option<&Page>, dice: &mut Dice) -> Self {
        Self { run: EntityId([dice.roll(3) as u8; 16]), ending: Ending::example(dice) }
    }
}
