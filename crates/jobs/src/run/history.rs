//! Reading a job's runs back from its pages.

use std::collections::BTreeMap;

use meshnode_proto::{DeviceId, EntityId, PublicKey, Rule, Time, cbor};
use meshnode_store::{Row, Step, View};

use super::{End, Outcome, Page, Run, Start};
use crate::{Job, Result};

/// What one device has lately done with a job.
#[derive(Debug, Clone, Default)]
pub struct Lately {
    /// The last slot that the device took.
    pub slot: Option<Time>,
    /// The device's runs that have not ended, as far as is known here.
    pub open: Vec<Run>,
    /// The device's last run that has ended.
    pub last: Option<Run>,
}

impl Lately {
    /// Whether the persistent `job` has exited with 0 there, since it was last changed or resumed.
    pub(crate) fn has_completed(&self, job: &Job) -> bool {
        let ended = self.last.as_ref().and_then(|run| run.ended.as_ref());
        ended.is_some_and(|(time, ending)| {
            *time >= job.since && ending.outcome == Outcome::Succeeded
        })
    }
}

impl Page {
    /// What each device has lately done with `job`.
    pub fn lately(view: &View, job: EntityId) -> Result<BTreeMap<DeviceId, Lately>> {
        // Only a few pages matter. They are read oldest first, so that a later one wins.
        let mut select = view.projections()?.prepare_cached(
            "SELECT max(entity) FROM run_pages WHERE job = ?1 AND has_last GROUP BY device
             UNION SELECT max(entity) FROM run_pages WHERE job = ?1 AND has_slot GROUP BY device
             UNION SELECT entity FROM run_pages WHERE job = ?1 AND is_open ORDER BY 1",
        )?;
        let mut all = BTreeMap::<_, Lately>::new();
        for row in select.query_map([job.0], |row| row.get(0))? {
            let Some(page) = view.entity_at(row?)?.state::<Self>()? else { continue };
            let lately = all.entry(page.device).or_default();
            lately.slot = page.slot.or(lately.slot);
            lately.last = page.last.or(lately.last.take());
            lately.open.extend(page.open);
        }
        Ok(all)
    }

    /// The pages of `job`, newest first, each with its device.
    pub fn of(view: &View, job: EntityId) -> Result<Vec<(Row, DeviceId)>> {
        let mut select = view
            .projections()?
            .prepare_cached("SELECT entity, device FROM run_pages WHERE job = ? ORDER BY 1 DESC")?;
        let pages = select.query_map([job.0], |row| Ok((row.get(0)?, PublicKey(row.get(1)?))))?;
        Ok(pages.collect::<Result<_, _>>()?)
    }

    /// How many runs `job` has had, on all devices.
    pub fn run_count(view: &View, job: EntityId) -> Result<usize> {
        let mut count = 0;
        for (row, _) in Self::of(view, job)? {
            if let Some(page) = view.entity_at(row)?.state::<Self>()? {
                count += page.count as usize;
            }
        }
        Ok(count)
    }

    /// The latest `limit` runs of `job`, newest first.
    pub fn runs(view: &View, job: EntityId, limit: usize) -> Result<Vec<Run>> {
        let mut all = Vec::new();
        // Any one device may have all of the latest runs, so each is read up to the limit.
        let mut counts = BTreeMap::<DeviceId, usize>::new();
        for (row, device) in Self::of(view, job)? {
            let count = counts.entry(device).or_default();
            if *count >= limit {
                continue;
            }
            let runs = Self::replay(view, row, device)?;
            *count += runs.len();
            all.extend(runs.into_iter().rev());
        }
        all.sort_by_key(|run| std::cmp::Reverse(run.started));
        all.truncate(limit);
        Ok(all)
    }

    /// Every run on the page at `row`, oldest first. A page's state keeps only the open runs and
    /// the last, so these are read from its events.
    fn replay(view: &View, row: Row, device: DeviceId) -> Result<Vec<Run>> {
        let page = view.entity_at(row)?;
        let mut runs = Vec::<Run>::new();
        view.history(&page, |step: Step<Self>| {
            if step.void || step.header.author != device {
                return;
            }
            let Some(body) = step.body else { return };
            if step.header.rule == Start::NAME {
                if let Ok(start) = cbor::decode::<Start>(&body.payload) {
                    runs.push(start.into_run(step.header));
                }
            } else if let Ok(end) = cbor::decode::<End>(&body.payload)
                && let Some(run) = runs.iter_mut().rfind(|run| run.id == end.run)
            {
                run.ended.get_or_insert((step.header.time, end.ending));
            }
        })?;
        Ok(runs)
    }
}
