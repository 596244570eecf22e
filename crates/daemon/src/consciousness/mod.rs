//! The thread that takes in messages, has them answered and sends the answers. With none, it only sleeps.

mod adapters;
mod inbox;
mod workers;

use std::{
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{Receiver, RecvTimeoutError, Sender},
    },
    time::Duration,
};

use meshnode_consciousness::{
    delivery::{Mailbox, Schedule, take_letter},
    message::Roster,
    replying::{self, Duty, leave_roster},
};
use meshnode_error::Result;
use meshnode_mesh::net::Letterbox;
use meshnode_operations::HOST;
use meshnode_session::Session;
use meshnode_store::Presence;
use tokio::time::Instant;
use workers::{Task, Workers};

use super::{
    shared::Shared,
    thread::{Thread, Wake},
};

const NAME: &str = "messages";
const AFTER_A_FAILURE: Duration = Duration::from_secs(2);

/// What wakes the thread, besides a change to the store.
pub(super) enum News {
    /// Something has changed in a watched folder.
    Files,
    /// An adapter has begun to work.
    Connected,
    /// A worker has ended, and gives back its session.
    Done(Task, Box<Session>, Result<()>),
}

/// How what the thread has started wakes it.
#[derive(Clone)]
struct Bell(Sender<Wake<News>>);

impl Bell {
    fn ring(&self, news: News) {
        let _ = self.0.send(Wake::News(news));
    }
}

/// One pass of the thread over all that there is to do.
struct Pass<'a> {
    shared: &'a Arc<Shared>,
    session: &'a mut Session,
    workers: &'a mut Workers,
    /// Since the thread began. It stands still while the device sleeps, so nobody seems silent for that long.
    now: Duration,
    /// When the next pass is due, at the latest.
    wake: Duration,
}

impl Pass<'_> {
    /// Asks for another pass by `time`.
    fn wake_by(&mut self, time: Duration) {
        self.wake = self.wake.min(time);
    }
}

/// What there is only while the loop is on.
struct Parts {
    /// Shows other processes that the loop is running.
    _presence: Presence,
    inbox: inbox::InboxWatcher,
    adapters: adapters::Adapters,
    duty: Duty,
    schedule: Schedule,
}

/// What takes in envelopes from the network.
pub(super) fn letterbox(shared: &Arc<Shared>) -> Letterbox {
    let session = Mutex::new(shared.template().sibling());
    let shared = shared.clone();
    Arc::new(move |bytes| {
        if !shared.config.borrow().consciousness {
            return false;
        }
        let mut session = session.lock().unwrap_or_else(PoisonError::into_inner);
        take_letter(&mut session, bytes).unwrap_or(false)
    })
}

/// When the thread stops, it leaves the roster. What it was answering stays pending.
pub(super) fn start(shared: &Arc<Shared>) -> Thread<News> {
    Thread::spawn(shared, NAME, |shared, own, wakes| {
        run(&shared, Workers::new(shared.clone(), Bell(own)), wakes)
    })
}

/// Hands the messages that this device is to answer to workers, and strikes silent devices off the roster.
fn start_answers(pass: &mut Pass, duty: &mut Duty) -> Result<()> {
    let orders = duty.plan(pass.session, pass.now, pass.workers.are_answering())?;
    for (id, message) in orders.to_answer {
        let task = Task::Answer(id, message.post.lane());
        pass.workers.offer(task, move |session| replying::answer(session, HOST, id, &message));
    }
    for device in orders.to_strike {
        pass.session.write(|writer| Ok(Roster::strike(writer, device)?))?;
        pass.shared.say(&format!("{} has not answered, and loses its turn", device.short()));
    }
    let failover = pass.session.config.failover;
    let beat = duty.next_beat(pass.now, failover, pass.workers.are_answering());
    for time in orders.wake.into_iter().chain(beat) {
        pass.wake_by(time);
    }
    Ok(())
}

/// Hands what is due to a peer to workers.
fn start_deliveries(
    pass: &mut Pass,
    schedule: &mut Schedule,
    mailbox: &Mailbox,
    adapters: &adapters::Adapters,
) -> Result<()> {
    let (deliveries, wake) = schedule.plan(pass.session, mailbox, pass.now)?;
    if let Some(time) = wake {
        pass.wake_by(time);
    }
    for delivery in deliveries {
        let post = &delivery.message.post;
        let adapter = post.peer.channel().and_then(|name| adapters.of(name));
        let task = Task::Carry(delivery.id, delivery.part, post.lane());
        pass.workers.offer(task, move |session| delivery.send(session, HOST, adapter.as_deref()));
    }
    Ok(())
}

/// Makes one pass, having first switched the loop on or off as it `is_wanted`.
fn work(pass: &mut Pass, parts: &mut Option<Parts>, is_wanted: bool) -> Result<()> {
    let (roster_id, is_member) =
        pass.session.read(|view| Ok((Roster::id(view), view.membership.is_member(view.device))))?;
    if !(is_wanted && is_member) {
        *parts = None;
        return if is_member { leave_roster(pass.session) } else { Ok(()) };
    }
    let parts = match parts {
        Some(parts) => parts,
        none => none.insert(Parts {
            _presence: pass.shared.home.attend(roster_id)?,
            inbox: inbox::InboxWatcher::default(),
            adapters: adapters::Adapters::default(),
            duty: Duty::default(),
            schedule: Schedule::default(),
        }),
    };
    let mailbox = Mailbox::of(pass.session)?;
    // What is wrong with one must not hold up the others.
    let done = [
        parts.inbox.pass(pass, &mailbox),
        start_answers(pass, &mut parts.duty),
        parts.adapters.pass(pass),
        start_deliveries(pass, &mut parts.schedule, &mailbox, &parts.adapters),
    ];
    done.into_iter().collect()
}

fn run(shared: &Arc<Shared>, mut workers: Workers, wakes: &Receiver<Wake<News>>) {
    let mut session = shared.template().sibling();
    let start = Instant::now();
    let mut parts = None;
    let mut is_stopping = false;
    loop {
        session = shared.with_present_settings(session);
        let is_wanted = session.config.consciousness && !is_stopping;
        let now = start.elapsed();
        let mut pass = Pass {
            shared,
            wake: now + session.config.rescan,
            session: &mut session,
            workers: &mut workers,
            now,
        };
        match work(&mut pass, &mut parts, is_wanted) {
            Ok(()) => shared.recovered(NAME),
            Err(error) => {
                shared.failed(NAME, error.to_string());
                pass.wake_by(now + AFTER_A_FAILURE);
            }
        }
        if is_stopping {
            return;
        }
        let first = match wakes.recv_timeout(pass.wake.saturating_sub(start.elapsed())) {
            Ok(wake) => Some(wake),
            Err(RecvTimeoutError::Disconnected) => Some(Wake::Stop),
            // Nothing has happened for a while, so caches are freed.
            Err(RecvTimeoutError::Timeout) => {
                workers.rest();
                if let Some(store) = session.store_if_open() {
                    store.release_memory();
                }
                None
            }
        };
        for wake in first.into_iter().chain(wakes.try_iter()) {
            match wake {
                // One more pass takes this device off the roster.
                Wake::Stop => is_stopping = true,
                Wake::News(news) => take_news(news, &mut workers, parts.as_mut(), start.elapsed()),
                Wake::Written => {}
            }
        }
    }
}

/// Tells `news` to the part that it concerns, for the next pass to act on.
fn take_news(news: News, workers: &mut Workers, parts: Option<&mut Parts>, now: Duration) {
    match (news, parts) {
        (News::Files, Some(parts)) => parts.inbox.has_news = true,
        (News::Connected, Some(parts)) => parts.schedule.hurry(),
        (News::Files | News::Connected, None) => {}
        (News::Done(task, session, outcome), parts) => {
            workers.ended(&task, *session, &outcome);
            let Some(parts) = parts else { return };
            match task {
                Task::Answer(id, _) => parts.duty.tried(id, now),
                Task::Carry(id, part, _) => parts.schedule.tried((id, part), now),
            }
        }
    }
}
