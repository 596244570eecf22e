//! Keeping each channel's adapter running.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::Duration,
};

use meshnode_consciousness::{
    channel::{Adapter, Channel, Program},
    delivery::{DeliveryError, start_adapter, take_from_channel},
    message::trouble,
};
use meshnode_error::Result;
use meshnode_session::Session;
use tokio::time::Instant;

use super::{Bell, News, Pass, Shared};
use crate::shared::back_off;

/// One channel, for as long as its program stays the same.
struct Keeper {
    name: String,
    program: Program,
    adapter: Mutex<Option<Arc<Adapter>>>,
}

/// A keeper whose thread is running. Dropping this ends the thread, and the adapter.
struct RunningKeeper {
    keeper: Arc<Keeper>,
    /// Nothing is ever sent on this. The thread stops when it is dropped.
    stop: Option<Sender<()>>,
}

impl RunningKeeper {
    fn start(pass: &Pass, name: String, program: Program) -> Self {
        let keeper = Arc::new(Keeper { name, program, adapter: Mutex::default() });
        let (stop, stopped) = mpsc::channel();
        let thread_keeper = keeper.clone();
        let shared = pass.shared.clone();
        let bell = pass.workers.bell.clone();
        thread::spawn(move || thread_keeper.keep(&shared, &bell, &stopped));
        Self { keeper, stop: Some(stop) }
    }
}

impl Drop for RunningKeeper {
    fn drop(&mut self) {
        // The thread must see the stop first, or it would report the hang-up as a failure.
        self.stop = None;
        if let Some(adapter) = &*self.keeper.adapter() {
            adapter.hang_up();
        }
    }
}

/// The keeper of each channel, by the channel's name.
#[derive(Default)]
pub(super) struct Adapters(BTreeMap<String, RunningKeeper>);

/// Waits for up to `wait`, and says whether the thread has been told to stop.
fn is_stopped(stop: &Receiver<()>, wait: Duration) -> bool {
    stop.recv_timeout(wait) != Err(RecvTimeoutError::Timeout)
}

impl Keeper {
    fn adapter(&self) -> MutexGuard<'_, Option<Arc<Adapter>>> {
        self.adapter.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs the adapter once. `on_connected` is called when that first says something.
    fn run(
        &self,
        session: &mut Session,
        stop: &Receiver<()>,
        on_connected: impl FnOnce(),
    ) -> Result<()> {
        let adapter = Arc::new(start_adapter(session, &self.program)?);
        *self.adapter() = Some(adapter.clone());
        let mut on_connected = Some(on_connected);
        while !is_stopped(stop, Duration::ZERO) {
            let heard = adapter.listen().map_err(DeliveryError::Adapter)?;
            if let Some(notify) = on_connected.take() {
                notify();
            }
            if let Some(heard) = heard {
                adapter.tell(&take_from_channel(session, &self.name, heard)?)?;
            }
        }
        Ok(())
    }

    /// Runs the adapter, and starts it again after a pause whenever it ends.
    fn keep(&self, shared: &Shared, bell: &Bell, stop: &Receiver<()>) {
        let part = format!("channel {}", self.name);
        let mut session = shared.template().sibling();
        let mut pause = Duration::ZERO;
        while !is_stopped(stop, pause) {
            let started = Instant::now();
            let outcome = self.run(&mut session, stop, || {
                shared.recovered(&part);
                bell.ring(News::Connected);
            });
            if let Some(adapter) = self.adapter().take() {
                adapter.hang_up();
            }
            if let Err(why) = outcome
                && !is_stopped(stop, Duration::ZERO)
            {
                // An adapter's complaint may quote its secrets.
                let masked =
                    session.read(|view| Ok(meshnode_jobs::secrets::masked(view, why.to_string())?));
                shared.failed(&part, trouble(&masked.unwrap_or_else(|why| why.to_string())));
            }
            pause = back_off(pause, started.elapsed());
        }
        shared.retired(&part);
    }
}

impl Adapters {
    /// The adapter of the channel `name`, if that is running.
    pub fn of(&self, name: &str) -> Option<Arc<Adapter>> {
        self.0.get(name)?.keeper.adapter().clone()
    }

    /// Stops the adapters of channels that were removed or changed, and starts those that are missing.
    pub fn pass(&mut self, pass: &mut Pass) -> Result<()> {
        let channels = pass.session.read(|view| Ok(Channel::all(view)?))?;
        self.0.retain(|name, running| {
            channels
                .iter()
                .any(|channel| channel.name == *name && channel.program == running.keeper.program)
        });
        for Channel { name, program, .. } in channels {
            self.0.entry(name.clone()).or_insert_with(|| RunningKeeper::start(pass, name, program));
        }
        Ok(())
    }
}
