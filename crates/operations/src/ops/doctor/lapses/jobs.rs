//! Scheduled jobs that keep failing, or that do not run at all.

use meshnode_error::Result;
use meshnode_jobs::{Approval, Outcome, Page, Placement, Plan, Run, Schedule, Trigger};
use meshnode_proto::{DeviceId, Time, millis::DAY};
use meshnode_session::names::Names;

use super::{ALL_WEEK, Lapse, LapseFinder, Subject, day};

/// A job whose runs fail this often in a row is not merely unlucky.
const FAILURES_IN_A_ROW: usize = 3;
/// How many of a job's runs are looked through, if its last did not succeed.
const RUNS_READ: usize = 50;

fn outcome(run: &Run) -> Option<Outcome> {
    run.ended.as_ref().map(|(_, ending)| ending.outcome)
}

fn has_failed(run: &Run) -> bool {
    matches!(outcome(run), Some(Outcome::Failed | Outcome::TimedOut))
}

impl LapseFinder<'_> {
    /// The scheduled jobs whose last run failed, or that have been missed all week.
    pub fn jobs(&self) -> Result<Vec<Lapse>> {
        let mut lapses = Vec::new();
        for plan in Plan::all(self.view)? {
            if plan.job.paused || !matches!(plan.job.definition.trigger, Trigger::Cron(..)) {
                continue;
            }
            let runs = self.latest_runs(&plan)?;
            match self.failing(&plan, &runs)? {
                Some(lapse) => lapses.push(lapse),
                None => lapses.extend(self.missed(&plan, &runs)?),
            }
        }
        Ok(lapses)
    }

    /// The job's latest runs, newest first. Of a job for every device, only this one's.
    fn latest_runs(&self, plan: &Plan) -> Result<Vec<Run>> {
        let counts = |run: &Run| match plan.job.definition.placement {
            Placement::Every => run.device == self.view.device,
            Placement::Device(device) => run.device == device,
            Placement::Any => true,
        };
        let lately = Page::lately(self.view, plan.id)?.into_values();
        let last = lately.filter_map(|own| own.last).filter(counts).max_by_key(|run| run.started);
        let Some(last) = last else { return Ok(Vec::new()) };
        if outcome(&last) == Some(Outcome::Succeeded) {
            return Ok(vec![last]);
        }
        Ok(Page::runs(self.view, plan.id, RUNS_READ)?.into_iter().filter(counts).collect())
    }

    /// A lapse if the latest of `runs` to finish has failed.
    fn failing(&self, plan: &Plan, runs: &[Run]) -> Result<Option<Lapse>> {
        let finished =
            runs.iter().filter(|run| !matches!(outcome(run), None | Some(Outcome::Skipped)));
        // What failed before the job was last changed says nothing of it as it is.
        let failures: Vec<_> =
            finished.take_while(|run| has_failed(run) && run.started >= plan.job.since).collect();
        let (Some(last), Some(first)) = (failures.first(), failures.last()) else {
            return Ok(None);
        };
        let name = &plan.job.name;
        let device = Names::of(self.view)?.get(last.device);
        Ok(Some(Lapse {
            subject: Subject::Job,
            detail: format!(
                "the job {name} is failing on {device}; see `meshnode job logs {name}`"
            ),
            is_lasting: failures.len() >= FAILURES_IN_A_ROW || self.is_older(first.started, DAY),
            is_elsewhere: last.device != self.view.device,
        }))
    }

    /// A lapse if the job was due almost a week ago, and has not run since.
    fn missed(&self, plan: &Plan, runs: &[Run]) -> Result<Option<Lapse>> {
        let Ok(schedule) = Schedule::of(&plan.job.definition.trigger) else { return Ok(None) };
        let is_here = Approval::of(self.view, plan)?.is_some();
        // Another device may have run it since it was last heard from.
        let known_until = match self.last_heard(&self.other_runners(plan)?)? {
            Some(heard) => heard.min(self.now),
            None if is_here => self.now,
            None => return Ok(None),
        };
        let next = schedule.next(self.last_activity(plan, runs)?);
        let Some(due) = next.filter(|due| due.plus(ALL_WEEK) < known_until) else {
            return Ok(None);
        };
        let name = &plan.job.name;
        let detail = format!(
            "the job {name} has not run since it was due on {}; see `meshnode job show {name}`",
            day(due)
        );
        Ok(Some(Lapse { is_elsewhere: !is_here, ..Lapse::new(Subject::Job, detail) }))
    }

    /// The other devices that could run the job in this one's place.
    fn other_runners(&self, plan: &Plan) -> Result<Vec<DeviceId>> {
        let mut runners = Vec::new();
        if plan.job.definition.placement != Placement::Every {
            for (device, is_ready) in plan.devices(self.view)? {
                if is_ready && device != self.view.device {
                    runners.push(device);
                }
            }
        }
        Ok(runners)
    }

    /// When the job last ran, or was changed or approved. Nothing was missed before then.
    fn last_activity(&self, plan: &Plan, runs: &[Run]) -> Result<Time> {
        let mut last_run = runs.iter().find(|run| outcome(run) != Some(Outcome::Skipped));
        if last_run.is_none() && runs.len() == RUNS_READ {
            // A real run may lie just before those that were read.
            last_run = runs.last();
        }
        let mut latest = last_run.map_or(plan.job.since, |run| run.started.max(plan.job.since));
        for head in self.view.entity(plan.id)?.into_iter().flat_map(|job| job.heads) {
            if let Some(logged) = self.view.event(head)? {
                latest = latest.max(logged.header()?.time);
            }
        }
        // A daemon that has just woken starts a run to catch up, which has not ended yet.
        for run in Page::lately(self.view, plan.id)?.values().flat_map(|own| &own.open) {
            latest = latest.max(run.started);
        }
        Ok(latest)
    }
}
