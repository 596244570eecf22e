//! The scheduler, on a virtual clock. No process is started.

use meshnode_jobs::{
    Approval, Cause, Definition, Edit, Elsewhere, Ending, Error, Job, Maker, Missed, Order,
    Outcome, Page, Placement, Plan, Program, Schedule, Scheduler, Script, Steer, Surroundings,
    Trigger,
};
use meshnode_proto::{EntityId, Time};
use meshnode_simulations::{Device, Household, sync};
use meshnode_store::Writer;

use crate::{DAY, household};

const MINUTE: i64 = 60_000;

fn at(time: &str) -> Time {
    Time(time.parse::<jiff::Timestamp>().unwrap().as_millisecond())
}

/// A device with its daemon's scheduler.
struct Daemon {
    device: Device,
    scheduler: Scheduler,
    /// When each run started, to the second.
    starts: Vec<Time>,
    /// How runs end, at once. With none they go on.
    outcome: Option<Outcome>,
    unfinished: Vec<Order>,
}

impl Daemon {
    fn on(device: Device) -> Self {
        let scheduler = Scheduler::new(MINUTE);
        let outcome = Some(Outcome::Succeeded);
        Self { device, scheduler, starts: Vec::new(), outcome, unfinished: Vec::new() }
    }

    fn write<T>(&mut self, write: impl FnOnce(&mut Writer) -> Result<T, Error>) -> T {
        self.device.store.write("test", write).unwrap()
    }

    fn approve(&mut self, job: EntityId) {
        self.write(|writer| {
            Approval::give(writer, &Plan::held(writer, job)?, Surroundings::here())
        });
    }

    fn steer(&mut self, job: EntityId, how: Steer) {
        self.write(|writer| Ok(writer.commit(job, &how)?));
    }

    /// Makes and approves a job of this device, with the defaults as `change` leaves them.
    fn add(&mut self, trigger: Trigger, change: impl FnOnce(&mut Definition)) -> EntityId {
        let program = Program { script: None, words: vec!["/bin/sh".into()] };
        let mut definition = Definition::new(trigger, program, Placement::Device(self.device.id()));
        definition.directory = "/".into();
        change(&mut definition);
        let id = self.write(|writer| {
            let id = writer.new_id();
            Job::create(writer, id, "job".into(), definition, Maker::default(), false).map(|()| id)
        });
        self.approve(id);
        id
    }

    fn tick(&mut self) {
        let now = self.device.store.ambient.now();
        let store = &mut self.device.store;
        for order in self.scheduler.tick(store, now, &Elsewhere::new()).unwrap() {
            if let Order::Start(launch) = &order {
                self.starts.push(Time(now.0 / 1000 * 1000));
                if let Some(outcome) = self.outcome {
                    self.scheduler
                        .ended(store, now, launch.ticket, Ending::because(outcome, ""))
                        .unwrap();
                    continue;
                }
            }
            self.unfinished.push(order);
        }
    }

    /// Stays awake for so many milliseconds.
    fn run(&mut self, household: &Household, millis: i64) {
        run_all(household, &mut [self], millis, |_| {});
    }

    fn runs(&mut self, job: EntityId) -> Vec<(Cause, &'static str)> {
        let runs =
            self.device.store.read(|view| Page::runs(view, job, 100)).unwrap().into_iter().rev();
        runs.map(|run| {
            (run.cause, run.ended.map_or("running", |(_, ending)| ending.outcome.name()))
        })
        .collect()
    }
}

fn run_all(
    household: &Household,
    daemons: &mut [&mut Daemon],
    millis: i64,
    between: impl Fn(&mut [&mut Daemon]),
) {
    let end = household.now().plus(millis);
    while household.now() < end {
        for index in 0..daemons.len() {
            daemons[index].tick();
            between(daemons);
        }
        let until_due = |daemon: &&mut Daemon| {
            Some(daemon.scheduler.wake()?.0 - daemon.device.store.ambient.now().0)
        };
        let left = end.0 - household.now().0;
        household.wait(daemons.iter().filter_map(until_due).fold(left, i64::min).max(0));
    }
}

fn cron(expression: &str, zone: &str) -> Trigger {
    Schedule::cron(expression, zone, Time(0)).unwrap()
}

fn alone() -> (Household, Daemon) {
    let (household, [a]) = household();
    (household, Daemon::on(a))
}

#[test]
fn half_past_two_in_berlin_runs_once_on_each_night_that_the_clocks_change() {
    let (household, mut a) = alone();
    a.add(cron("30 2 * * *", "Europe/Berlin"), |_| {});
    a.run(&household, 365 * DAY);
    let on = |day: &str| {
        let start = at(&format!("{day}T00:00Z"));
        Vec::from_iter(
            a.starts.iter().copied().filter(|time| (start..start.plus(DAY)).contains(time)),
        )
    };
    assert_eq!(on("2027-03-28"), [at("2027-03-28T01:00Z")]);
    assert_eq!(on("2027-10-31"), [at("2027-10-31T00:30Z")]);
    assert_eq!(a.starts.len(), 365);
}

#[test]
fn three_days_of_sleep_give_one_catch_up_or_one_logged_skip() {
    for (missed, expected) in [
        (Missed::Skip, (Cause::Schedule, "skipped")),
        (Missed::CatchupOnce, (Cause::CatchUp, "succeeded")),
    ] {
        let (household, mut a) = alone();
        let job = a.add(cron("0 12 * * *", "UTC"), |job| job.missed = missed);
        a.run(&household, DAY);
        household.wait(3 * DAY);
        a.run(&household, DAY);
        let on_time = (Cause::Schedule, "succeeded");
        assert_eq!(a.runs(job), [on_time, expected, on_time]);
    }
}

#[test]
fn a_slot_runs_once_though_its_run_is_brief_the_daemon_restarts_or_the_clock_goes_back() {
    let (household, mut a) = alone();
    a.add(cron("* * * * *", "UTC"), |_| {});
    for _ in 0..10 {
        a.run(&household, 19_000);
        a.scheduler = Scheduler::new(MINUTE);
    }
    a.device.set_skew(-2 * MINUTE);
    a.run(&household, 4 * MINUTE);
    assert_eq!(
        a.starts,
        [1, 2, 3, 4, 5].map(|minute| at("2027-01-01T00:00Z").plus(minute * MINUTE))
    );
}

#[test]
fn a_clock_that_was_once_far_ahead_holds_no_job_up() {
    let (household, mut a) = alone();
    let job = a.add(cron("@hourly", "UTC"), |_| {});
    a.device.set_skew(72 * 365 * DAY + 30 * MINUTE);
    a.run(&household, 1000);
    a.device.set_skew(0);
    a.run(&household, 61 * MINUTE);
    assert_eq!(a.runs(job).len(), 2);
    assert_eq!(a.starts, [at("2027-01-01T01:00Z")]);
}

#[test]
fn a_start_with_a_clock_that_is_years_behind_causes_no_second_catch_up() {
    let (household, mut a) = alone();
    let job = a.add(cron("0 12 * * *", "UTC"), |job| job.missed = Missed::CatchupOnce);
    household.wait(4 * DAY);
    for skew in [0, -2000 * DAY, 0] {
        a.device.set_skew(skew);
        a.steer(job, Steer::Ask(a.device.id()));
        a.run(&household, MINUTE);
    }
    assert_eq!(a.runs(job).iter().filter(|(cause, _)| *cause != Cause::Request).count(), 1);
}

#[test]
fn a_cancel_takes_back_a_request_and_a_crowd_of_jobs_all_start() {
    let (household, mut a) = alone();
    let jobs = Vec::from_iter((0..100).map(|_| a.add(cron("@hourly", "UTC"), |_| {})));
    a.steer(jobs[0], Steer::Ask(a.device.id()));
    a.steer(jobs[0], Steer::Cancel);
    a.run(&household, 61 * MINUTE);
    assert_eq!(a.starts, [at("2027-01-01T01:00Z"); 100]);
}

#[test]
fn runs_overlap_only_if_asked_to_and_a_pause_misses_nothing() {
    for (overlap, second) in [(false, "skipped"), (true, "running")] {
        let (household, mut a) = alone();
        let job = a.add(cron("* * * * *", "UTC"), |job| job.overlap = overlap);
        a.outcome = None;
        a.run(&household, 2 * MINUTE + 1000);
        a.steer(job, Steer::Pause);
        a.run(&household, 10 * MINUTE);
        a.steer(job, Steer::Resume);
        a.run(&household, 1000);
        assert_eq!(a.runs(job), [(Cause::Schedule, "running"), (Cause::Schedule, second)]);
        a.steer(job, Steer::Cancel);
        a.tick();
        assert!(matches!(a.unfinished.last(), Some(Order::Stop(_, Outcome::Cancelled))));
    }
}

#[test]
fn a_one_off_job_runs_once_even_if_late() {
    let (household, mut a) = alone();
    let job = a.add(Trigger::Once(household.now().plus(MINUTE)), |_| {});
    household.wait(DAY);
    a.run(&household, DAY);
    a.approve(job);
    a.run(&household, DAY);
    assert_eq!(a.runs(job), [(Cause::CatchUp, "succeeded")]);
}

#[test]
fn a_persistent_job_backs_off_and_stays_down_after_a_crash_loop_until_it_is_resumed() {
    let (household, mut a) = alone();
    let job = a.add(Trigger::Persistent, |_| {});
    a.outcome = Some(Outcome::Failed);
    a.run(&household, 10 * MINUTE);
    assert_eq!(
        Vec::from_iter(a.starts.windows(2).map(|two| (two[1].0 - two[0].0) / 1000)),
        [1, 2, 4, 8, 16]
    );
    assert_eq!(a.runs(job).pop().unwrap().1, "crash_loop");
    a.scheduler = Scheduler::new(MINUTE);
    a.outcome = Some(Outcome::Succeeded);
    a.run(&household, MINUTE);
    assert_eq!(a.starts.len(), 6);
    a.steer(job, Steer::Resume);
    a.run(&household, 10 * MINUTE);
    assert_eq!(a.starts.len(), 7);
}

#[test]
fn nothing_runs_that_this_device_has_not_approved_as_it_is() {
    let (mut household, [a, b]) = household();
    let [mut a, mut b] = [a, b].map(Daemon::on);
    let write_script = |daemon: &mut Daemon, text| {
        daemon.write(|writer| Script::write(writer, "s", text, String::new(), Maker::default()));
    };
    write_script(&mut a, "true");
    let job = a.add(cron("* * * * *", "UTC"), |job| {
        job.placement = Placement::Every;
        job.program.script = Some("s".into());
    });
    let mut copy = Daemon::on(household.copy(&a.device, "copy"));
    copy.device.store.take_own_key().unwrap();
    let mut count = |a: &mut Daemon, b: &mut Daemon| {
        sync(&mut a.device, &mut b.device);
        b.device.write(|writer| Ok(writer.rebuild(&mut |_, _| {})?));
        run_all(&household, &mut [a, b, &mut copy], MINUTE, |_| {});
        [a, b, &mut copy].map(|daemon| std::mem::take(&mut daemon.starts).len())
    };
    assert_eq!(count(&mut a, &mut b), [1, 0, 0]);
    b.approve(job);
    assert_eq!(count(&mut a, &mut b), [1, 1, 0]);
    write_script(&mut a, "false");
    assert_eq!(count(&mut a, &mut b), [0, 0, 0]);
    a.approve(job);
    b.approve(job);
    let edit =
        Edit { environment: [("LD_PRELOAD".into(), Some("x".into()))].into(), ..Edit::default() };
    a.write(|writer| Ok(writer.commit(job, &edit)?));
    a.steer(job, Steer::Ask(b.device.id()));
    assert_eq!(count(&mut a, &mut b), [0, 0, 0]);
}

#[test]
fn a_job_for_any_one_runs_once_fails_over_and_is_recorded_on_both_sides_of_a_partition() {
    let (household, [a, b]) = household();
    let [mut a, mut b] = [a, b].map(Daemon::on);
    let job = a.add(cron("@hourly", "UTC"), |job| job.placement = Placement::Any);
    sync(&mut a.device, &mut b.device);
    b.approve(job);
    sync(&mut a.device, &mut b.device);
    let connected = |both: &mut [&mut Daemon]| {
        let [a, b] = both else { unreachable!() };
        sync(&mut a.device, &mut b.device);
    };
    run_all(&household, &mut [&mut a, &mut b], 190 * MINUTE, connected);
    let (mut leader, mut other) = if a.starts.is_empty() { (b, a) } else { (a, b) };
    assert_eq!([leader.starts.len(), other.starts.len()], [3, 0]);

    other.run(&household, 120 * MINUTE);
    assert_eq!(other.starts, [at("2027-01-01T04:01Z"), at("2027-01-01T05:00Z")]);
    run_all(&household, &mut [&mut leader, &mut other], 60 * MINUTE, connected);
    assert_eq!([leader.starts.len(), other.starts.len(), leader.runs(job).len()], [3, 3, 6]);

    run_all(&household, &mut [&mut leader, &mut other], 60 * MINUTE, |_| {});
    sync(&mut leader.device, &mut other.device);
    assert_eq!([leader.starts.len(), other.starts.len(), leader.runs(job).len()], [4, 4, 8]);
    assert_eq!(leader.device.root(), other.device.root());
}

#[test]
fn a_day_of_runs_every_minute_makes_three_entities() {
    let (household, mut a) = alone();
    let job = a.add(cron("* * * * *", "UTC"), |_| {});
    a.run(&household, DAY);
    assert_eq!(a.starts.len(), 1440);
    assert_eq!(a.device.store.read(|view| Page::of(view, job)).unwrap().len(), 3);
    let runs = a.device.store.read(|view| Page::runs(view, job, 600)).unwrap();
    assert!(runs.iter().map(|run| run.slot.unwrap()).eq(a.starts.iter().rev().take(600).copied()));
    a.device.assert_verifies();
}
