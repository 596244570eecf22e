//! What is due for one job.

use std::{cmp::Reverse, collections::BTreeMap};

use meshnode_proto::{DeviceId, EntityId, Time};
use meshnode_store::View;

use super::{Backoff, Elsewhere, Entry, Scheduler};
use crate::{
    Approval, Cause, Missed, Page, Placement, Plan, Result, Schedule,
    run::Lately,
    timetable::{Due, MAX_COUNTED, Timetable},
};

/// A slot that is reached later than this was missed.
const LATE_MILLIS: i64 = meshnode_proto::millis::MINUTE;
/// How often in each failover period a device checks on a persistent job that others could run.
const CHECKS_PER_FAILOVER: i64 = 4;

/// A run to start, or to record as skipped.
pub(super) struct DueRun {
    pub cause: Cause,
    pub slot: Option<Time>,
    /// Why the run is skipped, if it is.
    pub skipped: Option<String>,
}

/// What the scheduler has decided for one job at one time. Nothing has been written yet.
#[derive(Default)]
pub(super) struct Step {
    pub runs: Vec<DueRun>,
    /// The approval, if it has changed.
    pub approval: Option<Approval>,
    /// When the job next needs to be looked at.
    pub wake: Option<Time>,
    pub backoff: Backoff,
}

/// This device's place among the devices that could run a job whose placement is
/// [`Placement::Any`]. For any other job, the device is alone in the queue.
#[derive(Default)]
struct Queue {
    /// How many devices are ahead of this one. Whichever took the last slot comes first.
    ahead: i64,
    has_others: bool,
    others: BTreeMap<DeviceId, Lately>,
    /// The last slot that another device took.
    taken: Option<Time>,
}

impl Scheduler {
    /// Decides what is due at `now` for the job `id`.
    pub(super) fn step(
        &self,
        view: &View,
        id: EntityId,
        now: Time,
        elsewhere: &Elsewhere,
    ) -> Result<Step> {
        let entry = &self.entries[&id];
        let job = &entry.plan.job;
        let Some(stored) = Approval::of(view, &entry.plan)? else { return Ok(Step::default()) };
        let mut approval = stored.clone();
        let mut step = Step::default();
        if let Some(backoff) = self.backoffs.get(&id) {
            step.backoff = *backoff;
        }
        step.backoff.since = job.since;

        let is_halted = job.is_persistent() && approval.halted == Some(job.since);
        if !job.paused && !is_halted {
            let queue = self.queue(view, &entry.plan, now)?;
            if job.is_persistent() {
                self.keep_running(&mut step, &entry.plan, &queue, now, elsewhere);
            } else {
                self.follow_schedule(&mut step, entry, &mut approval.timetable, &queue, now);
            }
        }

        // However many requests are waiting, one run answers them all.
        let requests = job.requests_to(view.device);
        let withdrawn = job.withdrawn.get(&view.device).copied().unwrap_or(0);
        let is_requested = requests > approval.answered.max(withdrawn);
        approval.answered = requests;
        if is_requested && !job.is_persistent() {
            step.runs.push(DueRun { cause: Cause::Request, slot: None, skipped: None });
        }

        if approval != stored {
            step.approval = Some(approval);
        }
        Ok(step)
    }

    fn queue(&self, view: &View, plan: &Plan, now: Time) -> Result<Queue> {
        if plan.job.definition.placement != Placement::Any {
            return Ok(Queue::default());
        }
        let mut by_device = Page::lately(view, plan.id)?;
        // A slot that is far ahead comes from a wrong clock.
        let last_slot =
            |lately: &Lately| lately.slot.filter(|slot| *slot <= now.plus(self.failover));
        let mut ready: Vec<DeviceId> = plan
            .devices(view)?
            .into_iter()
            .filter_map(|(device, has_approved)| has_approved.then_some(device))
            .collect();
        ready.sort_by_key(|device| (Reverse(by_device.get(device).and_then(last_slot)), *device));
        by_device.remove(&view.device);
        Ok(Queue {
            ahead: ready.iter().take_while(|device| **device != view.device).count() as i64,
            has_others: ready.len() > 1,
            taken: by_device.values().filter_map(last_slot).max(),
            others: by_device,
        })
    }

    /// Starts a persistent job, unless it is running, has completed, or has to wait.
    fn keep_running(
        &self,
        step: &mut Step,
        plan: &Plan,
        queue: &Queue,
        now: Time,
        elsewhere: &Elsewhere,
    ) {
        if queue.others.values().any(|other| other.has_completed(&plan.job)) {
            return;
        }
        if queue.has_others {
            step.wake = Some(now.plus(self.failover / CHECKS_PER_FAILOVER));
        }
        if self.active.values().any(|run| run.plan.id == plan.id) {
            return;
        }
        // It takes a while to hear that another device runs the job, and again to be sure that none
        // does any more.
        let is_first_look = step.backoff.not_before.is_none();
        if queue.has_others && (is_first_look || elsewhere.contains_key(&plan.id)) {
            step.backoff.not_before = Some(now.plus((queue.ahead + 1) * self.failover));
        }
        match step.backoff.not_before {
            Some(time) if now < time => {
                step.wake = Some(step.wake.map_or(time, |wake| wake.min(time)));
            }
            _ => step.runs.push(DueRun { cause: Cause::Persistent, slot: None, skipped: None }),
        }
    }

    /// Takes the slots of a scheduled or one-off job that have come.
    fn follow_schedule(
        &self,
        step: &mut Step,
        entry: &Entry,
        timetable: &mut Timetable,
        queue: &Queue,
        now: Time,
    ) {
        let schedule = &entry.schedule;
        timetable.follow(now);
        // Each device ahead in the queue gets its chance at a slot first.
        let delay = queue.ahead * self.failover;
        let until = now.plus(-delay);

        let after = search_start(entry, timetable, queue, now);
        if let Some(due) = timetable.due(schedule, after, until) {
            let is_on_time = until <= due.last.plus(LATE_MILLIS);
            // The last slot was not missed if it is on time, but a full count does not include it.
            let counts_a_timely_slot = is_on_time && due.count < MAX_COUNTED;
            let missed = due.count - usize::from(counts_a_timely_slot);

            // After a sleep, news of another device's runs may be on its way.
            if missed > 0 && queue.has_others {
                let wait = *step.backoff.not_before.get_or_insert(now.plus(delay + self.failover));
                if now < wait {
                    step.wake = Some(wait);
                    return;
                }
            }

            let skips_missed = entry.plan.job.definition.missed == Missed::Skip;
            if missed > 0 && skips_missed {
                step.runs.push(DueRun {
                    cause: Cause::Schedule,
                    slot: Some(if is_on_time { due.first } else { due.last }),
                    skipped: Some(why_skipped(missed, due)),
                });
            }
            if is_on_time || !skips_missed {
                let cause = if is_on_time { Cause::Schedule } else { Cause::CatchUp };
                step.runs.push(DueRun { cause, slot: Some(due.last), skipped: None });
            }
            timetable.take(schedule, due.last);
        }
        step.backoff.not_before = None;

        // The queue may have changed by the next slot, so it is looked at again then.
        let next_slot = timetable.next(schedule, search_start(entry, timetable, queue, now));
        step.wake = next_slot.map(|slot| if slot > now { slot } else { slot.plus(delay) });
    }
}

/// The time after which a job's open slots are looked for.
fn search_start(entry: &Entry, timetable: &Timetable, queue: &Queue, now: Time) -> Time {
    let since = entry.plan.job.since;
    let start = match entry.schedule {
        // A one-off job is due however long ago its time was.
        Schedule::Once(time) => time.plus(-1),
        // The slots that passed while the job was paused were not missed.
        _ if since <= now => timetable.cursor.max(since),
        // A `since` in the future comes from a wrong clock.
        _ => timetable.cursor,
    };
    queue.taken.map_or(start, |taken| start.max(taken))
}

fn why_skipped(missed: usize, due: Due) -> String {
    let more = if due.count == MAX_COUNTED { " or more" } else { "" };
    format!(
        "missed {missed}{more} of its times while no daemon ran here, the device slept, or its clock jumped"
    )
}
