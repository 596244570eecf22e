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
use meshnode_jobs::{Elsewhere, Ending, Order, Outcome, Process, Scheduler, Stopper};
use meshnode_operations::ops;
use meshnode_proto::EntityId;
use meshnode_session::Session;
use rustix::process::{Resource, getrlimit, setrlimit};

use super::{
    shared::Shared,
    thread::{Thread, Wake},
};

const NAME: &str = "jobs";
/// A timer stands still while the device sleeps, and takes no notice of a clock that is set.
const LONGEST_SLEEP: i64 = 5000;
const AFTER_A_FAILURE: Duration = Duration::from_secs(1);
/// A shutdown may signal a persistent job before the daemon, and its exit with 0 is then no end.
const SHUTDOWN_LAG: Duration = Duration::from_secs(1);
/// Each run takes three.
const WANTED_FILES: u64 = 8192;

/// A run's end. The process is kept until that is on record, since until then its run needs an owner.
pub(super) struct Ended(Box<Process>, Ending);

struct Runner {
    shared: Arc<Shared>,
    session: Session,
    scheduler: Scheduler,
    own: Sender<Wake<Ended>>,
    running: BTreeMap<EntityId, Stopper>,
    ended: Vec<Ended>,
    has_recovered: bool,
    is_stopping: bool,
}

/// When the thread stops, it stops every run and records their ends.
pub(super) fn start(shared: &Arc<Shared>) -> Thread<Ended> {
    let mut files = getrlimit(Resource::Nofile);
    let wanted = files.maximum.map_or(WANTED_FILES, |most| most.min(WANTED_FILES));
    files.current = files.current.map(|now| now.max(wanted));
    let _ = setrlimit(Resource::Nofile, files);
    Thread::spawn(shared, NAME, |shared, own, wakes| {
        let session = shared.template().sibling();
        let runner = Runner {
            shared,
            session,
            scheduler: Scheduler::new(0),
            own,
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
            let done = self.work();
            match &done {
                Ok(()) => self.shared.recovered(NAME),
                Err(error) => self.shared.failed(NAME, error.to_string()),
            }
            if self.is_stopping && self.running.is_empty() {
                return;
            }
            let until_due = self.scheduler.wake().map(|wake| wake.0 - self.session.ambient.now().0);
            let pause = match until_due.filter(|_| !self.is_stopping) {
                _ if done.is_err() => AFTER_A_FAILURE,
                Some(millis) => Duration::from_millis(millis.clamp(0, LONGEST_SLEEP) as u64),
                None => Duration::MAX,
            };
            if pause > AFTER_A_FAILURE {
                self.session
                    .store_if_open()
                    .into_iter()
                    .for_each(meshnode_store::Store::release_memory);
            }
            let first = match wakes.recv_timeout(pause) {
                Err(RecvTimeoutError::Timeout) => None,
                first => Some(first.unwrap_or(Wake::Stop)),
            };
            first.into_iter().chain(wakes.try_iter()).for_each(|item| self.hear(item));
        }
    }

    fn hear(&mut self, wake: Wake<Ended>) {
        match wake {
            Wake::Written => {}
            Wake::News(Ended(process, mut ending)) => {
                if self.is_stopping && process.launch.is_persistent() {
                    ending.outcome = Outcome::Interrupted;
                }
                self.running.remove(&process.launch.ticket.run);
                self.ended.push(Ended(process, ending));
            }
            Wake::Stop => {
                self.is_stopping = true;
                self.running.values().for_each(|run| run.stop(Outcome::Interrupted));
            }
        }
    }

    fn elsewhere(&self) -> Elsewhere {
        let network =
            self.shared.network.borrow().clone().filter(|_| self.scheduler.watches_others());
        let attended = network.map(|network| network.attended()).unwrap_or_default();
        let each = |(device, jobs): (_, Vec<_>)| jobs.into_iter().map(move |job| (job, device));
        attended.into_iter().rev().flat_map(each).collect()
    }

    fn work(&mut self) -> Result<()> {
        self.scheduler.failover = self.shared.config.borrow().failover.as_millis() as i64;
        let (elsewhere, store) = (self.elsewhere(), self.session.store()?);
        if !self.has_recovered {
            let lost = meshnode_jobs::recover(store)?;
            if lost > 0 {
                self.shared.say(&format!("closed the runs that an earlier process left ({lost})"));
            }
            self.has_recovered = true;
        }
        while let Some(Ended(process, ending)) = self.ended.last() {
            self.scheduler.ended(
                store,
                self.shared.ambient.now(),
                process.launch.ticket,
                ending.clone(),
            )?;
            self.ended.pop();
        }
        if self.is_stopping {
            return Ok(());
        }
        for order in self.scheduler.tick(store, self.shared.ambient.now(), &elsewhere)? {
            match order {
                Order::Stop(run, outcome) => {
                    self.running.get(&run).into_iter().for_each(|it| it.stop(outcome))
                }
                Order::Start(launch) => {
                    let (process, own) = (Box::new(Process::new(*launch)), self.own.clone());
                    self.running.insert(process.launch.ticket.run, process.stopper.clone());
                    thread::spawn(move || {
                        let ending = ops::masked(process.run());
                        if process.launch.is_persistent() && ending.outcome == Outcome::Succeeded {
                            thread::sleep(SHUTDOWN_LAG);
                        }
                        drop(own.send(Wake::News(Ended(process, ending))));
                    });
                }
            }
        }
        Ok(())
    }
}
