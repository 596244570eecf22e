//! A part that blocks, and so has a thread of its own.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, Sender},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use super::shared::Shared;

const PAUSE: Duration = Duration::from_secs(5);

/// What wakes a [`Thread`].
pub(super) enum Wake<N> {
    /// The home has changed.
    Written,
    /// Something that it started has news.
    News(N),
    Stop,
}

/// Dropping this has the thread stop.
pub(super) struct Thread<N> {
    sender: Sender<Wake<N>>,
    wanted: Arc<AtomicBool>,
    handle: Option<JoinHandle<()>>,
}

impl<N: Send + 'static> Thread<N> {
    /// `run` is given both ends of what wakes it. If it panics, the part `name` is down until it
    /// is run again.
    pub fn spawn(
        shared: &Arc<Shared>,
        name: &'static str,
        run: impl Fn(Arc<Shared>, Sender<Wake<N>>, &Receiver<Wake<N>>) + Send + 'static,
    ) -> Self {
        let (sender, wakes) = mpsc::channel();
        let (own, shared, wanted) =
            (sender.clone(), shared.clone(), Arc::new(AtomicBool::new(true)));
        let is_wanted = wanted.clone();
        let handle = thread::spawn(move || {
            while catch_unwind(AssertUnwindSafe(|| run(shared.clone(), own.clone(), &wakes)))
                .is_err()
            {
                shared.failed(name, "it panicked".to_owned());
                thread::sleep(PAUSE);
                if !is_wanted.load(Ordering::Relaxed) {
                    break;
                }
            }
        });
        Self { sender, wanted, handle: Some(handle) }
    }

    /// What tells it that the home has changed.
    pub fn bell(&self) -> impl Fn() + Clone + Send + Sync + use<N> {
        let sender = self.sender.clone();
        move || drop(sender.send(Wake::Written))
    }

    /// Has it stop, and waits until it has.
    pub async fn stop(mut self) {
        let handle = self.handle.take();
        drop(self);
        let _ = tokio::task::spawn_blocking(|| handle.map(JoinHandle::join)).await;
    }
}

impl<N> Drop for Thread<N> {
    fn drop(&mut self) {
        self.wanted.store(false, Ordering::Relaxed);
        let _ = self.sender.send(Wake::Stop);
    }
}
