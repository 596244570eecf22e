//! What this device should start and stop, given the time. It has no clock, thread or process of
//! its own.

mod step;

use std::collections::BTreeMap;

use meshnode_proto::{DeviceId, EntityId, Time};
use meshnode_store::{Store, View, Writer};
use step::{Act, Step};

use crate::{
    Approval, Cause, Ending, Error, Job, Launch, Outcome, Placement, Plan, Result, Schedule,
    Ticket, Trigger, job, run::Start,
};

/// A persistent job that ran this many milliseconds before it failed starts afresh.
const HEALTHY: i64 = 60_000;
/// More failures than this in a row are a crash loop. The pause after each doubles from a second.
const MAX_CRASHES: u32 = 5;
/// The most jobs that one tick starts. The others stay due.
const BATCH: usize = 32;

/// The persistent jobs that other devices are seen to run, each with the least such device.
pub type Elsewhere = BTreeMap<EntityId, DeviceId>;

/// Something to do at once.
pub enum Order {
    /// Run this, and then tell [`Scheduler::ended`].
    Start(Box<Launch>),
    /// Stop this run.
    Stop(EntityId, Outcome),
}

/// A job that is approved here.
struct Entry {
    plan: Plan,
    schedule: Schedule,
    /// When it next needs a look.
    wake: Option<Time>,
}

/// What is known of a job only while this process lives.
#[derive(Debug, Clone, Copy, Default)]
struct Memo {
    /// The job's `since` that this is of.
    since: Time,
    /// Nothing is decided for it before this.
    not_before: Option<Time>,
    crashes: u32,
}

/// A run that this scheduler started.
struct Active {
    /// As it was then.
    plan: Plan,
    started: Time,
}

/// One device's scheduler.
pub struct Scheduler {
    /// In milliseconds, how long a device waits for each that is ahead of it to run a job.
    pub failover: i64,
    /// What `entries` were read at: the jobs' stamp, this device, and the number of certificates.
    seen: Option<(i64, DeviceId, usize)>,
    last_tick: Time,
    entries: BTreeMap<EntityId, Entry>,
    memos: BTreeMap<EntityId, Memo>,
    active: BTreeMap<EntityId, Active>,
}

fn sight(view: &View) -> Result<(i64, DeviceId, usize)> {
    Ok((job::stamp(view)?, view.device, view.membership.certificates().len()))
}

impl Scheduler {
    /// One that has read nothing yet.
    pub fn new(failover: i64) -> Self {
        Self {
            failover,
            seen: None,
            last_tick: Time::default(),
            entries: BTreeMap::new(),
            memos: BTreeMap::new(),
            active: BTreeMap::new(),
        }
    }

    /// When [`Scheduler::tick`] is next due, unless the home or the clock changes before.
    pub fn wake(&self) -> Option<Time> {
        self.entries.values().filter_map(|entry| entry.wake).min()
    }

    /// Whether it needs to be told what runs [`Elsewhere`].
    pub fn watches_others(&self) -> bool {
        let mut definitions = self.entries.values().map(|entry| &entry.plan.job.definition);
        definitions.any(|it| it.trigger == Trigger::Persistent && it.placement == Placement::Any)
    }

    fn reload(&mut self, view: &View, now: Time) -> Result<()> {
        self.entries.clear();
        for plan in Plan::all(view)?.into_iter().filter(|_| view.membership.is_member(view.device))
        {
            if let (Some(_), Ok(schedule)) =
                (Approval::of(view, &plan)?, Schedule::of(&plan.job.definition.trigger))
            {
                self.entries.insert(plan.id, Entry { plan, schedule, wake: Some(now) });
            }
        }
        self.memos.retain(|id, memo| {
            self.entries.get(id).is_some_and(|entry| entry.plan.job.since == memo.since)
        });
        self.seen = Some(sight(view)?);
        Ok(())
    }

    /// Whether the run that began with `plan` must stop.
    fn must_stop(&self, view: &View, plan: &Plan, elsewhere: &Elsewhere) -> Result<bool> {
        let Some(job) = view.state::<Job>(plan.id)? else { return Ok(true) };
        let is_kept = |entry: &Entry| entry.plan.digest == plan.digest && !job.paused;
        let is_doubled = job.definition.placement == Placement::Any
            && elsewhere.get(&plan.id).is_some_and(|other| *other < view.device);
        let is_persistent = plan.job.definition.trigger == Trigger::Persistent;
        Ok(job.removed
            || job.cancels != plan.job.cancels
            || is_persistent && (is_doubled || !self.entries.get(&plan.id).is_some_and(is_kept)))
    }

    /// Records all that is due at `now`, and says what to do about it.
    pub fn tick(
        &mut self,
        store: &mut Store,
        now: Time,
        elsewhere: &Elsewhere,
    ) -> Result<Vec<Order>> {
        if now < std::mem::replace(&mut self.last_tick, now) {
            self.seen = None;
            self.memos.values_mut().for_each(|memo| memo.not_before = None);
        }
        let (mut orders, mut due) = (Vec::new(), Vec::new());
        store.read(|view| {
            if self.seen != Some(sight(view)?) {
                self.reload(view, now)?;
            }
            for (&run, active) in &self.active {
                orders.extend(
                    self.must_stop(view, &active.plan, elsewhere)?
                        .then_some(Order::Stop(run, Outcome::Cancelled)),
                );
            }
            let awake = Vec::from_iter(
                self.entries
                    .iter()
                    .filter(|(_, it)| it.wake.is_some_and(|wake| wake <= now))
                    .map(|(id, _)| *id),
            );
            for id in awake {
                match self.step(view, id, now, elsewhere)? {
                    Step { acts, approval: None, wake, memo } if acts.is_empty() => {
                        self.note(id, wake, memo)
                    }
                    _ => due.push(id),
                }
                if due.len() == BATCH {
                    break;
                }
            }
            Ok::<_, Error>(())
        })?;
        if due.is_empty() {
            return Ok(orders);
        }
        crate::recover(store)?;
        let home = store.home().clone();
        // Another process may have written since, so each step is worked out again.
        let done = store.write("jobs", |writer| {
            let is_fresh = self.seen == Some(sight(writer)?);
            let due = due.into_iter().filter(|_| is_fresh);
            due.map(|id| self.carry_out(writer, &home, id, now, elsewhere).map(|done| (id, done)))
                .collect::<Result<Vec<_>>>()
        })?;
        for (id, (launches, wake, memo)) in done {
            self.note(id, wake, memo);
            for launch in launches {
                self.active
                    .insert(launch.ticket.run, Active { plan: launch.plan.clone(), started: now });
                orders.push(Order::Start(launch.into()));
            }
        }
        Ok(orders)
    }

    fn note(&mut self, id: EntityId, wake: Option<Time>, memo: Memo) {
        self.entries.entry(id).and_modify(|entry| entry.wake = wake);
        self.memos.insert(id, memo);
    }

    fn carry_out(
        &self,
        writer: &mut Writer,
        home: &meshnode_store::Home,
        job: EntityId,
        now: Time,
        elsewhere: &Elsewhere,
    ) -> Result<(Vec<Launch>, Option<Time>, Memo)> {
        let (Step { acts, approval, mut wake, memo }, plan) =
            (self.step(writer, job, now, elsewhere)?, &self.entries[&job].plan);
        approval.map(|approval| approval.save(writer, job)).transpose()?;
        let mut launches = Vec::new();
        for Act { cause, slot, skipped } in acts {
            let skipped = skipped.or(Ticket::is_busy(writer, plan)?
                .then(|| "an earlier run was still under way".to_owned()));
            match (skipped, Approval::of(writer, plan)?) {
                (None, Some(approval)) => {
                    launches.push(Launch::open(writer, home, (plan, &approval), cause, slot)?)
                }
                // An earlier daemon is still stopping it.
                (Some(_), _) if cause == Cause::Persistent => wake = Some(now.plus(1000)),
                (skipped, _) => {
                    Start { job, run: writer.new_id(), cause, slot, skipped }.commit(writer)?;
                }
            }
        }
        Ok((launches, wake, memo))
    }

    /// Records the end of a run. If this fails, it can be called again.
    pub fn ended(
        &mut self,
        store: &mut Store,
        now: Time,
        ticket: Ticket,
        mut ending: Ending,
    ) -> Result<()> {
        let persistent = self
            .active
            .get(&ticket.run)
            .filter(|it| it.plan.job.definition.trigger == Trigger::Persistent);
        let mut memo = None;
        if let Some(Active { plan, started }) =
            persistent.filter(|_| matches!(ending.outcome, Outcome::Failed | Outcome::TimedOut))
        {
            let before = self
                .memos
                .get(&ticket.job)
                .filter(|_| now < started.plus(HEALTHY))
                .map_or(0, |memo| memo.crashes);
            memo = Some(Memo {
                since: plan.job.since,
                not_before: Some(now.plus(1000 << before.min(MAX_CRASHES))),
                crashes: before + 1,
            });
            if before >= MAX_CRASHES {
                ending.outcome = Outcome::CrashLoop;
            }
        }
        store.write("jobs", |writer| {
            if let Some(Active { plan, .. }) = persistent
                .filter(|_| matches!(ending.outcome, Outcome::Succeeded | Outcome::CrashLoop))
                && let Some(approval) = Approval::of(writer, plan)?
            {
                let since = writer.state::<Job>(plan.id)?.map_or(plan.job.since, |job| job.since);
                approval.halted_at(since).save(writer, plan.id)?;
                memo = None;
            }
            ticket.close(writer, ending)
        })?;
        if persistent.is_some() {
            self.note(ticket.job, Some(now), memo.unwrap_or_default());
        }
        self.active.remove(&ticket.run);
        Ok(())
    }
}
