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

/// Dropping this ends the adapter, and the thread that keeps it.
struct Kept(Arc<Keeper>, Option<Sender<()>>);

impl Drop for Kept {
    fn drop(&mut self) {
        self.1 = None;
        self.0.adapter().iter().for_each(|adapter| adapter.hang_up());
    }
}

#[derive(Default)]
pub(super) struct Adapters(BTreeMap<String, Kept>);

fn is_over(stop: &Receiver<()>, after: Duration) -> bool {
    stop.recv_timeout(after) != Err(RecvTimeoutError::Timeout)
}

impl Keeper {
    fn adapter(&self) -> MutexGuard<'_, Option<Arc<Adapter>>> {
        self.adapter.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs the adapter once. `works` is told when that first says something.
    fn run(&self, session: &mut Session, stop: &Receiver<()>, works: impl FnOnce()) -> Result<()> {
        let adapter = Arc::new(start_adapter(session, &self.program)?);
        *self.adapter() = Some(adapter.clone());
        let mut works = Some(works);
        while !is_over(stop, Duration::ZERO) {
            let heard = adapter.listen().map_err(DeliveryError::Adapter)?;
            works.take().into_iter().for_each(|tell| tell());
            if let Some(heard) = heard {
                adapter.tell(&take_from_channel(session, &self.name, heard)?)?;
            }
        }
        Ok(())
    }

    fn keep(&self, shared: &Shared, bell: &Bell, stop: &Receiver<()>) {
        let (part, mut session, mut pause) =
            (format!("channel {}", self.name), shared.template().sibling(), Duration::ZERO);
        while !is_over(stop, pause) {
            let started = Instant::now();
            let ran = self.run(&mut session, stop, || {
                shared.recovered(&part);
                bell.ring(News::Connected);
            });
            self.adapter().take().iter().for_each(|adapter| adapter.hang_up());
            if let Err(why) = ran
                && !is_over(stop, Duration::ZERO)
            {
                let why =
                    session.read(|view| Ok(meshnode_jobs::secrets::masked(view, why.to_string())?));
                shared.failed(&part, trouble(&why.unwrap_or_else(|why| why.to_string())));
            }
            pause = back_off(pause, started.elapsed());
        }
        shared.retired(&part);
    }
}

impl Adapters {
    /// The adapter of the channel `name`, if that is running.
    pub fn of(&self, name: &str) -> Option<Arc<Adapter>> {
        self.0.get(name)?.0.adapter().clone()
    }

    pub fn pass(&mut self, pass: &mut Pass) -> Result<()> {
        let wanted = pass.session.read(|view| Ok(Channel::all(view)?))?;
        self.0.retain(|name, kept| {
            wanted.iter().any(|it| it.name == *name && it.program == kept.0.program)
        });
        for Channel { name, program, .. } in wanted {
            self.0.entry(name.clone()).or_insert_with(|| {
                let (keeper, (stop, stopped)) = (
                    Arc::new(Keeper { name, program, adapter: Mutex::default() }),
                    mpsc::channel(),
                );
                let (own, shared, bell) =
                    (keeper.clone(), pass.shared.clone(), pass.workers.bell.clone());
                thread::spawn(move || own.keep(&shared, &bell, &stopped));
                Kept(keeper, Some(stop))
            });
        }
        Ok(())
    }
}
