//! What this device should start and stop, given the time. It has no clock, thread or process of
//! its own.

mod step;

use std::collections::BTreeMap;

use meshnode_proto::{DeviceId, EntityId, Time};
use meshnode_store::{Home, Store, View, Writer};
use step::{DueRun, Step};

use crate::{
    Approval, Cause, Ending, Error, Job, Launch, Outcome, Placement, Plan, Result, Schedule,
    Ticket, job, run::Start,
};

/// A persistent job that ran for this long before it failed starts its count of crashes afresh.
const HEALTHY_MILLIS: i64 = meshnode_proto::millis::MINUTE;
/// More failures than this in a row are a crash loop.
const MAX_CRASHES: u32 = 5;
/// The pause before a persistent job is started again. It doubles with each crash in a row.
const RESTART_MILLIS: i64 = 1000;
/// The most jobs that one tick starts. The others stay due.
const MAX_JOBS_PER_TICK: usize = 32;

/// The persistent jobs that other devices are seen to run, each with the lowest id among those
/// devices.
pub type Elsewhere = BTreeMap<EntityId, DeviceId>;

/// Something that the scheduler's caller is to do at once.
pub enum Order {
    /// Run this launch, and then call [`Scheduler::ended`].
    Start(Box<Launch>),
    /// Stop this run, with this outcome.
    Stop(EntityId, Outcome),
}

/// A job that is approved here.
struct Entry {
    plan: Plan,
    schedule: Schedule,
    /// When the job next needs to be looked at.
    wake: Option<Time>,
}

/// What the scheduler knows of a job only in memory. A restart forgets it.
#[derive(Debug, Clone, Copy, Default)]
struct Backoff {
    /// The job's `since` when this was noted. An edit or a resume makes it stale.
    since: Time,
    /// Nothing is decided for the job before this time.
    not_before: Option<Time>,
    /// How many times in a row the job has failed, if it is persistent.
    crashes: u32,
}

/// A run that this scheduler started.
struct ActiveRun {
    /// The plan as it was when the run started.
    plan: Plan,
    started: Time,
}

/// Tells whether the scheduler's entries are out of date: they are, once any of this changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Version {
    job_stamp: i64,
    device: DeviceId,
    certificates: usize,
}

impl Version {
    fn of(view: &View) -> Result<Self> {
        Ok(Self {
            job_stamp: job::stamp(view)?,
            device: view.device,
            certificates: view.membership.certificates().len(),
        })
    }
}

/// What is left to do for a job once its step has been committed.
struct Recorded {
    job: EntityId,
    launches: Vec<Launch>,
    wake: Option<Time>,
    backoff: Backoff,
}

/// One device's scheduler.
pub struct Scheduler {
    /// In milliseconds, how long a device waits for each device that is ahead of it to run a job.
    pub failover: i64,
    /// The version at which `entries` were read.
    loaded: Option<Version>,
    last_tick: Time,
    /// By job.
    entries: BTreeMap<EntityId, Entry>,
    /// By job.
    backoffs: BTreeMap<EntityId, Backoff>,
    /// By run.
    active: BTreeMap<EntityId, ActiveRun>,
}

impl Scheduler {
    /// A scheduler that has read nothing yet.
    pub fn new(failover: i64) -> Self {
        Self {
            failover,
            loaded: None,
            last_tick: Time::default(),
            entries: BTreeMap::new(),
            backoffs: BTreeMap::new(),
            active: BTreeMap::new(),
        }
    }

    /// When [`Scheduler::tick`] is next due, unless the home or the clock changes before.
    pub fn wake(&self) -> Option<Time> {
        self.entries.values().filter_map(|entry| entry.wake).min()
    }

    /// Whether the scheduler needs to be told what runs [`Elsewhere`].
    pub fn watches_others(&self) -> bool {
        let mut jobs = self.entries.values().map(|entry| &entry.plan.job);
        jobs.any(|job| job.is_persistent() && job.definition.placement == Placement::Any)
    }

    /// Records all that is due at `now`, and says what to do about it.
    pub fn tick(
        &mut self,
        store: &mut Store,
        now: Time,
        elsewhere: &Elsewhere,
    ) -> Result<Vec<Order>> {
        self.follow_clock(now);
        // Most ticks find nothing to record, so they only read.
        let (mut orders, due) = store.read(|view| {
            if self.loaded != Some(Version::of(view)?) {
                self.reload(view, now)?;
            }
            let stops = self.runs_to_stop(view, elsewhere)?;
            let due = self.due_jobs(view, now, elsewhere)?;
            Ok::<_, Error>((stops, due))
        })?;
        if due.is_empty() {
            return Ok(orders);
        }

        // An orphaned run would otherwise count as still under way.
        crate::recover(store)?;
        let home = store.home().clone();
        // Another process may have written since the read, so each step is worked out again.
        let all_recorded: Vec<Recorded> = store.write("jobs", |writer| {
            if self.loaded != Some(Version::of(writer)?) {
                return Ok(Vec::new());
            }
            due.into_iter().map(|job| self.record(writer, &home, job, now, elsewhere)).collect()
        })?;

        for recorded in all_recorded {
            self.reschedule(recorded.job, recorded.wake, recorded.backoff);
            for launch in recorded.launches {
                let run = ActiveRun { plan: launch.plan.clone(), started: now };
                self.active.insert(launch.ticket.run, run);
                orders.push(Order::Start(launch.into()));
            }
        }
        Ok(orders)
    }

    /// If the clock has gone back, forgets every time that was worked out from the old clock.
    fn follow_clock(&mut self, now: Time) {
        if now < self.last_tick {
            self.loaded = None;
            for backoff in self.backoffs.values_mut() {
                backoff.not_before = None;
            }
        }
        self.last_tick = now;
    }

    /// Reads the jobs that are approved here, and makes each due for a look.
    fn reload(&mut self, view: &View, now: Time) -> Result<()> {
        self.entries.clear();
        let plans = Plan::all(view)?;
        // A device that was removed from its household runs nothing.
        if view.membership.is_member(view.device) {
            for plan in plans {
                if Approval::of(view, &plan)?.is_some()
                    && let Ok(schedule) = Schedule::of(&plan.job.definition.trigger)
                {
                    self.entries.insert(plan.id, Entry { plan, schedule, wake: Some(now) });
                }
            }
        }
        self.backoffs.retain(|job, backoff| {
            self.entries.get(job).is_some_and(|entry| entry.plan.job.since == backoff.since)
        });
        self.loaded = Some(Version::of(view)?);
        Ok(())
    }

    fn runs_to_stop(&self, view: &View, elsewhere: &Elsewhere) -> Result<Vec<Order>> {
        let mut orders = Vec::new();
        for (&run, active) in &self.active {
            if self.must_stop(view, &active.plan, elsewhere)? {
                orders.push(Order::Stop(run, Outcome::Cancelled));
            }
        }
        Ok(orders)
    }

    /// Whether the run that began with `plan` must stop.
    fn must_stop(&self, view: &View, plan: &Plan, elsewhere: &Elsewhere) -> Result<bool> {
        let Some(job) = view.state::<Job>(plan.id)? else { return Ok(true) };
        if job.removed || job.cancels != plan.job.cancels {
            return Ok(true);
        }
        // A run that will end by itself may finish, even if its job was paused or changed.
        if !plan.job.is_persistent() {
            return Ok(false);
        }
        let is_still_approved =
            self.entries.get(&plan.id).is_some_and(|entry| entry.plan.digest == plan.digest);
        // If two devices run a job that is meant for one, the one with the higher id gives way.
        let must_give_way = job.definition.placement == Placement::Any
            && elsewhere.get(&plan.id).is_some_and(|other| *other < view.device);
        Ok(job.paused || !is_still_approved || must_give_way)
    }

    /// The jobs that have something to record. Others whose time has come are rescheduled.
    fn due_jobs(&mut self, view: &View, now: Time, elsewhere: &Elsewhere) -> Result<Vec<EntityId>> {
        let awake: Vec<EntityId> = self
            .entries
            .iter()
            .filter(|(_, entry)| entry.wake.is_some_and(|wake| wake <= now))
            .map(|(job, _)| *job)
            .collect();
        let mut due = Vec::new();
        for job in awake {
            let step = self.step(view, job, now, elsewhere)?;
            if step.runs.is_empty() && step.approval.is_none() {
                self.reschedule(job, step.wake, step.backoff);
            } else {
                due.push(job);
            }
            if due.len() == MAX_JOBS_PER_TICK {
                break;
            }
        }
        Ok(due)
    }

    fn reschedule(&mut self, job: EntityId, wake: Option<Time>, backoff: Backoff) {
        if let Some(entry) = self.entries.get_mut(&job) {
            entry.wake = wake;
        }
        self.backoffs.insert(job, backoff);
    }

    /// Works out what is due for `job`, and records each run as started or as skipped.
    fn record(
        &self,
        writer: &mut Writer,
        home: &Home,
        job: EntityId,
        now: Time,
        elsewhere: &Elsewhere,
    ) -> Result<Recorded> {
        let Step { runs, approval, mut wake, backoff } = self.step(writer, job, now, elsewhere)?;
        let plan = &self.entries[&job].plan;
        if let Some(approval) = approval {
            approval.save(writer, job)?;
        }
        let mut launches = Vec::new();
        for DueRun { cause, slot, mut skipped } in runs {
            if Ticket::is_busy(writer, plan)? && skipped.is_none() {
                skipped = Some("an earlier run was still under way".to_owned());
            }
            match (skipped, Approval::of(writer, plan)?) {
                (None, Some(approval)) => {
                    launches.push(Launch::open(writer, home, (plan, &approval), cause, slot)?);
                }
                // An earlier daemon is still stopping the job, so this is tried again, not skipped.
                (Some(_), _) if cause == Cause::Persistent => wake = Some(now.plus(RESTART_MILLIS)),
                (skipped, _) => {
                    let run = writer.new_id();
                    Start { job, run, cause, slot, skipped }.commit(writer)?;
                }
            }
        }
        Ok(Recorded { job, launches, wake, backoff })
    }

    /// Records the end of a run. If this fails, it can be called again.
    pub fn ended(
        &mut self,
        store: &mut Store,
        now: Time,
        ticket: Ticket,
        mut ending: Ending,
    ) -> Result<()> {
        let persistent_run =
            self.active.get(&ticket.run).filter(|run| run.plan.job.is_persistent());
        let mut backoff = Backoff::default();
        if let Some(run) = persistent_run
            && matches!(ending.outcome, Outcome::Failed | Outcome::TimedOut)
        {
            backoff = self.backoff_after_crash(run, now);
            if backoff.crashes > MAX_CRASHES {
                ending.outcome = Outcome::CrashLoop;
            }
        }

        let is_final = matches!(ending.outcome, Outcome::Succeeded | Outcome::CrashLoop);
        store.write("jobs", |writer| {
            if is_final
                && let Some(ActiveRun { plan, .. }) = persistent_run
                && let Some(mut approval) = Approval::of(writer, plan)?
            {
                let since = writer.state::<Job>(plan.id)?.map_or(plan.job.since, |job| job.since);
                approval.halted = Some(since);
                approval.save(writer, plan.id)?;
                backoff = Backoff::default();
            }
            ticket.close(writer, ending)
        })?;

        if persistent_run.is_some() {
            self.reschedule(ticket.job, Some(now), backoff);
        }
        self.active.remove(&ticket.run);
        Ok(())
    }

    fn backoff_after_crash(&self, run: &ActiveRun, now: Time) -> Backoff {
        let was_healthy = now >= run.started.plus(HEALTHY_MILLIS);
        let earlier_crashes = match self.backoffs.get(&run.plan.id) {
            Some(backoff) if !was_healthy => backoff.crashes,
            _ => 0,
        };
        let pause = RESTART_MILLIS << earlier_crashes.min(MAX_CRASHES);
        Backoff {
            since: run.plan.job.since,
            not_before: Some(now.plus(pause)),
            crashes: earlier_crashes + 1,
        }
    }
}
