//! The thread that starts and stops this device's jobs. With none approved here, it only sleeps.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        mpsc::{Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::Duration,
};

use meshnode_error::Result;
use meshnode_jobs::{Elsewhere, Ending, Launch, Order, Outcome, Process, Scheduler, Stopper};
use meshnode_operations::ops;
use meshnode_platform::process::raise_open_file_limit;
use meshnode_proto::EntityId;
use meshnode_session::Session;
use tracing::{debug, warn};

use crate::{
    shared::Shared,
    thread::{Thread, Wake},
};

const NAME: &str = "jobs";
/// A timer stands still while the device sleeps, and takes no notice of a clock that is set. So
/// while a job is scheduled, the thread looks at the clock at least this often.
const LONGEST_SLEEP_MILLIS: i64 = 5000;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// The store's caches are freed before a pause that is longer than this.
const SHORT_PAUSE: Duration = Duration::from_secs(1);
/// A shutdown may signal a persistent job before the daemon, and its exit with 0 is then no end.
const SHUTDOWN_LAG: Duration = Duration::from_secs(1);
/// How many files the daemon may have open. Each run takes three.
const WANTED_FILES: u64 = 8192;

/// A run that has ended.
pub(crate) struct Ended {
    /// This is kept until the end is on record, since until then the run needs an owner.
    process: Box<Process>,
    ending: Ending,
}

/// The thread's state.
struct Runner {
    shared: Arc<Shared>,
    session: Session,
    scheduler: Scheduler,
    /// How a run's own thread wakes this one.
    waker: Sender<Wake<Ended>>,
    /// What stops each run that is under way, by the run's id.
    running: BTreeMap<EntityId, Stopper>,
    /// The ends that have yet to be recorded.
    ended: Vec<Ended>,
    /// Whether the runs that an earlier process left open have been closed.
    has_recovered: bool,
    is_stopping: bool,
}

/// Starts the thread. When it stops, it stops every run and records their ends.
pub(crate) fn start(shared: &Arc<Shared>) -> Thread<Ended> {
    raise_open_file_limit(WANTED_FILES);
    Thread::spawn(shared, NAME, |shared, waker, wakes| {
        let session = shared.template().sibling();
        let runner = Runner {
            shared,
            session,
            scheduler: Scheduler::new(0),
            waker,
            running: BTreeMap::new(),
            ended: Vec::new(),
            has_recovered: false,
            is_stopping: false,
        };
        runner.run(wakes);
    })
}

impl Runner {
    fn run(mut self, wakes: &Receiver<Wake<Ended>>) {
        loop {
            let pause = match self.pass() {
                Ok(()) => {
                    self.shared.recovered(NAME);
                    self.time_until_due()
                }
                Err(error) => {
                    self.shared.failed(NAME, error.to_string());
                    PAUSE_AFTER_FAILURE
                }
            };
            if self.is_stopping && self.running.is_empty() {
                return;
            }
            if pause > SHORT_PAUSE
                && let Some(store) = self.session.store_if_open()
            {
                store.release_memory();
            }
            match wakes.recv_timeout(pause) {
                Ok(wake) => self.handle(wake),
                Err(RecvTimeoutError::Disconnected) => self.handle(Wake::Stop),
                Err(RecvTimeoutError::Timeout) => {}
            }
            for wake in wakes.try_iter() {
                self.handle(wake);
            }
        }
    }

    /// How long the thread may sleep if nothing wakes it.
    fn time_until_due(&self) -> Duration {
        match self.scheduler.wake() {
            Some(due) if !self.is_stopping => {
                let millis = due.0 - self.session.ambient.now().0;
                Duration::from_millis(millis.clamp(0, LONGEST_SLEEP_MILLIS) as u64)
            }
            _ => Duration::MAX,
        }
    }

    fn handle(&mut self, wake: Wake<Ended>) {
        match wake {
            Wake::Written => {}
            Wake::News(mut ended) => {
                if self.is_stopping && ended.process.launch.is_persistent() {
                    ended.ending.outcome = Outcome::Interrupted;
                }
                let run = ended.process.launch.ticket.run;
                debug!("{NAME}: the run {} has ended", run.short());
                self.running.remove(&run);
                self.ended.push(ended);
            }
            Wake::Stop => {
                self.is_stopping = true;
                for stopper in self.running.values() {
                    stopper.stop(Outcome::Interrupted);
                }
            }
        }
    }

    /// Which other device says that it is running each job.
    fn running_elsewhere(&self) -> Elsewhere {
        let mut elsewhere = Elsewhere::new();
        let network = self.shared.network.borrow().clone();
        if let Some(network) = network
            && self.scheduler.watches_others()
        {
            // Where several devices claim a job, the one with the lowest id counts.
            for (device, jobs) in network.attended() {
                for job in jobs {
                    elsewhere.entry(job).or_insert(device);
                }
            }
        }
        elsewhere
    }

    /// Records the runs that have ended, and starts and stops what the scheduler says.
    fn pass(&mut self) -> Result<()> {
        self.scheduler.failover = self.shared.config.borrow().failover.as_millis() as i64;
        let elsewhere = self.running_elsewhere();
        let store = self.session.store()?;
        if !self.has_recovered {
            let lost = meshnode_jobs::recover(store)?;
            if lost > 0 {
                warn!("closed the runs that an earlier process left ({lost})");
            }
            self.has_recovered = true;
        }
        // An end leaves the list only once it is recorded, so that a failed write is tried again.
        while let Some(Ended { process, ending }) = self.ended.last() {
            let now = self.shared.ambient.now();
            self.scheduler.ended(store, now, process.launch.ticket, ending.clone())?;
            self.ended.pop();
        }
        if self.is_stopping {
            return Ok(());
        }
        for order in self.scheduler.tick(store, self.shared.ambient.now(), &elsewhere)? {
            match order {
                Order::Start(launch) => self.start_run(*launch),
                Order::Stop(run, outcome) => {
                    if let Some(stopper) = self.running.get(&run) {
                        stopper.stop(outcome);
                    }
                }
            }
        }
        Ok(())
    }

    /// Starts a run on a thread of its own, which wakes this one when the run has ended.
    fn start_run(&mut self, launch: Launch) {
        let process = Box::new(Process::new(launch));
        let ticket = process.launch.ticket;
        debug!("{NAME}: starting the run {} of {}", ticket.run.short(), ticket.job.short());
        self.running.insert(ticket.run, process.stopper.clone());
        let waker = self.waker.clone();
        thread::spawn(move || {
            let ending = ops::masked(process.run());
            if process.launch.is_persistent() && ending.outcome == Outcome::Succeeded {
                thread::sleep(SHUTDOWN_LAG);
            }
            let _ = waker.send(Wake::News(Ended { process, ending }));
        });
    }
}
