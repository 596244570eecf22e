//! The record of a job's runs.
//!
//! Each start and end is an event of a page, which holds 500 runs of one job on one device. With an
//! entity for each run, a job that ran every minute would slow all that goes through the entities,
//! such as `status`.

mod history;

pub use history::Lately;
use meshnode_proto::{
    AnyRule, DeviceId, Dice, EntityId, Header, Kind, Rule, Time, fold::Condition,
};
use meshnode_store::{Change, Projected, Row, Tables, View, Writer};
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;

/// How many runs a page holds.
const PAGE_RUNS: u32 = 500;
/// The most of a run's output that its closing event holds.
pub(crate) const TAIL_BYTES: usize = 2048;
/// The most runs of one job that are under way on one device.
pub(crate) const MAX_OPEN: usize = 16;

/// Why a run started.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The run's slot came.
    Schedule,
    /// The run's slot had been missed.
    CatchUp,
    /// Somebody asked for it.
    Request,
    /// The job is persistent.
    Persistent,
}

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
    /// The outcome's name, as users see it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::TimedOut => "timed_out",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
            Self::CrashLoop => "crash_loop",
            Self::Skipped => "skipped",
        }
    }
}

/// The end of a run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    /// How the run ended.
    pub outcome: Outcome,
    /// The process's exit code, if it exited.
    pub code: Option<i32>,
    /// The signal that killed the process, if one did.
    pub signal: Option<i32>,
    /// The end of the run's output, or else why there is none.
    pub tail: String,
    /// How many bytes of output there were in all.
    pub bytes: u64,
}

impl Ending {
    /// An ending with no exit status or output, only a reason.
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
    /// The run's id.
    pub id: EntityId,
    /// The device that it ran on.
    pub device: DeviceId,
    /// Why the run started.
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
    /// The job's id.
    pub job: EntityId,
    device: DeviceId,
    /// How many runs have been recorded on this page.
    count: u32,
    /// The last slot that a run was for.
    slot: Option<Time>,
    /// The runs that have not ended.
    open: Vec<Run>,
    /// The run that ended last.
    last: Option<Run>,
}

impl Kind for Page {
    const NAME: &'static str = "run";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Start>(), AnyRule::of::<End>()]
    }
}

impl Projected for Page {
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
            let Change { row, new, .. } = change?;
            let Some(page) = new else {
                db.prepare_cached("DELETE FROM run_pages WHERE entity = ?")?.execute([row])?;
                continue;
            };
            let is_open = !page.open.is_empty();
            let has_last = page.last.is_some();
            let has_slot = page.slot.is_some();
            db.prepare_cached("REPLACE INTO run_pages VALUES (?, ?, ?, ?, ?, ?)")?.execute((
                row,
                page.job.0,
                page.device.0,
                is_open,
                has_last,
                has_slot,
            ))?;
        }
        Ok(())
    }
}

/// The event that starts a run, or records it as skipped.
#[derive(Serialize, Deserialize)]
pub(crate) struct Start {
    pub job: EntityId,
    pub run: EntityId,
    pub cause: Cause,
    pub slot: Option<Time>,
    /// Why the run is skipped, if it is. A skipped run has no `End` event.
    pub skipped: Option<String>,
}

impl Start {
    fn into_run(self, header: &Header) -> Run {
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

    /// Records the start, on a new page if need be. Returns the page's id.
    pub fn commit(&self, writer: &mut Writer) -> Result<EntityId> {
        let page = match self.page_with_room(writer)? {
            Some(page) => page,
            None => writer.new_id(),
        };
        writer.commit(page, self)?;
        Ok(page)
    }

    /// This device's last page of the job, if another run can be added to it.
    fn page_with_room(&self, view: &View) -> Result<Option<EntityId>> {
        let sql = "SELECT max(entity) FROM run_pages WHERE job = ? AND device = ?";
        let mut select = view.projections()?.prepare_cached(sql)?;
        let row: Option<Row> = select.query_row((self.job.0, view.device.0), |row| row.get(0))?;
        let Some(row) = row else { return Ok(None) };
        let entity = view.entity_at(row)?;
        if entity.fold.condition != Condition::Whole {
            return Ok(None);
        }
        let Ok(Some(page)) = entity.state::<Page>() else { return Ok(None) };
        let has_room = page.count < PAGE_RUNS && page.open.len() < MAX_OPEN;
        Ok(has_room.then_some(entity.id))
    }
}

impl Rule for Start {
    type State = Page;
    const NAME: &'static str = "run.start";

    fn apply(self, state: Option<Page>, header: &Header) -> Option<Page> {
        let job = self.job;
        let device = header.author;
        let mut page = state.unwrap_or(Page {
            job,
            device,
            count: 0,
            slot: None,
            open: Vec::new(),
            last: None,
        });
        let is_own_page = page.job == job && page.device == device;
        let reason_fits = self.skipped.as_ref().is_none_or(|why| why.len() <= TAIL_BYTES);
        if !is_own_page || !reason_fits || page.open.len() >= MAX_OPEN {
            return None;
        }
        let run = self.into_run(header);
        page.count = page.count.saturating_add(1);
        page.slot = run.slot.or(page.slot);
        if run.ended.is_some() {
            page.last = Some(run);
        } else {
            page.open.push(run);
        }
        Some(page)
    }

    fn example(_: Option<&Page>, dice: &mut Dice) -> Self {
        let run = EntityId([dice.roll(3) as u8; 16]);
        let slot = dice.flip().then_some(Time(1));
        Self {
            job: EntityId::PLACEHOLDER,
            run,
            cause: Cause::Schedule,
            slot,
            skipped: dice.flip().then(|| dice.word()),
        }
    }
}

/// The event that ends a run.
#[derive(Serialize, Deserialize)]
pub(crate) struct End {
    pub run: EntityId,
    pub ending: Ending,
}

impl Rule for End {
    type State = Page;
    const NAME: &'static str = "run.end";

    fn apply(self, state: Option<Page>, header: &Header) -> Option<Page> {
        let mut page = state?;
        if page.device != header.author || self.ending.tail.len() > TAIL_BYTES {
            return None;
        }
        let position = page.open.iter().position(|run| run.id == self.run)?;
        let mut run = page.open.remove(position);
        run.ended = Some((header.time, self.ending));
        page.last = Some(run);
        Some(page)
    }

    fn example(_: Option<&Page>, dice: &mut Dice) -> Self {
        Self { run: EntityId([dice.roll(3) as u8; 16]), ending: Ending::example(dice) }
    }
}
